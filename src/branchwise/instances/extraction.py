"""Reading the original problem out of a SCIP model, in the terms that an MPS file can hold."""

import ctypes
import functools
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Literal, NoReturn

import pyscipopt

from branchwise.errors import InputError
from branchwise.instances.getters import call_getter, get_int, get_pointer, get_real, get_reals
from branchwise.instances.polynomials import expand_expression
from branchwise.instances.syntax import CONTINUOUS
from branchwise.scip.introspection import get_constraints, get_original_variables
from branchwise.scip.library import get_function, get_handle, get_name, get_pointers
from branchwise.scip.parameters import INFINITY

_POINTER, _INT = ctypes.c_void_p, ctypes.c_int
_LINEAR_HANDLERS = ("linear", "setppc", "logicor", "knapsack", "varbound")
_LOWER_BOUND = 0
type Section = Literal["ROWS", "LAZYCONS", "USERCUTS"]


class UnsupportedModelError(InputError):
    """A model has something that a `Problem` can't hold."""

    def __init__(self, description: str) -> None:
        super().__init__(description)
        self.description = description

    def __str__(self) -> str:
        return f"the model can't be saved: an MPS file can't hold {self.description}"


@dataclass
class Column:
    name: str
    is_integer: bool
    lower: float
    upper: float
    cost: float
    is_semicontinuous: bool = False


@dataclass
class Row:
    """Variables are given by their `SCIP_VAR*`, here and in the other classes."""

    name: str
    lhs: float
    rhs: float
    coefficients: dict[int, float]
    section: Section = "ROWS"
    products: dict[tuple[int, int], float] = field(default_factory=dict)
    condition: tuple[int, bool] | None = None
    """The binary variable of an indicator constraint, and the value at which the row holds."""
    constraint: int = 0
    """The `SCIP_CONS*` that it comes from."""


@dataclass
class OrderedSet:
    name: str
    order: int
    weights: dict[int, float]


@dataclass
class Problem:
    name: str
    is_maximization: bool
    offset: float
    columns: dict[int, Column]
    rows: list[Row] = field(default_factory=list)
    sets: list[OrderedSet] = field(default_factory=list)


def extract_problem(model: pyscipopt.Model) -> Problem:
    """Return the original problem. Raise `InputError` for a part that MPS can't hold."""
    _check_plugins(model)
    return _Extractor(model).extract()


