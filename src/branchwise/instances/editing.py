"""In-place edits of a SCIP model that has not been solved."""

import ctypes
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import batched, compress

import pyscipopt

from branchwise.scip.introspection import get_constraints, get_original_variables
from branchwise.scip.library import check_return_code, get_handle, map_function, wrap_pointers

_INT, _REAL = ctypes.c_int, ctypes.c_double
_BATCH_SIZE = 10_000


@dataclass(frozen=True)
class ObjectiveTransform:
    """How to get the user's objective from the one that a modelling tool gives to SCIP."""

    offset: float = 0.0
    """Added first."""
    is_negated: bool = False

    @property
    def sign(self) -> int:
        return -1 if self.is_negated else 1

    def convert_objective(self, value: float) -> float:
        return self.sign * (value + self.offset) + 0.0

    def apply(self, model: pyscipopt.Model) -> None:
        model.addObjoffset(self.offset)
        if self.is_negated:
            negate_objective(model)

    def revert(self, model: pyscipopt.Model) -> None:
        if self.is_negated:
            negate_objective(model)
        model.addObjoffset(-self.offset)


def negate_objective(model: pyscipopt.Model) -> None:
    """Negate the costs and the offset and reverse the sense, which keeps the optimal solutions."""
    scip, variables = get_handle(model), get_original_variables(model)
    costs = list(map_function("SCIPvarGetObj", _REAL, wrap_pointers(variables)))
    negated = (_REAL(-cost) for cost in costs if cost)
    _call_setter("SCIPchgVarObj", scip, compress(variables, costs), negated)
    model.addObjoffset(-2 * model.getObjoffset())
    if model.getObjectiveSense() == "minimize":
        model.setMaximize()
    else:
        model.setMinimize()


def rename_all(model: pyscipopt.Model, convert: Callable[[bytes], bytes]) -> None:
    """Replace the name of each variable and constraint with `convert(name)`."""
    _rename(model, lambda pointers, names: map(convert, names))


def set_names(model: pyscipopt.Model, names: Mapping[int, str]) -> None:
    """Rename the variables and constraints whose pointers are keys of `names`."""
    encoded = {pointer: name.encode(errors="surrogateescape") for pointer, name in names.items()}
    _rename(model, lambda pointers, old_names: map(encoded.get, pointers, old_names, strict=True))


def _rename(
    model: pyscipopt.Model, get_new_names: Callable[[list[int], list[bytes]], Iterable[bytes]]
) -> None:
    for prefix, get_all in ("Var", get_original_variables), ("Cons", get_constraints):
        # Batches keep the names of a large model from being in memory twice.
        for batch in map(list, batched(get_all(model), _BATCH_SIZE, strict=False)):
            getter = f"SCIP{prefix.lower()}GetName"
            old_names = list(map_function(getter, ctypes.c_char_p, wrap_pointers(batch)))
            new_names = list(get_new_names(batch, old_names))
            is_changed = list(map(operator.ne, old_names, new_names, strict=True))
            changes = compress(batch, is_changed), compress(new_names, is_changed)
            _call_setter(f"SCIPchg{prefix}Name", get_handle(model), *changes)


def _call_setter(name: str, scip: int, pointers: Iterable[int], values: Iterable[object]) -> None:
    for return_code in set(map_function(name, _INT, scip, wrap_pointers(pointers), values)):
        check_return_code(return_code)
