"""Enforcing big-M rows in absolute terms, with their integer variables rounded.

SCIP's feasibility tolerance is relative, and an integer variable may be fractional by as much, so
with M = 5e6 it accepts `x <= M * y` violated by 5. This constraint handler rejects such solutions
and resolves them by branching. On a model without such rows it checks nothing.
"""

import ctypes
from ctypes import c_int, c_uint, c_void_p
from typing import Any

import numpy as np
import pyscipopt
from pyscipopt import SCIP_RESULT

from branchwise.scip import introspection
from branchwise.scip.library import check_return_code, detach_owner, get_function, get_handle

_NAME = "branchwise-big-m"
# A row is enforced here if an integer variable's coefficient, or a side, is at least this large.
_MIN_COEFFICIENT, _MIN_SIDE = 1e3, 1e5
# After every handler of SCIP's but the solution counter.
_PRIORITY = -9_000_000
# Rounding error allowed for, relative to a row's continuous and integer terms.
_CONTINUOUS_ERROR, _INTEGER_ERROR = 1e-9, 1e-14
_CopyCallback = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p, ctypes.POINTER(c_uint))


def enforce_big_m_rows(model: pyscipopt.Model) -> None:
    """Include the handler in `model`, unless it is there already."""
    if introspection.find_handler(model, _NAME):
        return
    handler = _BigMHandler()
    model.includeConshdlr(
        handler, _NAME, "big-M rows in absolute terms", enfopriority=_PRIORITY,
        chckpriority=_PRIORITY, eagerfreq=-1, maxprerounds=0, needscons=False,
    )  # fmt: skip
    detach_owner(handler)
    set_copy = get_function(
        "SCIPsetConshdlrCopy", c_int, c_void_p, c_void_p, _CopyCallback, c_void_p
    )
    pointer = introspection.find_handler(model, _NAME)
    check_return_code(set_copy(get_handle(model), pointer, handler.copy_callback, None))


def has_big_m_rows(model: pyscipopt.Model) -> bool:
    return bool(_find_big_m_rows(model))


class _BigMRows:
    """The rows as coordinate arrays, over the original `variables` that occur in them."""

    def __init__(self, model: pyscipopt.Model, rows: list[introspection.Row]) -> None:
        pointers, self.column_indices = np.unique(
            np.concatenate([row.variables for row in rows]), return_inverse=True
        )
        by_pointer = {variable.ptr(): variable for variable in model.getVars()}
        self.variables = [by_pointer[pointer] for pointer in pointers.tolist()]
        self.is_integer = np.array([introspection.is_integer(p) for p in pointers.tolist()])
        self.row_indices = np.repeat(np.arange(len(rows)), [len(row.variables) for row in rows])
        self.coefficients = np.concatenate([row.coefficients for row in rows])
        sides = np.array([(row.lhs, row.rhs) for row in rows])
        is_finite = abs(sides) < model.infinity()
        self.lhs, self.rhs = np.where(is_finite, sides, np.copysign(np.inf, sides)).T
        self._is_integer_entry = self.is_integer[self.column_indices]
        scales = np.ones(len(rows))
        np.maximum.at(scales, self.row_indices, abs(self.coefficients) * ~self._is_integer_entry)
        self._tolerances = model.feastol() * scales

    def get_rounded_values(self, model: pyscipopt.Model, solution: Any) -> np.ndarray:
        values = np.array([model.getSolVal(solution, variable) for variable in self.variables])
        return np.where(self.is_integer, np.rint(values), values)

    def find_violated(self, values: np.ndarray) -> list[int]:
        terms = self.coefficients * values[self.column_indices]
        errors = abs(terms) * np.where(self._is_integer_entry, _INTEGER_ERROR, _CONTINUOUS_ERROR)
        activities = np.bincount(self.row_indices, terms)
        violations = np.maximum(self.lhs - activities, activities - self.rhs)
        tolerances = self._tolerances + np.bincount(self.row_indices, errors)
        return np.flatnonzero(violations > tolerances).tolist()

    def get_entries(self, row_index: int) -> list[tuple[int, float]]:
        entries = slice(*np.searchsorted(self.row_indices, [row_index, row_index + 1]))
        columns, coefficients = self.column_indices[entries], self.coefficients[entries]
        return list(zip(columns.tolist(), coefficients.tolist(), strict=True))

    def count_locks(self) -> list[list[int]]:
        """Return, for each variable, whether lowering it and raising it can violate a row."""
        has_lhs, has_rhs = (np.isfinite(side)[self.row_indices] for side in (self.lhs, self.rhs))
        is_positive = self.coefficients > 0
        locks = np.where(is_positive, [has_lhs, has_rhs], [has_rhs, has_lhs])
        counts = [np.bincount(self.column_indices, direction) for direction in locks]
        return np.sign(counts).astype(int).T.tolist()


