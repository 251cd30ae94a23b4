"""Warm starts and solutions, in SCIP's `.sol` format."""

import math
import re
from collections.abc import Mapping
from pathlib import Path

import pyscipopt

from branchwise.errors import InputError, require
from branchwise.instances.editing import ObjectiveTransform
from branchwise.instances.names import get_variables_by_name
from branchwise.instances.start_repair import WarmStart
from branchwise.storage.filesystem import PathLike
from branchwise.storage.text import read_text

STALE_SUFFIX = ".stale"
"""Appended to the name of an output file that a solve had no new content for."""
_HEADER = re.compile(
    r"\s*(#|$|solution status:|objective value:|=obj=|no solution available)", re.I
)

type StartSource = PathLike | Mapping[str, float]


def add_start(
    model: pyscipopt.Model, source: StartSource, transform: ObjectiveTransform | None = None
) -> WarmStart:
    """Add a `.sol` file, or values by name, to `model` as a warm start.

    Names that the model lacks are ignored, unless it lacks them all.
    """
    if isinstance(source, Mapping):
        path, values = None, _convert_values(source)
    else:
        path = _find_start_file(Path(source))
        values = read_solution(path)
    variables = get_variables_by_name(model)
    known = {variables[name]: value for name, value in values.items() if name in variables}
    require(
        known or not values,
        f"{path or 'start'}: the model has none of its variables, "
        f"such as {next(iter(values), None)}",
    )
    return WarmStart(model, known, transform, path, unknown_count=len(values) - len(known))


def add_sidecar_start(model: pyscipopt.Model, start_path: Path | None) -> str | None:
    """Add a warm start that the user did not name. Return a warning if it is invalid."""
    return add_optional_start(model, start_path)[1]


def add_optional_start(
    model: pyscipopt.Model, start_path: Path | None
) -> tuple[WarmStart | None, str | None]:
    """Return the added start, or a warning if it is invalid."""
    try:
        return (add_start(model, start_path) if start_path else None), None
    except InputError as error:
        return None, f"{error}; it is not used as a warm start"


def format_solution(values: Mapping[str, float], objective: float | None) -> str:
    header = [] if objective is None else [f"objective value: {objective!r}"]
    return "\n".join([*header, *(f"{name} {value!r}" for name, value in values.items()), ""])


def read_solution(path: Path) -> dict[str, float]:
    """Return the values by name. SCIP's `unknown` is NaN."""
    values = {}
    for line_number, line in enumerate(read_text(path).split("\n"), 1):
        if _HEADER.match(line):
            continue
        try:
            name, value = line.partition("(obj:")[0].strip().rsplit(maxsplit=1)
            values[name] = math.nan if value == "unknown" else float(value)
        except ValueError:
            raise InputError(f"{path}: line {line_number}: expected a name and a number") from None
    return values


def _find_start_file(path: Path) -> Path:
    """A plan that a solve without a solution renamed is still the best start for the next one."""
    stale_path = Path(f"{path}{STALE_SUFFIX}")
    return stale_path if not path.exists() and stale_path.is_file() else path


def _convert_values(values: Mapping[str, float]) -> dict[str, float]:
    converted = {}
    for name, value in values.items():
        require(isinstance(name, str), f"start: keys must be variable names, not {name!r}")
        try:
            converted[name] = math.nan if value is None else float(value)
        except TypeError, ValueError:
            raise InputError(f"start: {name} must be a number, not {value!r}") from None
    return converted
