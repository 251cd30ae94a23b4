"""SCIP's own concurrent solving, which is what default SCIP does with several threads."""

import threading

import pyscipopt

from branchwise.scip.big_m import has_big_m_rows
from branchwise.scip.branchrule import THREAD_SETTINGS, is_main_thread, optimize_model
from branchwise.scip.library import call
from branchwise.scip.parameters import get_defaults

CONCURRENT_LOCK = threading.Lock()
"""SCIP has one thread pool for the whole process, so concurrent solves must take turns."""
_OPPORTUNISTIC = 0


def optimize_concurrently(model: pyscipopt.Model, thread_count: int) -> None:
    """A model with big-M rows gets one thread, since SCIP's copies lack their handler."""
    if has_big_m_rows(model):
        optimize_model(model)
        return
    values = {"maxnthreads": thread_count, "mode": _OPPORTUNISTIC}
    for name, value in values.items():
        if model.getParam(f"parallel/{name}") == get_defaults()[f"parallel/{name}"]:
            model.setParam(f"parallel/{name}", value)
    if not is_main_thread():
        model.setParams(THREAD_SETTINGS)
    call("SCIPsolveConcurrent", model, nogil=True)
    if model.getStatus() == "userinterrupt":
        raise KeyboardInterrupt
