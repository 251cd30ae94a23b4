"""SCIP parameters: their defaults, and reading and writing `.set` text."""

import functools
from collections.abc import Iterable, Mapping
from pathlib import Path

import pyscipopt

from branchwise.errors import InputError, require
from branchwise.scip.log_capture import call_capturing_errors
from branchwise.storage.text import read_text

Value = bool | int | float | str
Parameters = dict[str, Value]

LAZY_LINKS, SUBTREES = "branchwise/lazylinks", "branchwise/subtrees"
PART_SWITCHES: Parameters = {LAZY_LINKS: False, SUBTREES: 0}
"""Parameters that switch off a part of a policy, with the values that do so."""

PART_SWITCH_NAMES = {"search": SUBTREES, "lazy": LAZY_LINKS}
INFINITY = 1e20
"""SCIP treats this and more as infinite."""

_BOOLEANS = {"true": True, "false": False}


@functools.cache
def get_defaults() -> Parameters:
    return pyscipopt.Model().getParams()


def filter_scip_parameters(settings: Mapping[str, Value]) -> Parameters:
    return {name: value for name, value in settings.items() if name not in PART_SWITCHES}


def read_settings(path: Path) -> Parameters:
    """Return every parameter that a `.set` file names, even one that it sets to the default."""
    lines = enumerate(read_text(path).split("\n"), 1)
    content = [
        (f"{path}: line {line_number}", line.partition("#")[0]) for line_number, line in lines
    ]
    return validate_parameters(
        path, dict(_parse_assignment(*line) for line in content if line[1].strip())
    )


def parse_assignments(assignments: Iterable[str]) -> Parameters:
    return validate_parameters(
        "--param", dict(_parse_assignment("--param", text) for text in assignments)
    )


def validate_parameters(source: Path | str, parameters: Mapping[str, Value]) -> Parameters:
    """Return the parameters, once SCIP has accepted each name and value."""
    model = pyscipopt.Model()
    model.hideOutput()
    for name, value in parameters.items():
        value_type = _get_type(source, name)
        require(not (name in PART_SWITCHES and value), f"{source}: {name} can only be switched off")
        is_valid = type(value) is value_type or (value_type is float and type(value) is int)
        require(is_valid and value == value, f"{source}: {name} can't be {value!r}")
    call_capturing_errors(
        model, source, lambda: model.setParams(filter_scip_parameters(parameters))
    )
    return dict(parameters)


def format_settings(parameters: Mapping[str, Value]) -> str:
    def format_value(value: Value) -> str:
        return str(value).upper() if isinstance(value, bool) else str(value)

    return "".join(
        f"{name} = {format_value(value)}\n" for name, value in sorted(parameters.items())
    )


def _get_type(source: Path | str, name: str) -> type:
    defaults = PART_SWITCHES if name in PART_SWITCHES else get_defaults()
    require(name in defaults, f"{source}: SCIP has no parameter {name}")
    return type(defaults[name])


def _parse_assignment(source: str, text: str) -> tuple[str, Value]:
    name, equals, literal = (part.strip() for part in text.partition("="))
    require(equals, f"{source}: expected name = value, not {text.strip()!r}")
    value_type, literal = _get_type(source, name), literal.removesuffix(" fix").strip().strip('"')
    try:
        return name, _BOOLEANS[literal.lower()] if value_type is bool else value_type(literal)
    except KeyError, ValueError:
        raise InputError(f"{source}: {name} can't be {literal!r}") from None


def set_time_limit(model: pyscipopt.Model, seconds: float) -> None:
    model.setParam("limits/time", min(seconds, INFINITY))
