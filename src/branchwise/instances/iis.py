"""An irreducible infeasible subsystem (IIS) of a model, under the model's own names."""

from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_uint, c_void_p
from dataclasses import dataclass, replace

import numpy as np
import pyscipopt

from branchwise.errors import BranchwiseError
from branchwise.instances.editing import set_names
from branchwise.instances.names import (
    get_constraints_by_name,
    get_natural_sort_key,
    get_variables_by_name,
)
from branchwise.scip import introspection
from branchwise.scip.copying import open_copy
from branchwise.scip.library import call
from branchwise.scip.parameters import INFINITY
from branchwise.scip.result import finite_or_none

_DEFAULT_TIME_LIMIT = 60.0
_MAX_UNREDUCED_LINES = 20


@dataclass(frozen=True)
class Iis:
    """Rows and bounds that no solution satisfies together, given the variables' types."""

    rows: list[str]
    bounds: dict[str, tuple[float | None, float | None]]
    """Lower and upper bounds by variable name. None is not part of the subsystem."""
    is_irreducible: bool
    """False if the time limit was reached before every row was shown to be needed."""

    def format_lines(self) -> list[str]:
        bounds = [
            ("" if lower is None else f"{lower:.12g} <= ")
            + name
            + ("" if upper is None else f" <= {upper:.12g}")
            for name, (lower, upper) in self.bounds.items()
        ]
        header = f"rows: {len(self.rows)}, bounds: {len(bounds)}"
        lines = [*(f"  row   {row}" for row in self.rows), *(f"  bound {b}" for b in bounds)]
        if self.is_irreducible:
            return [header, *lines]
        header += "; infeasible together, but not proven irreducible within iis/time"
        remainder = ["  ... (--json lists all)"] * (len(lines) > _MAX_UNREDUCED_LINES)
        return [header, *lines[:_MAX_UNREDUCED_LINES], *remainder]


def find_iis(model: pyscipopt.Model) -> Iis:
    """Search for `iis/time` seconds, or else `limits/time`. Raise `BranchwiseError` on failure."""
    limits = (model.getParam(name) for name in ("iis/time", "limits/time"))
    time_limit = next((limit for limit in limits if limit < INFINITY), _DEFAULT_TIME_LIMIT)
    for use_proof in True, False:
        # SCIP refuses to search in a model whose plug-ins it can't copy, such as ours.
        with _open_named_copy(model) as copy:
            if use_proof and not _reduce_to_farkas_proof(copy, time_limit):
                continue
            if iis := _search(copy, time_limit):
                return iis
    raise BranchwiseError(f"SCIP found no infeasible subsystem within {time_limit:g} s")


@contextmanager
def _open_named_copy(model: pyscipopt.Model) -> Iterator[pyscipopt.Model]:
    """Yield a copy whose names are unique, so that they stay the same when rows are deleted."""
    variables, constraints = get_variables_by_name(model), get_constraints_by_name(model)
    with open_copy(model, np.array(list(variables.values()), np.uintp)) as copy:
        names = dict(zip(copy.variables.tolist(), variables, strict=True))
        if len(copied := introspection.get_constraints(copy.model)) == len(constraints):
            names |= zip(copied, constraints, strict=True)
        set_names(copy.model, names)
        yield copy.model


def _reduce_to_farkas_proof(model: pyscipopt.Model, time_limit: float) -> bool:
    """If the LP relaxation is infeasible, delete all that its proof does not use.

    SCIP's own search solves the model again for each batch of rows, which takes minutes on a large
    one.
    """
    from branchwise.scip.lp_solver import solve_relaxation  # SciPy is slow to import
    from branchwise.scip.matrix import read_original_problem

    problem, variables, constraints = read_original_problem(model)
    if (problem.lower > problem.upper).any() or (problem.lhs > problem.rhs).any():
        return False
    lp = solve_relaxation(replace(problem, costs=np.zeros_like(problem.costs)), time_limit)
    if (ray := lp.getDualRay()) is None:
        return False
    is_used = np.array(ray) != 0
    used = {*constraints[is_used].tolist(), *variables[problem.matrix[is_used].indices].tolist()}
    for constraint in reversed(introspection.get_constraints(model)):
        if constraint not in used:
            call("SCIPdelCons", model, c_void_p(constraint))
    for variable in reversed(variables.tolist()):
        if variable not in used:
            call("SCIPdelVar", model, c_void_p(variable), byref(c_uint()))
    return True


def _search(model: pyscipopt.Model, time_limit: float) -> Iis | None:
    model.setParams({"iis/time": time_limit, "iis/removebounds": True, "iis/silent": True})
    try:
        result = model.generateIIS()
    except Exception as error:  # PySCIPOpt raises bare exceptions
        raise BranchwiseError(str(error)) from error
    if not result.isSubscipInfeasible():
        return None
    subsystem = result.getSubscip()
    rows, bounds = list(get_constraints_by_name(subsystem)), _read_bounds(subsystem)
    return Iis(
        sorted(rows, key=get_natural_sort_key),
        {name: bounds[name] for name in sorted(bounds, key=get_natural_sort_key)},
        result.isSubscipIrreducible(),
    )


def _read_bounds(model: pyscipopt.Model) -> dict[str, tuple[float | None, float | None]]:
    """Return the finite bounds, except those that only make a variable binary."""
    columns, bounds = introspection.get_columns(model), {}
    for name, variable in get_variables_by_name(model).items():
        column = columns[variable]
        pair = finite_or_none(column.lower), finite_or_none(column.upper)
        if pair != (None, None) and not (column.integral and pair == (0, 1)):
            bounds[name] = pair
    return bounds
