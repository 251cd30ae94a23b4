"""Building a SCIP model through the C interface.

SCIP's order of variables depends on the order of creations and type changes. The parsers make
those calls as SCIP's readers do, so that a solve takes the same path whichever read the file.
"""

import array
import ctypes
import enum
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pyscipopt

from branchwise.instances.strict.errors import ParseError, quote
from branchwise.instances.syntax import BINARY, CONTINUOUS, INTEGER
from branchwise.scip.library import check_return_code, get_function, get_handle
from branchwise.scip.parameters import INFINITY

_P, _INT, _REAL, _TEXT = ctypes.c_void_p, ctypes.c_int, ctypes.c_double, ctypes.c_char_p
_CREATE_ARGUMENTS = {
    "Linear": (_INT, _P, _P, _REAL, _REAL, *[_INT] * 10),
    "QuadraticNonlinear": (_INT, _P, _P, _INT, _P, _P, _P, _REAL, _REAL, *[_INT] * 9),
    "Indicator": (_P, _INT, _P, _P, _REAL, *[_INT] * 9),
    "SOS1": (_INT, _P, _P, *[_INT] * 9),
    "SOS2": (_INT, _P, _P, *[_INT] * 9),
    "Bounddisjunction": (_INT, _P, _P, _P, *[_INT] * 10),
}
_LOWER_BOUND, _UPPER_BOUND = 0, 1


class RowRole(enum.Enum):
    """The values are SCIP's flags `initial`, `separate`, `enforce`, `check` and `propagate`."""

    ORDINARY = (True, True, True, True, True)
    LAZY = (False, True, True, True, True)
    USER_CUT = (False, True, False, False, True)


@dataclass(slots=True, eq=False)
class Variable:
    """Its bounds and cost reach SCIP in `ModelBuilder.finish`."""

    name: str
    pointer: int
    type: int
    lower: float = 0.0
    upper: float = math.inf
    cost: float = 0.0
    is_declared_binary: bool = False
    """If set, the bounds are intersected with [0, 1]."""


@dataclass(slots=True)
class Expression:
    variables: list[Variable] = field(default_factory=list)
    coefficients: list[float] = field(default_factory=list)
    products: list[tuple[Variable, Variable, float]] = field(default_factory=list)


