"""The `ax` command. Each command's module is imported only when that command runs."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import Literal

from cyclopts import App, CycloptsError, MissingArgumentError, Parameter, UnknownCommandError

from ax_evals.cli.advice import in_cli_words
from ax_evals.cli.output import warn
from ax_evals.cli.without_server import say_what_to_install, server_is_installed
from ax_evals.errors import AxError

DONE, CHECK_FAILED, COULD_NOT, INTERRUPTED = 0, 1, 2, 130


def _version() -> str:
    from importlib.metadata import version

    return version("ax-evals" if server_is_installed() else "ax-evals-client")


app = App(
    name="ax",
    help="Versioned eval datasets and results, with a test set that stays hidden.",
    version=_version,
    help_format="plaintext",
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
    result_action="return_value",
    print_error=False,
    exit_on_error=False,
)
# Here --version names a dataset's version.
datasets = App(name="datasets", help="Import, publish and pin datasets.", version_flags=())
app.command(datasets)

for name, target, summary in (
    ("serve", "serve:serve", "Run the server."),
    ("migrate", "serve:migrate", "Bring the database up to date."),
    ("admin", "admin:app", "Manage organizations, users and tokens, straight in the database."),
):
    if server_is_installed():
        app.command(f"ax_evals.cli.{target}", name=name, help=summary)
    else:
        app.command(say_what_to_install, name=name, help=f"{summary} Needs the ax-evals package.", help_flags=())

for parent, name, target, summary in (
    (app, "login", "login:login", "Sign in through the browser."),
    (app, "logout", "login:logout", "End the stored sign-in."),
    (app, "whoami", "login:whoami", "Show the user, organization and scopes in use."),
    (app, "agents", "agents:app", "List, create, rename and delete agents."),
    (app, "evals", "evals:app", "List, create, rename and delete evals."),
    (app, "clients", "clients:app", "Manage OAuth clients and service accounts."),
    (app, "run", "run:app", "Run a task over a dataset, grade it, and say whether it improved."),
    (app, "runs", "runs.manage:app", "Import, show and compare runs."),
    (app, "export", "exporting:export_organization", "Write the whole organization to a folder."),
    (app, "import", "exporting:import_organization", "Bring in a folder that `ax export` wrote."),
    (datasets, "list", "datasets.manage:list_datasets", "List an eval's datasets."),
    (datasets, "create", "datasets.manage:create", "Create an empty dataset."),
    (datasets, "limit", "datasets.manage:limit", "Set how many runs may score the test split."),
    (
        datasets,
        "import",
        "datasets.importing:import_files",
        "Import cases from JSONL, JSON, CSV, TSV, YAML, xlsx or Parquet.",
    ),
    (datasets, "publish", "datasets.manage:publish", "Publish the draft as a version."),
    (datasets, "restore", "datasets.restoring:restore", "Put the draft back as a version has it."),
    (datasets, "reveal", "datasets.manage:reveal", "Record a reveal of a version's test split."),
    (datasets, "pull", "datasets.pull:pull", "Download a version and pin it in ax.lock."),
    (datasets, "verify", "datasets.pull:verify", "Check pulled files against ax.lock, offline."),
    (datasets, "diff", "datasets.review:diff", "Show what changed between versions."),
    (datasets, "check", "datasets.review:check", "Find leaks, duplicates and conflicts."),
    (datasets, "rename", "removing:rename_dataset", "Rename a dataset."),
    (datasets, "delete", "removing:delete_dataset", "Delete a dataset, with its versions and runs."),
    (datasets, "erase", "removing:erase", "Destroy cases' content, in every version and run."),
):
    parent.command(f"ax_evals.cli.{target}", name=name, help=summary)


@app.command
def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a shell completion script."""
    print(app.generate_completion(prog_name="ax", shell=shell))


def _usage_problem(error: CycloptsError) -> str:
    see_help = f"See `{' '.join(('ax', *(error.command_chain or ())))} --help`."
    if isinstance(error, UnknownCommandError) and error.unused_tokens:
        # The library's own message imports every command, the server's too, to look for synonyms.
        return f"There is no command {error.unused_tokens[0]!r}. {see_help}"
    if isinstance(error, MissingArgumentError) and error.argument:
        return f"{error.argument.name} needs a value. {see_help}"
    error.verbose = False
    return f"{' '.join(str(error).split())} {see_help}"


def run(arguments: Sequence[str]) -> int:
    """Runs one command. A command returns nothing when done, or its exit status."""
    try:
        status = app(arguments)
        sys.stdout.flush()
    except AxError as error:
        first, *details = in_cli_words(error).split("\n")
        for line in (f"{error.code}: {first}", *details):
            warn(line)
        if error.code == "HashMismatch":
            return CHECK_FAILED
    except CycloptsError as error:
        warn(f"InvalidArgument: {_usage_problem(error)}")
    except BrokenPipeError:
        # The reader, such as `head`, has left. Python would complain as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        warn(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:
        # Python's own status for a crash is 1, which CI would read as a failed check.
        if os.environ.get("AX_DEBUG"):
            raise
        warn(f"Internal: {type(error).__name__}: {error}. Set AX_DEBUG=1 for the traceback.")
    else:
        return status if isinstance(status, int) else DONE
    return COULD_NOT


def main() -> None:
    gc.set_threshold(50_000)  # At the usual 700, collecting takes a third of the time to read a large file.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(run(sys.argv[1:]))