class _BigMHandler(pyscipopt.Conshdlr):
    model: pyscipopt.Model

    def __init__(self) -> None:
        self._rows: _BigMRows | None = None
        self._checked_rows: _BigMRows | None = None
        self._added_cuts: set[tuple[int, int]] = set()
        self.copy_callback = _CopyCallback(self._on_copy)

    def conslock(self, constraint: None, locktype: int, positive: int, negative: int) -> None:
        """Find the rows. SCIP calls this as it transforms the problem, before it checks starts.

        The locks keep dual presolving from relying on a row that holds only in relative terms.
        """
        model = self.model
        if positive < 0:
            self._rows = self._checked_rows = None  # the locks are freed with the variables
            return
        if introspection.find_user_search_plugin(model):
            return  # branching here could break the user's own search
        if rows := _find_big_m_rows(model):
            self._rows = self._checked_rows = _BigMRows(model, rows)
            for original, locks in zip(self._rows.variables, self._rows.count_locks(), strict=True):
                variable = model.getTransformedVar(original)
                model.addVarLocksType(variable, locktype, *locks)
                if introspection.is_integer(variable.ptr()):
                    model.markDoNotMultaggrVar(variable)  # it must stay branchable
        # SCIP's cardinality handler submits altered solutions without checking the LP's rows.
        if introspection.has_cardinality_constraints(model) and (rows := _find_rows(model, 0, 0)):
            self._checked_rows = _BigMRows(model, rows)

    def consfree(self) -> None:
        self.model = None

    def consinitsol(self, constraints: list) -> None:
        self._added_cuts.clear()

    def conscheck(self, constraints: list, solution: Any, *flags: bool) -> dict:
        rows = self._checked_rows
        is_violated = rows and rows.find_violated(rows.get_rounded_values(self.model, solution))
        return {"result": SCIP_RESULT.INFEASIBLE if is_violated else SCIP_RESULT.FEASIBLE}

    def consenfolp(self, constraints: list, useful_count: int, is_infeasible: bool) -> dict:
        return {"result": self._enforce(None, is_infeasible, has_lp=True)}

    def consenfops(
        self, constraints: list, useful_count: int, is_infeasible: bool, is_below_bound: bool
    ) -> dict:
        return {"result": self._enforce(None, is_infeasible or is_below_bound, has_lp=False)}

    def consenforelax(
        self, solution: Any, constraints: list, useful_count: int, is_infeasible: bool
    ) -> dict:
        return {"result": self._enforce(solution, is_infeasible, has_lp=False)}

    def _enforce(self, solution: Any, is_infeasible: bool, has_lp: bool) -> int:
        """Branch until a violated row's integers are fixed, then add the row without them."""
        model, rows = self.model, self._rows
        if rows is None or is_infeasible:
            return SCIP_RESULT.FEASIBLE
        values = rows.get_rounded_values(model, solution)
        for row_index in rows.find_violated(values):
            entries = sorted(rows.get_entries(row_index), key=lambda entry: -abs(entry[1]))
            integer_entries = [entry for entry in entries if rows.is_integer[entry[0]]]
            for column, _ in integer_entries:
                variable = model.getTransformedVar(rows.variables[column])
                if variable.getUbLocal() - variable.getLbLocal() > 0.5:
                    model.branchVarVal(variable, values[column])
                    return SCIP_RESULT.BRANCHED
            if len(integer_entries) == len(entries):
                return SCIP_RESULT.CUTOFF
            if not has_lp:
                return SCIP_RESULT.SOLVELP
            # If the LP violates the added row too, the LP solver's precision is exhausted.
            if (key := (model.getCurrentNode().getNumber(), row_index)) not in self._added_cuts:
                self._added_cuts.add(key)
                offset = sum(value * values[column] for column, value in integer_entries)
                return self._add_local_row(rows, row_index, offset)
        return SCIP_RESULT.FEASIBLE

    def _add_local_row(self, rows: _BigMRows, row_index: int, offset: float) -> int:
        model = self.model
        sides = rows.lhs[row_index] - offset, rows.rhs[row_index] - offset
        lhs, rhs = (side if np.isfinite(side) else None for side in sides)
        row = model.createEmptyRowUnspec(_NAME, lhs, rhs, local=True, removable=False)
        for column, coefficient in rows.get_entries(row_index):
            if not rows.is_integer[column]:
                model.addVarToRow(row, model.getTransformedVar(rows.variables[column]), coefficient)
        is_infeasible = model.addCut(row, forcecut=True)
        model.releaseRow(row)
        return SCIP_RESULT.CUTOFF if is_infeasible else SCIP_RESULT.SEPARATED

    def _on_copy(self, target: int, handler: int, is_valid: Any) -> int:
        """A copy lacks this handler, so SCIP may trust its results only if there are no rows."""
        is_valid[0] = self._rows is None
        return 1


def _find_big_m_rows(model: pyscipopt.Model) -> list[introspection.Row]:
    rows = _find_rows(model, _MIN_COEFFICIENT, _MIN_SIDE)
    return [row for row in rows if _is_big_m_row(model, row)]


def _find_rows(
    model: pyscipopt.Model, min_coefficient: float, min_side: float
) -> list[introspection.Row]:
    is_checked, is_modifiable = (
        get_function(f"SCIPconsIs{flag}", c_uint, c_void_p) for flag in ("Checked", "Modifiable")
    )
    constraints = [
        constraint
        for constraint in introspection.find_large_constraints(model, min_coefficient, min_side)
        if is_checked(constraint) and not is_modifiable(constraint)
    ]
    rows = introspection.iterate_rows(model, constraints)
    return [row for row in rows if isinstance(row, introspection.Row) and row.variables]


def _is_big_m_row(model: pyscipopt.Model, row: introspection.Row) -> bool:
    entries = zip(row.variables, row.coefficients, strict=True)
    magnitudes = [abs(value) for variable, value in entries if introspection.is_integer(variable)]
    side = max((abs(x) for x in (row.lhs, row.rhs) if abs(x) < model.infinity()), default=0)
    if not magnitudes or (max(magnitudes) < _MIN_COEFFICIENT and side < _MIN_SIDE):
        return False
    # A row of integers is violated by at least 1, which small tolerances can't hide.
    numbers = *magnitudes, row.lhs, row.rhs
    is_integral = len(magnitudes) == len(row.variables) and all(x.is_integer() for x in numbers)
    return not is_integral or model.feastol() * (sum(magnitudes) + side) >= 0.5
