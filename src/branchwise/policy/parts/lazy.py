"""The `lazy` part: keeping rows that seldom bind out of the LP until they are violated.

SCIP still separates, enforces and checks them, so only the size of its LPs changes.
"""

from collections.abc import Callable, Iterable
from ctypes import c_double, c_int, c_uint, c_void_p
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyscipopt

from branchwise.policy.host import PartPlugin, guard_callback
from branchwise.policy.parts.base import Part
from branchwise.scip.introspection import find_handler
from branchwise.scip.library import call, check_return_code, get_function, get_handle, get_pointers
from branchwise.scip.parameters import Parameters, Value

if TYPE_CHECKING:
    from branchwise.linear_problem import LinearProblem

# A row without one of these flags holds only because it starts in the LP.
_REQUIRED_FLAGS = ("Separated", "Enforced", "Checked")
# Presolving passes a linear row's flags on to these.
_HANDLERS = ("varbound", "linear", "setppc", "logicor", "knapsack")
_FIRST_PRIORITY = 400_000_000


def classify_rows(problem: LinearProblem) -> np.ndarray:
    """Return a class for each inequality from the signs and types of its entries, or else 0."""
    from branchwise.linear_problem import get_entries

    rows, columns, values = get_entries(problem.matrix)
    is_negative = (values < 0) == np.isfinite(problem.rhs)[rows]
    counts = np.zeros((len(problem.rhs), 4), int)
    np.add.at(counts, (rows, 2 * problem.is_integer[columns] + is_negative), 1)
    is_inequality = np.isfinite(problem.lhs) != np.isfinite(problem.rhs)
    return np.minimum(counts, 3) @ 4 ** np.arange(4) * (is_inequality & (counts.sum(axis=1) > 1))


class _ClassSelector(PartPlugin, pyscipopt.Presol):
    """Acts on the transformed problem before presolving changes its rows."""

    def include_in(self, model: pyscipopt.Model) -> None:
        model.includePresol(self, "branchwise-lazy", "lazy rows", _FIRST_PRIORITY, 1)

    def reset(self) -> None:
        self._has_run = False

    @guard_callback
    def presolexec(self, *arguments: object) -> None:
        if self._has_run or not self.part.row_classes:
            return
        self._has_run = True
        problem, _, constraints = self.host.get_original_problem()
        is_lazy = np.isin(classify_rows(problem), self.part.row_classes)
        # Without these rows, the LP must still be bounded.
        bounds = np.where(problem.costs > 0, problem.lower, problem.upper)[problem.costs != 0]
        if not np.isfinite(bounds).all():
            is_lazy &= abs(problem.matrix) @ np.isinf(problem.upper - problem.lower) == 0
        originals, transformed = constraints[is_lazy], np.empty_like(constraints[is_lazy])
        call("SCIPgetTransformedConss", self.model, len(originals), originals, transformed)
        _set_flags(self.model, filter(None, transformed.tolist()), True)


class _LinkSelector(PartPlugin, pyscipopt.Eventhdlr):
    """Acts at each root, on the links that presolving found."""

    def include_in(self, model: pyscipopt.Model) -> None:
        model.includeEventhdlr(self, "branchwise-lazy", "lazy links")

    def reset(self) -> None:
        self._was_active = False

    def eventinit(self) -> None:
        self.model.catchEvent(pyscipopt.SCIP_EVENTTYPE.NODEFOCUSED, self)

    def eventexec(self, event: object) -> None:
        model = self.model
        if model.getDepth() == 0:
            if self._was_active and not self.part:  # it was switched off before a restart
                _set_flags(model, (c for h in _HANDLERS for c in _get_constraints(model, h)), False)
            self._was_active = bool(self.part)
            self._select_links()

    @guard_callback
    def _select_links(self) -> None:
        scip, infinity = get_handle(self.model), self.model.infinity()
        members = [
            get_function(f"SCIPget{n}Varbound", c_void_p, c_void_p, c_void_p)
            for n in ("Var", "Vbdvar")
        ]
        bounds = [get_function(f"SCIPvarGet{n}Global", c_double, c_void_p) for n in ("Lb", "Ub")]

        def is_bounded(link: int) -> bool:
            variables = [get_member(scip, link) for get_member in members]
            return all(abs(get_bound(v)) < infinity for v in variables for get_bound in bounds)

        if self.part.has_links:
            _set_flags(
                self.model, filter(is_bounded, _get_constraints(self.model, "varbound")), True
            )


def _get_constraints(model: pyscipopt.Model, handler_name: str) -> list[int]:
    handler = find_handler(model, handler_name)
    return get_pointers("SCIPconshdlrGetConss", "SCIPconshdlrGetNActiveConss", handler)


def _set_flags(model: pyscipopt.Model, constraints: Iterable[int], is_lazy: bool) -> None:
    scip = get_handle(model)
    flags = [get_function(f"SCIPconsIs{flag}", c_uint, c_void_p) for flag in _REQUIRED_FLAGS]
    set_initial, set_removable = (
        get_function(f"SCIPsetCons{flag}", c_int, c_void_p, c_void_p, c_uint)
        for flag in ("Initial", "Removable")
    )
    for constraint in constraints:
        if all(has_flag(constraint) for has_flag in flags):
            check_return_code(set_initial(scip, constraint, not is_lazy))
            check_return_code(set_removable(scip, constraint, is_lazy))


@dataclass(frozen=True)
class LazyRows(Part):
    name = "lazy"
    plugin_types = _ClassSelector, _LinkSelector
    has_links: bool = True
    """Whether rows such as x <= u * y are lazy, including those that presolving finds."""
    row_classes: tuple[int, ...] = ()
    """See `classify_rows`."""

    def describe(self) -> str:
        subjects = ["links such as x <= u * y"] * self.has_links
        subjects += [f"{len(self.row_classes)} classes of rows"] * bool(self.row_classes)
        return f"{' and '.join(subjects)} enter the LP only when violated"

    def get_parameters(self) -> Parameters:
        handlers = _HANDLERS[:2] if self.row_classes else _HANDLERS[:1]
        frequencies: Parameters = {f"constraints/{name}/sepafreq": 1 for name in handlers}
        return frequencies | {"separating/maxcuts": 2000, "separating/maxstallrounds": -1}

    def get_raced_values(self) -> object:
        return self.has_links

    def is_separated(self, get_parameter: Callable[[str], Value]) -> bool:
        """Return whether these parameters bring violated rows back into the LP at every node."""
        names = (name for name in self.get_parameters() if name.endswith("/sepafreq"))
        has_rounds = int(get_parameter("separating/maxrounds")) < 0
        return has_rounds and all(get_parameter(name) == 1 for name in names)
