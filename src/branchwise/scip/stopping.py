"""Asking whether a solve must stop, and stopping one from another thread."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_uint, c_void_p

import pyscipopt

from branchwise.scip.library import call, get_function, get_handle


def is_stopped(model: pyscipopt.Model) -> bool:
    """Return whether a limit or an interrupt ends the solve. SCIP then sets its status."""
    return bool(get_function("SCIPisStopped", c_uint, c_void_p)(get_handle(model)))


def get_sync_store(model: pyscipopt.Model) -> int:
    return get_function("SCIPgetSyncstore", c_void_p, c_void_p)(get_handle(model))


class StopSignal:
    """Stops every solve that it watches, including those that start after it was set."""

    def __init__(self) -> None:
        self.is_set = False
        self._lock = threading.Lock()
        self._models: list[pyscipopt.Model] = []

    def set(self) -> None:
        with self._lock:
            self.is_set = True
            for model in self._models:
                _set_interrupt(model, True)

    @contextmanager
    def watch(self, model: pyscipopt.Model) -> Iterator[None]:
        if model.getStage() == pyscipopt.SCIP_STAGE.PROBLEM:
            call("SCIPtransformProb", model, nogil=True)  # creates the LP that `set` writes to
        with self._lock:
            self._models.append(model)
            _set_interrupt(model, self.is_set)
        try:
            yield
        finally:
            with self._lock:
                self._models.remove(model)


def _set_interrupt(model: pyscipopt.Model, is_set: bool) -> None:
    # Unlike SCIPinterruptSolve's, this flag survives the start of a solve and reaches sub-SCIPs.
    set_flag = get_function("SCIPsyncstoreSetSolveIsStopped", None, c_void_p, c_uint)
    set_flag(get_sync_store(model), is_set)
    call("SCIPinterruptLP", model, is_set)
