"""Options that several commands share, and how results are printed."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from branchwise.errors import require

Models = Annotated[
    Path, Argument(help="A directory of LP or MPS files, gzipped or not.", readable=False)
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Gap = Annotated[str | None, Option(metavar="GAP", help="Stop at this relative gap: 1% or 0.01.")]
TimeLimit = Annotated[
    str | None, Option(metavar="TIME", help="Limit for each solve, such as 90s or 5m.")
]
Settings = Annotated[
    Path | None, Option(help="A SCIP .set file that holds for every solve.", readable=False)
]
Protocol = Annotated[
    str | None, Option(metavar="paper|ml4co", help="Solve under a research protocol.")
]
Starts = Annotated[
    str,
    Option(
        metavar="auto|all|none",
        help="Which NAME.sol files are warm starts; auto ignores a model's own result.",
    ),
]
Seed = Annotated[int, Option(help="Seed of all random choices.")]
Jobs = Annotated[int | None, Option(help="Workers to use. [default: the usable cores]")]
Threads = Annotated[int, Option(help="Threads for each solve.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Run the solves on a Dask cluster.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace existing output.")]
Force = Annotated[bool, Option("--force", help="Apply a policy to models outside its family.")]
Without = Annotated[
    str,
    Option(
        metavar="PART,...",
        help="Parts of a policy to leave out; `show` lists them.",
        show_default=False,
    ),
]
Report = Annotated[Path | None, Option(help="The HTML report to write.", readable=False)]


def parse_json_assignments(texts: list[str] | None) -> dict[str, Any]:
    """Parse `name=value` pairs. A value is a JSON number, boolean or null if it reads as one."""
    pairs = {}
    for text in texts or []:
        name, equals, value = text.partition("=")
        require(equals, f"expected name=value, not {text!r}")
        try:
            pairs[name.replace("-", "_")] = json.loads(value)
        except ValueError:
            pairs[name.replace("-", "_")] = value
    return pairs


def print_result(result: Any, as_json: bool) -> None:
    print(json.dumps(result.as_json()) if as_json else result.summary())


def get_library_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return a command's options, which carry the names of its function's parameters."""
    return {name: value for name, value in arguments.items() if name != "json"}


@contextmanager
def redirect_stdout_to_stderr(enabled: bool) -> Iterator[None]:
    """Keep standard output for the JSON object, even from what SCIP prints."""
    stdout_copy = os.dup(1)
    if enabled:
        os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(stdout_copy, 1)
        os.close(stdout_copy)
