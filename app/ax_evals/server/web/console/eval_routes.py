"""The pages about evals and their datasets."""

from starlette.routing import Route

from ax_evals.server.web.console import (
    cases,
    catalog,
    compare,
    downloads,
    evals,
    home,
    leaderboard,
    removing,
    review,
    runs,
    versions,
)
from ax_evals.server.web.console.upload.page import upload_cases

_AGENT = "/agents/{agent_id}"
_EVAL = _AGENT + "/evals/{eval_id}"
_RUN = _EVAL + "/runs/{run_id}"
_DATASET = _EVAL + "/datasets/{dataset_id}"
_VERSION = _DATASET + "/versions/{version}"
_FORM = ["GET", "POST"]

routes = [
    Route("/", home.home),
    Route("/agents/new", catalog.creating("agent"), methods=_FORM),
    Route(f"{_AGENT}/settings", catalog.changing("agent"), methods=_FORM),
    Route(f"{_AGENT}/delete", removing.deleting("agent"), methods=_FORM),
    Route(f"{_AGENT}/new-eval", catalog.creating("eval"), methods=_FORM),
    Route(_EVAL, evals.show_eval),
    Route(f"{_EVAL}/settings", catalog.changing("eval"), methods=_FORM),
    Route(f"{_EVAL}/delete", removing.deleting("eval"), methods=_FORM),
    Route(f"{_EVAL}/new-dataset", catalog.creating("dataset"), methods=_FORM),
    Route(f"{_EVAL}/compare", compare.show_comparison),
    Route(f"{_EVAL}/side-by-side", compare.show_side_by_side),
    Route(f"{_EVAL}/leaderboard", leaderboard.show_leaderboard),
    Route(_RUN, runs.show_run),
    Route(f"{_RUN}/failures", runs.show_failures),
    Route(f"{_RUN}/result", runs.show_result),
    Route(f"{_RUN}/review", review.review, methods=_FORM),
    Route(f"{_RUN}/agreement", review.show_agreement),
    Route(f"{_RUN}/settings", removing.rename_run, methods=_FORM),
    Route(f"{_RUN}/delete", removing.deleting("run"), methods=_FORM),
    Route(_DATASET, cases.show_cases),
    Route(f"{_DATASET}/new", cases.add_case, methods=_FORM),
    Route(f"{_DATASET}/case", cases.edit_case, methods=_FORM),
    Route(f"{_DATASET}/settings", catalog.changing("dataset"), methods=_FORM),
    Route(f"{_DATASET}/delete", removing.deleting("dataset"), methods=_FORM),
    Route(f"{_DATASET}/erase", removing.erase_case, methods=_FORM),
    Route(f"{_DATASET}/upload", upload_cases, methods=_FORM),
    Route(f"{_DATASET}/download", downloads.download_cases),
    Route(f"{_DATASET}/publish", versions.publish, methods=_FORM),
    Route(f"{_DATASET}/reveals", versions.show_reveals),
    Route(f"{_DATASET}/versions", versions.show_versions),
    Route(_VERSION, versions.show_version),
    Route(f"{_VERSION}/case", versions.show_published_case),
    Route(f"{_VERSION}/changes", versions.show_changes),
    Route(f"{_VERSION}/restore", versions.restore, methods=_FORM),
    Route(f"{_VERSION}/reveal", versions.reveal, methods=_FORM),
]
