"""Copies of a model's original problem, for side solves and for other threads."""

import ctypes
import functools
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from ctypes import c_int, c_uint, c_void_p
from typing import NamedTuple

import numpy as np
import pyscipopt

from branchwise.scip.branchrule import NAME, CallbackBranchrule
from branchwise.scip.introspection import get_constraints
from branchwise.scip.library import (
    call,
    get_function,
    get_handle,
    get_pointers,
    map_function,
    wrap_pointers,
)
from branchwise.scip.limits import get_used_memory
from branchwise.scip.solutions import get_best_solution, read_values
from branchwise.scip.stopping import StopSignal

_PLUGIN_TYPES = "Conshdlr Cutsel Eventhdlr Heur Nodesel Presol Prop Relax Sepa"


class ModelCopy(NamedTuple):
    model: pyscipopt.Model
    variables: np.ndarray
    is_complete: bool = True
    """Whether SCIP could copy every constraint."""

    def optimize(self, branchrule: CallbackBranchrule | None, signal: StopSignal | None) -> bool:
        """Return False after an error of SCIP's own, which ends only this solve."""
        try:
            with signal.watch(self.model) if signal else nullcontext():
                self.model.optimizeNogil()
        except Exception:
            return False
        if branchrule and branchrule.error:
            raise branchrule.error
        return True

    def get_best_values(self) -> np.ndarray | None:
        solution = get_best_solution(self.model)
        return read_values(self.model, solution, self.variables) if solution else None


def has_memory_for_copy(model: pyscipopt.Model, count: int = 1) -> bool:
    """A copy checks its own limit only once it is built, and grows about as large as `model`."""
    byte_count = (count + 1) * get_used_memory(get_handle(model))
    return byte_count < model.getParam("limits/memory") * 2**20


def has_user_plugins(model: pyscipopt.Model) -> bool:
    """Return whether `model` has a plug-in that its copies would lack."""
    added = _get_plugin_names(model) - _get_built_in_plugin_names()
    return any(not name.startswith(NAME.encode()) for _, name in added)


def has_added_constraints(model: pyscipopt.Model) -> bool:
    """Return whether the transformed problem has a constraint that its copies would lack."""
    originals = np.array(get_constraints(model), np.uintp)
    transformed = np.empty_like(originals)
    call("SCIPgetTransformedConss", model, len(originals), originals, transformed)
    current = get_pointers("SCIPgetConss", "SCIPgetNConss", get_handle(model))
    return not set(current) <= set(transformed.tolist())


def create_copy(
    source: pyscipopt.Model, variables: np.ndarray, fixed_values: np.ndarray | None = None
) -> ModelCopy:
    """Return a silent copy with default parameters, within the time and memory left to `source`.

    `fixed_values` is NaN for each of `variables` that stays free.
    """
    # A copy solves without the GIL, where the error printer of `redirectOutput` would crash.
    get_function("SCIPmessageSetErrorPrintingDefault", None)()
    target = pyscipopt.Model()
    target.hideOutput()
    target.freeProb()
    copy = _copy_problem(source, target, variables, fixed_values)
    call("SCIPcopyLimits", source, target)
    limits = {name: source.getParam(name) for name in ("timing/clocktype", "numerics/feastol")}
    target.setParams(limits | {"misc/catchctrlc": False})
    return copy


@contextmanager
def open_copy(
    source: pyscipopt.Model, variables: np.ndarray, fixed_values: np.ndarray | None = None
) -> Iterator[ModelCopy]:
    copy = create_copy(source, variables, fixed_values)
    try:
        yield copy
    finally:
        call("SCIPfreeProb", copy.model, nogil=True)
        copy.model.free()


def copy_branching_preferences(source: ModelCopy, copy: ModelCopy) -> None:
    """SCIP's copy of a variable has neither its priority nor its direction."""
    for name, default in ("Priority", 0), ("Direction", 3):
        pointers = wrap_pointers(source.variables.tolist())
        values = np.fromiter(map_function(f"SCIPvarGetBranch{name}", c_int, pointers), int)
        for index in np.flatnonzero(values != default):
            variable = c_void_p(int(copy.variables[index]))
            call(f"SCIPchgVarBranch{name}", copy.model, variable, int(values[index]))


def _copy_problem(
    source: pyscipopt.Model,
    target: pyscipopt.Model,
    variables: np.ndarray,
    fixed_values: np.ndarray | None,
) -> ModelCopy:
    values = np.full(len(variables), np.nan) if fixed_values is None else fixed_values
    is_fixed, mapping, is_complete = ~np.isnan(values), c_void_p(), c_uint()
    memory = get_function("SCIPblkmem", c_void_p, c_void_p)(get_handle(target))
    call("SCIPhashmapCreate", ctypes.byref(mapping), c_void_p(memory), len(variables))
    try:
        call("SCIPcopyOrigProb", source, target, mapping, None, b"copy")
        fixings = variables[is_fixed], values[is_fixed], int(is_fixed.sum())
        call("SCIPcopyOrigVars", source, target, mapping, None, *fixings, nogil=True)
        flags = False, ctypes.byref(is_complete)
        call("SCIPcopyOrigConss", source, target, mapping, None, *flags, nogil=True)
        pointers = wrap_pointers(variables.tolist())
        images = map_function("SCIPhashmapGetImage", c_void_p, mapping.value or 0, pointers)
        return ModelCopy(target, np.fromiter(images, np.uintp), bool(is_complete))
    finally:
        get_function("SCIPhashmapFree", None, c_void_p)(ctypes.byref(mapping))


def _get_plugin_names(model: pyscipopt.Model) -> set[tuple[str, bytes]]:
    names = set()
    for name in _PLUGIN_TYPES.split():
        plugins = get_pointers(f"SCIPget{name}s", f"SCIPgetN{name}s", get_handle(model))
        getter = f"SCIP{name.lower()}GetName"
        names |= {(name, n) for n in map_function(getter, ctypes.c_char_p, wrap_pointers(plugins))}
    return names


@functools.cache
def _get_built_in_plugin_names() -> set[tuple[str, bytes]]:
    return _get_plugin_names(pyscipopt.Model())