class ModelBuilder:
    def __init__(self, model: pyscipopt.Model, problem_name: str) -> None:
        self.variables: dict[str, Variable] = {}
        self.is_maximization = False
        self.offset = 0.0
        self.decode_name: Callable[[str], str] = str
        self._model, self._scip = model, get_handle(model)
        self._auxiliary_variables: list[Variable] = []
        self._indicator_lines: dict[Variable, int] = {}
        # SCIP returns new objects, and takes objects to release, through this cell.
        self._cell = _P()
        self._cell_address = ctypes.addressof(self._cell)
        self._bind("CreateProbBasic", _TEXT)(self._encode(problem_name))
        self._create_variable = self._bind("CreateVarBasic", _P, _TEXT, _REAL, _REAL, _REAL, _INT)
        self._add_variable, self._add_cons = (self._bind(f"Add{x}", _P) for x in ("Var", "Cons"))
        self._release_variable = self._bind("ReleaseVar", _P)
        self._release_cons = self._bind("ReleaseCons", _P)
        self._change_type = self._bind("ChgVarType", _P, _INT, _P)
        self._create_cons = {
            handler: self._bind(f"CreateCons{handler}", _P, _TEXT, *arguments)
            for handler, arguments in _CREATE_ARGUMENTS.items()
        }

    def get_variable(self, name: str, variable_type: int = CONTINUOUS) -> Variable:
        """Return the variable called `name`. Create it with `variable_type` if it is new."""
        variable = self.variables.get(name)
        if variable is None:
            variable = self.variables[name] = self._create(name, variable_type)
        return variable

    def set_type(self, variable: Variable, variable_type: int) -> None:
        if variable.type != variable_type:
            self._change_type(variable.pointer, variable_type, self._cell_address)
            variable.type = variable_type

    def add_row(
        self,
        name: str,
        expression: Expression,
        lhs: float,
        rhs: float,
        role: RowRole = RowRole.ORDINARY,
    ) -> int:
        """Add `lhs <= expression <= rhs`, and return its `SCIP_CONS*`."""
        linear, sides = _pack_linear(expression), _clip_sides(lhs, rhs)
        flags = (*role.value, False, False, True, role is RowRole.USER_CUT)
        if not expression.products:
            return self._add("Linear", name, *linear, *sides, *flags, False)
        quadratic = _pack_products(expression)
        # SCIP supports only initial nonlinear constraints.
        return self._add("QuadraticNonlinear", name, *linear, *quadratic, *sides, True, *flags[1:])

    def delete_row(self, constraint: int) -> None:
        self._bind("DelCons", _P)(constraint)

    def add_indicator(
        self,
        name: str,
        condition: tuple[Variable, bool],
        expression: Expression,
        sides: tuple[float, float],
        role: RowRole,
        line: int,
    ) -> None:
        """Add a row that holds if the variable in `condition` has the value in `condition`."""
        if expression.products:
            raise ParseError("an indicator constraint with quadratic terms is not supported")
        variable, value = condition
        self._indicator_lines.setdefault(variable, line)
        literal = variable.pointer
        if not value:
            if variable.type == CONTINUOUS:
                self.set_type(variable, BINARY)
            self._bind("GetNegatedVar", _P, _P)(literal, self._cell_address)
            literal = self._cell.value or 0
        lhs, rhs = _clip_sides(*sides)
        flags = (*role.value, False, True, role is RowRole.USER_CUT, False)
        if rhs < INFINITY:
            self._add("Indicator", name, literal, *_pack_linear(expression), rhs, *flags)
            name += "_eqneg"
        if lhs > -INFINITY:
            negated = Expression(expression.variables, [-c for c in expression.coefficients])
            self._add("Indicator", name, literal, *_pack_linear(negated), -lhs, *flags)

    def add_sos(self, name: str, order: int, members: Expression) -> None:
        """Add a special ordered set, whose weights are the coefficients of `members`."""
        if len(set(members.variables)) < len(members.variables):
            raise ParseError(f"the special ordered set {quote(name)} lists a variable twice")
        if members.variables:
            flags = (*RowRole.ORDINARY.value, False, True, False, False)
            self._add(f"SOS{order}", name, *_pack_linear(members), *flags)

    def add_quadratic_objective(self, variable_name: str, name: str, terms: Expression) -> None:
        """SCIP's objective is linear, so bound the products in `terms` by a new variable."""
        variable = self._create(variable_name, CONTINUOUS)
        variable.lower, variable.cost = -math.inf, 1.0
        self._auxiliary_variables.append(variable)
        row = Expression([variable], [-1.0], terms.products)
        sides = _clip_sides(*((0.0, math.inf) if self.is_maximization else (-math.inf, 0.0)))
        flags = (*RowRole.ORDINARY.value, False, False, False, False)
        self._add(
            "QuadraticNonlinear", name, *_pack_linear(row), *_pack_products(row), *sides, *flags
        )

    def make_semicontinuous(self, variable: Variable) -> None:
        """Allow 0 in addition to the present bounds of `variable`."""
        if variable.lower > 0:
            below, above, variable.lower = 0.0, variable.lower, 0.0
        elif variable.upper < 0:
            below, above, variable.upper = variable.upper, 0.0, 0.0
        else:
            return
        literals = _pack("Q", [variable.pointer] * 2), _pack("i", [_UPPER_BOUND, _LOWER_BOUND])
        flags = (*RowRole.ORDINARY.value, False, False, True, False, False)
        bounds = _pack("d", [below, above])
        self._add("Bounddisjunction", f"semicont_{variable.name}", 2, *literals, bounds, *flags)

    def finish(self) -> None:
        """Set the bounds, the costs, the offset and the sense."""
        set_lower, set_upper, set_cost = (
            self._bind(f"ChgVar{attribute}", _P, _REAL) for attribute in ("Lb", "Ub", "Obj")
        )
        for variable in (*self.variables.values(), *self._auxiliary_variables):
            self._settle_type(variable)
            if variable.lower != 0:
                set_lower(variable.pointer, max(variable.lower, -INFINITY))
            if variable.upper != 1:
                set_upper(variable.pointer, min(variable.upper, INFINITY))
            if variable.cost:
                set_cost(variable.pointer, check_finite(variable.cost))
        self._model.addObjoffset(check_finite(self.offset))
        if self.is_maximization:
            self._model.setMaximize()

    def _settle_type(self, variable: Variable) -> None:
        if variable.is_declared_binary:
            variable.lower, variable.upper = max(variable.lower, 0.0), min(variable.upper, 1.0)
        fits_binary = 0 <= variable.lower <= 1 and 0 <= variable.upper <= 1
        if variable in self._indicator_lines:
            if not (variable.is_declared_binary or variable.type == INTEGER) or not fits_binary:
                cause = f"the indicator variable {quote(variable.name)} is not binary"
                raise ParseError(cause, self._indicator_lines[variable])
        elif variable.type == BINARY and not fits_binary:
            self.set_type(variable, INTEGER)

    def _create(self, name: str, variable_type: int) -> Variable:
        # Bounds of [0, 1] are valid for every type that the variable may pass through.
        self._create_variable(self._cell_address, self._encode(name), 0.0, 1.0, 0.0, variable_type)
        pointer = self._cell.value or 0
        self._add_variable(pointer)
        self._release_variable(self._cell_address)
        return Variable(name, pointer, variable_type)

    def _add(self, handler: str, name: str, *arguments: object) -> int:
        self._create_cons[handler](self._cell_address, self._encode(name), *arguments)
        pointer = self._cell.value or 0
        self._add_cons(pointer)
        self._release_cons(self._cell_address)
        return pointer

    def _encode(self, name: str) -> bytes:
        return self.decode_name(name).encode(errors="surrogateescape")

    def _bind(self, name: str, *argument_types: type) -> Callable[..., None]:
        """Return the C function `SCIP<name>`, bound to this model and with its result checked."""
        call = get_function(f"SCIP{name[0].lower()}{name[1:]}", _INT, _P, *argument_types)
        scip = self._scip
        return lambda *arguments: check_return_code(call(scip, *arguments))