class _Extractor:
    def __init__(self, model: pyscipopt.Model) -> None:
        self._scip, self._constraints = get_handle(model), get_constraints(model)
        self._problem = Problem(
            get_name("SCIPgetProbName", self._scip),
            model.getObjectiveSense() == "maximize",
            model.getObjoffset(original=True),
            {variable: _extract_column(variable) for variable in get_original_variables(model)},
        )
        self._rows: dict[int, Row] = {}
        self._indicators: list[int] = []

    def extract(self) -> Problem:
        for constraint in self._constraints:
            handler = _get_handler_name(constraint)
            if handler in _LINEAR_HANDLERS:
                self._rows[constraint] = self._add_linear(constraint)
            elif handler == "nonlinear":
                self._add_quadratic(constraint)
            elif handler in ("SOS1", "SOS2"):
                self._add_set(constraint, handler)
            elif handler in ("and", "or"):
                self._add_logical(constraint, handler)
            elif handler == "bounddisjunction":
                self._add_semicontinuous(constraint)
            elif handler == "indicator":
                self._indicators.append(constraint)
            else:
                _reject(constraint)
        if self._indicators:
            self._add_indicators()
        return self._problem

    def _add_linear(self, constraint: int) -> Row:
        scip, count, success = self._scip, _INT(), ctypes.byref(_INT())
        get_int("SCIPgetConsNVars", scip, constraint, ctypes.byref(count), success)
        variables, values = (_POINTER * count.value)(), (ctypes.c_double * count.value)()
        for name, target in ("SCIPgetConsVars", variables), ("SCIPgetConsVals", values):
            getter = get_function(name, _INT, _POINTER, _POINTER, _POINTER, _INT, _POINTER)
            getter(scip, constraint, target, count, success)
        lhs, rhs = (get_real(f"SCIPconsGet{s}", scip, constraint, success) for s in ("Lhs", "Rhs"))
        return self._add_row(constraint, list(zip(variables, values, strict=True)), lhs, rhs)

    def _add_quadratic(self, constraint: int) -> None:
        terms = expand_expression(get_pointer("SCIPgetExprNonlinear", constraint))
        if terms is None or any(v not in self._problem.columns for term in terms for v in term):
            _reject(constraint, "a nonlinear constraint that is not quadratic")
        lhs, rhs = (get_real(f"SCIPget{side}Nonlinear", constraint) for side in ("Lhs", "Rhs"))
        linear = [(term[0], value) for term, value in terms.items() if len(term) == 1]
        row = self._add_row(constraint, linear, lhs, rhs, terms.get((), 0.0))
        row.products = {(t[0], t[1]): value for t, value in terms.items() if len(t) == 2 and value}

    def _add_set(self, constraint: int, handler: str) -> None:
        variables = self._get_variables(constraint, handler)
        weights = get_reals(f"SCIPgetWeights{handler}", self._scip, constraint)
        values = weights[: len(variables)] if weights else []
        if len(set(variables) & self._problem.columns.keys()) < len(variables):
            _reject(constraint, "an SOS constraint with a repeated or negated variable")
        # SCIP keeps a set in order. Equal weights would leave that order to the reader.
        if len(set(values)) < len(variables) or values != sorted(values):
            values = list(range(1, len(variables) + 1))
        members = dict(zip(variables, values, strict=True))
        self._problem.sets.append(OrderedSet(_get_name(constraint), int(handler[-1]), members))

    def _add_logical(self, constraint: int, handler: str) -> None:
        """Linearize `resultant = and(operands)` or `resultant = or(operands)`."""
        operands = self._get_variables(constraint, handler.title())
        resultant = get_pointer(f"SCIPgetResultant{handler.title()}", self._scip, constraint)
        sign = 1.0 if handler == "and" else -1.0
        for operand in operands:
            self._add_row(constraint, [(resultant, sign), (operand, -sign)], -INFINITY, 0.0)
        terms = [(resultant, -sign), *((operand, sign) for operand in operands)]
        self._add_row(constraint, terms, -INFINITY, len(operands) - 1 if handler == "and" else 0)

    def _add_semicontinuous(self, constraint: int) -> None:
        """Recognize `x <= 0 or x >= bound`, which is how readers state a semicontinuous `x`."""
        variables = self._get_variables(constraint, "Bounddisjunction")
        types = call_getter(
            ctypes.POINTER(_INT), "SCIPgetBoundtypesBounddisjunction", self._scip, constraint
        )
        bounds = get_reals("SCIPgetBoundsBounddisjunction", self._scip, constraint)
        column = self._problem.columns.get(variables[0]) if variables else None
        if column is None or variables[1:] != variables[:1] or types[0] == types[1]:
            _reject(constraint)
        above, below = bounds[:2] if types[0] == _LOWER_BOUND else bounds[:2][::-1]
        if column.is_semicontinuous or not column.lower <= below < above <= column.upper:
            _reject(constraint)
        if below == column.lower == 0:
            column.lower = above
        elif above == column.upper == 0:
            column.upper = below
        else:
            _reject(constraint)
        column.is_semicontinuous = True

    def _add_indicators(self) -> None:
        """SCIP states `z = 1 -> a x <= b` as the row `a x - s <= b` and `z = 1 -> s = 0`."""
        problem = self._problem
        slacks = [get_pointer("SCIPgetSlackVarIndicator", c) for c in self._indicators]
        use_counts = Counter(slacks)
        use_counts.update(variable for row in problem.rows for variable in row.coefficients)
        use_counts.update(v for row in problem.rows for pair in row.products for v in pair)
        use_counts.update(variable for members in problem.sets for variable in members.weights)
        for constraint, slack in zip(self._indicators, slacks, strict=True):
            literal = get_pointer("SCIPgetBinaryVarIndicator", constraint)
            if not literal:
                _reject(constraint, "an indicator constraint without a binary variable")
            row = self._rows.get(get_pointer("SCIPgetLinearConsIndicator", constraint))
            column = problem.columns[slack]
            is_plain_slack = (column.lower, column.upper, column.cost) == (0, INFINITY, 0)
            if row and use_counts[slack] == 2 and is_plain_slack and _is_relaxed_by(row, slack):
                del row.coefficients[slack], problem.columns[slack]
                row.name, row.section = _get_name(constraint), _get_section(constraint)
            else:
                row = self._add_row(constraint, [(slack, 1.0)], -INFINITY, 0.0)
            row.constraint = constraint
            is_positive = literal in problem.columns
            variable = literal if is_positive else get_pointer("SCIPvarGetNegationVar", literal)
            row.condition = variable, is_positive

    def _add_row(
        self,
        constraint: int,
        terms: list[tuple[int, float]],
        lhs: float,
        rhs: float,
        constant: float = 0,
    ) -> Row:
        coefficients: dict[int, float] = defaultdict(float)
        for variable, value in terms:
            if variable not in self._problem.columns:
                constant += value * get_real("SCIPvarGetNegationConstant", variable)
                variable, value = get_pointer("SCIPvarGetNegationVar", variable), -value
            coefficients[variable] += value
        lhs, rhs = (side - constant if abs(side) < INFINITY else side for side in (lhs, rhs))
        row = Row(_get_name(constraint), lhs, rhs, coefficients, _get_section(constraint))
        row.constraint = constraint
        self._problem.rows.append(row)
        return row

    def _get_variables(self, constraint: int, handler: str) -> list[int]:
        getters = f"SCIPgetVars{handler}", f"SCIPgetNVars{handler}"
        return get_pointers(*getters, self._scip, constraint)


