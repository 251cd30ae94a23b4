"""The `branchwise` command and its exit codes."""

import atexit
import gc
import io
import sys

import typer

from branchwise.cli import core_commands, research_commands
from branchwise.errors import BranchwiseError, InputError

app = typer.Typer(
    help="Learn from your MILPs how SCIP should solve the next ones.\n\nExample: branchwise demo",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    core_commands.demo,
    core_commands.learn,
    core_commands.solve,
    core_commands.evaluate,
    core_commands.refresh,
    core_commands.show,
    core_commands.doctor,
    research_commands.generate,
    research_commands.collect,
    research_commands.train,
    research_commands.reproduce,
):
    app.command()(command)


def main() -> None:
    # Importing numba makes a great many lasting objects. Searching them for garbage, as they are
    # made and again at exit, takes a third of a short solve's time.
    gc.set_threshold(500_000)
    # Triton, which training imports, would report its frozen objects as leaks.
    atexit.register(lambda: None if "triton" in sys.modules else gc.freeze())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="branchwise")
    except (BranchwiseError, OSError, MemoryError) as error:
        message = " ".join(str(error).splitlines()) or "out of memory"
        print(f"error: {message}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