def check_finite(value: float) -> float:
    if not -INFINITY < value < INFINITY:
        raise ParseError(f"the coefficient {value:g} is too large: SCIP takes 1e20 as infinite")
    return value


def check_sides(lower: float, upper: float) -> None:
    """Reject an infinite side or bound that no value can satisfy."""
    if not (lower < INFINITY and upper > -INFINITY):
        raise ParseError("a lower bound of +infinity or an upper bound of -infinity is invalid")


def _clip_sides(lhs: float, rhs: float) -> tuple[float, float]:
    check_sides(lhs, rhs)
    return max(lhs, -INFINITY), min(rhs, INFINITY)


def _pack_linear(expression: Expression) -> tuple[int, bytes, bytes]:
    pointers = [variable.pointer for variable in expression.variables]
    return len(pointers), _pack("Q", pointers), _pack("d", expression.coefficients)


def _pack_products(expression: Expression) -> tuple[int, bytes, bytes, bytes]:
    first, second, coefficients = zip(*expression.products, strict=True)
    pointers = [_pack("Q", [variable.pointer for variable in side]) for side in (first, second)]
    return len(coefficients), pointers[0], pointers[1], _pack("d", coefficients)


def _pack(type_code: str, values: Sequence[float]) -> bytes:
    """Return a C array. SCIP copies its arguments and does not write to them."""
    return array.array(type_code, values).tobytes()
