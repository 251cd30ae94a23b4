"""Facts about a model as the user stated it, read without numba."""

import ctypes
import functools
from collections.abc import Iterator
from ctypes import c_double, c_int, c_void_p
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyscipopt

from branchwise.scip import branchrule
from branchwise.scip.library import (
    get_function,
    get_handle,
    get_name,
    get_pointers,
    map_function,
    wrap_pointers,
)

CONTINUOUS = 3


class Column(NamedTuple):
    integral: bool
    lower: float
    upper: float
    cost: float
    """In the minimised form of the objective."""


class Row(NamedTuple):
    lhs: float
    rhs: float
    variables: list[int]
    coefficients: list[float]


def get_original_variables(model: pyscipopt.Model) -> list[int]:
    """Return the `SCIP_VAR*` of each original variable, in SCIP's order."""
    return get_pointers("SCIPgetOrigVars", "SCIPgetNOrigVars", get_handle(model))


def is_integer(variable: int) -> bool:
    return get_function("SCIPvarGetType", c_int, c_void_p)(variable) != CONTINUOUS


def get_columns(model: pyscipopt.Model) -> dict[int, Column]:
    """Return each original variable, by its `SCIP_VAR*`."""
    sign = -1 if model.getObjectiveSense() == "maximize" else 1
    lower, upper, cost = (
        get_function(f"SCIPvarGet{name}", c_double, c_void_p)
        for name in ("LbOriginal", "UbOriginal", "Obj")
    )
    return {
        v: Column(is_integer(v), lower(v), upper(v), sign * cost(v) + 0.0)
        for v in get_original_variables(model)
    }


def get_constraints(model: pyscipopt.Model) -> list[int]:
    """Return the `SCIP_CONS*` of each original constraint."""
    return get_pointers("SCIPgetOrigConss", "SCIPgetNOrigConss", get_handle(model))


def iterate_rows(model: pyscipopt.Model, constraints: list[int]) -> Iterator[Row | str]:
    """Yield each constraint as a row if it is linear, or else the name of its handler."""
    scip = get_handle(model)
    get_handler = get_function("SCIPconsGetHdlr", c_void_p, c_void_p)
    get_handler_name = functools.cache(lambda handler: get_name("SCIPconshdlrGetName", handler))
    lhs, rhs = (
        get_function(f"SCIPget{s}Linear", c_double, c_void_p, c_void_p) for s in ("Lhs", "Rhs")
    )
    values = get_function("SCIPgetValsLinear", ctypes.POINTER(c_double), c_void_p, c_void_p)
    for constraint in constraints:
        if (handler_name := get_handler_name(get_handler(constraint))) != "linear":
            yield handler_name
            continue
        variables = get_pointers("SCIPgetVarsLinear", "SCIPgetNVarsLinear", scip, constraint)
        coefficients = values(scip, constraint)[: len(variables)]
        yield Row(lhs(scip, constraint), rhs(scip, constraint), variables, coefficients)


def has_cardinality_constraints(model: pyscipopt.Model) -> bool:
    """Return whether the transformed problem has any."""
    handler = find_handler(model, "cardinality")
    return bool(handler and get_function("SCIPconshdlrGetNConss", c_int, c_void_p)(handler))


def find_handler(model: pyscipopt.Model, name: str) -> int:
    """Return the `SCIP_CONSHDLR*` of this name, or 0."""
    find = get_function("SCIPfindConshdlr", c_void_p, c_void_p, ctypes.c_char_p)
    return find(get_handle(model), name.encode()) or 0


def get_linear_constraints(model: pyscipopt.Model) -> list[int]:
    constraints, handler = get_constraints(model), find_handler(model, "linear")
    handlers = map_function("SCIPconsGetHdlr", c_void_p, wrap_pointers(constraints))
    return list(compress(constraints, map(handler.__eq__, handlers)))


def find_large_constraints(
    model: pyscipopt.Model, min_coefficient: float, min_side: float
) -> list[int]:
    """Return the original linear constraints with a coefficient or a finite side this large.

    This runs before every solve, so it creates no Python object for a coefficient.
    """
    scip, linear = get_handle(model), get_linear_constraints(model)
    wrapped = list(wrap_pointers(linear))
    lengths = np.fromiter(map_function("SCIPgetNVarsLinear", c_int, scip, wrapped), np.intp)
    addresses = map_function("SCIPgetValsLinear", c_void_p, scip, wrapped)
    data = b"".join(map(ctypes.string_at, addresses, (8 * lengths).tolist(), strict=True))
    entry_indices = np.flatnonzero(abs(np.frombuffer(data)) >= min_coefficient)
    is_large = np.zeros(len(linear), bool)
    is_large[np.searchsorted(np.cumsum(lengths), entry_indices, side="right")] = True
    for name in "Lhs", "Rhs":
        sides = abs(
            np.fromiter(map_function(f"SCIPget{name}Linear", c_double, scip, wrapped), float)
        )
        is_large |= (min_side <= sides) & (sides < model.infinity())
    return [linear[index] for index in np.flatnonzero(is_large)]


def find_user_search_plugin(model: pyscipopt.Model) -> str | None:
    """Return a part of the model that must stay in charge of the search, if it has one."""
    for plugin, description in ("Pricers", "a pricer"), ("Benders", "a Benders decomposition"):
        if get_function(f"SCIPgetNActive{plugin}", c_int, c_void_p)(get_handle(model)):
            return description
    added = _get_rule_names(model) - _get_built_in_rule_names()
    if user_rules := [name for name in added if not name.startswith(branchrule.NAME)]:
        return f"its own branching rule, {min(user_rules)}"
    return None


def is_exact(model: pyscipopt.Model) -> bool:
    return bool(get_function("SCIPisExact", ctypes.c_uint, c_void_p)(get_handle(model)))


def is_fixed(model: pyscipopt.Model, parameter: str) -> bool:
    is_parameter_fixed = get_function("SCIPisParamFixed", ctypes.c_uint, c_void_p, ctypes.c_char_p)
    return bool(is_parameter_fixed(get_handle(model), parameter.encode()))


def _get_rule_names(model: pyscipopt.Model) -> set[str]:
    rules = get_pointers("SCIPgetBranchrules", "SCIPgetNBranchrules", get_handle(model))
    return {get_name("SCIPbranchruleGetName", rule) for rule in rules}


@functools.cache
def _get_built_in_rule_names() -> set[str]:
    return _get_rule_names(pyscipopt.Model())
