"""`ax datasets restore`."""

from typing import Annotated

from cyclopts import Parameter

from ax_evals.cli.confirming import Yes, confirm
from ax_evals.cli.options import Flag, InDataset
from ax_evals.cli.output import plural, print_json, progress, say
from ax_evals.errors import Aborted


def restore(
    *,
    where: InDataset,
    version: Annotated[int | None, Parameter(help="By default the latest.")] = None,
    test_only: Annotated[Flag, Parameter(help="Leave the edits to train and validation cases.")] = False,
    yes: Yes = False,
) -> None:
    """Put the draft back as a version has it. Needs the scope heldout:reveal, but no reveal."""
    with where.connect() as client:
        dataset = where.open(client)
        seen, source = dataset.get(), dataset.version(version)
        cases = "test cases" if test_only else "cases"
        warning = f"This discards the edits to the {cases} of version {source.number}, and deactivates any newer ones."
        confirm(warning, seen["name"], yes=yes)
        try:
            with progress("Restoring"):
                counts = source.restore_draft(test_only=test_only, reviewed=seen["draft_revision"])
        except Aborted:
            raise Aborted("The draft changed meanwhile, so nothing was restored. See `ax datasets diff`.") from None
    if where.json:
        print_json(counts)
    else:
        restored = plural(counts["restored"], "case")
        say(f"Restored {restored} from version {source.number}, and deactivated {counts['deactivated']:,}.")