def _is_relaxed_by(row: Row, slack: int) -> bool:
    coefficient = row.coefficients.get(slack, 0.0)
    return (coefficient < 0 and row.lhs <= -INFINITY) or (coefficient > 0 and row.rhs >= INFINITY)


def _extract_column(variable: int) -> Column:
    lower, upper, cost = (
        get_real(f"SCIPvarGet{name}", variable) for name in ("LbOriginal", "UbOriginal", "Obj")
    )
    is_integer = get_int("SCIPvarGetType", variable) != CONTINUOUS
    return Column(get_name("SCIPvarGetName", variable), is_integer, lower, upper, cost)


def _get_section(constraint: int) -> Section:
    # A row that is neither enforced nor checked still holds if it starts in the LP.
    if get_int("SCIPconsIsInitial", constraint):
        return "ROWS"
    is_lazy = any(get_int(f"SCIPconsIs{flag}", constraint) for flag in ("Enforced", "Checked"))
    return "LAZYCONS" if is_lazy else "USERCUTS"


def _check_plugins(model: pyscipopt.Model) -> None:
    """Reject plugins that change the feasible set without a constraint of their own."""
    scip = get_handle(model)
    for plugin, description in ("Pricers", "a pricer"), ("Benders", "a Benders decomposition"):
        if get_int(f"SCIPgetNActive{plugin}", scip):
            raise UnsupportedModelError(description)
    if names := _list_unconditional_handlers(model) - _list_built_in_handlers():
        raise UnsupportedModelError(f"the constraint handler {min(names)!r}")


def _list_unconditional_handlers(model: pyscipopt.Model) -> set[str]:
    handlers = get_pointers("SCIPgetConshdlrs", "SCIPgetNConshdlrs", get_handle(model))
    active = (handler for handler in handlers if not get_int("SCIPconshdlrNeedsCons", handler))
    names = {get_name("SCIPconshdlrGetName", handler) for handler in active}
    # The handlers of an attached policy do not change the model.
    return {name for name in names if not name.startswith("branchwise")}


@functools.cache
def _list_built_in_handlers() -> set[str]:
    return _list_unconditional_handlers(pyscipopt.Model())


def _reject(constraint: int, description: str | None = None) -> NoReturn:
    description = description or f"a constraint of type {_get_handler_name(constraint)}"
    name = f", named {_get_name(constraint)!r}" if _get_name(constraint) else ""
    raise UnsupportedModelError(description + name)


def _get_name(constraint: int) -> str:
    return get_name("SCIPconsGetName", constraint)


def _get_handler_name(constraint: int) -> str:
    return get_name("SCIPconshdlrGetName", get_pointer("SCIPconsGetHdlr", constraint))
