"""What the parts of a policy share on one model: its plug-ins, its matrix and a work counter."""

import functools
import math
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import pyscipopt
from pyscipopt import SCIP_STAGE

from branchwise.networks.weights import Network
from branchwise.scip.branchrule import CallbackBranchrule
from branchwise.scip.copying import ModelCopy
from branchwise.scip.library import detach_owner
from branchwise.scip.parameters import Parameters
from branchwise.scip.statistics import estimate_iteration_seconds
from branchwise.scip.stopping import StopSignal

if TYPE_CHECKING:
    from branchwise.scip.matrix import OriginalProblem

_ITERATIONS_PER_NODE = 5


class SharedObjects:
    """What the copies of a model compute alike. Two threads would only take turns at the GIL."""

    def __init__(self) -> None:
        self._objects: dict[str, Any] = {}
        self._lock = threading.Lock()

    def get[T](self, key: str, create: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._objects:
                self._objects[key] = create()
            return self._objects[key]


class PartHost(CallbackBranchrule):
    def __init__(self) -> None:
        super().__init__(None)
        self.plugins: dict[type, PartPlugin] = {}
        self.network: Network | None = None
        self.shared: SharedObjects | None = None
        """Set if the model is one of a portfolio's copies."""
        self.stop_signal: StopSignal | None = None
        self.on_synchronize: Callable[[], bool] | None = None
        self._max_row_count = 1
        self.max_seconds = math.inf
        """Stops the solve, by `estimate_seconds`."""
        self._original: OriginalProblem | None = None

    def include_plugin(self, model: pyscipopt.Model, plugin_type: type[PartPlugin]) -> None:
        """SCIP can't remove a plug-in, so each type is included once and then switched."""
        if plugin_type not in self.plugins:
            plugin = self.plugins[plugin_type] = plugin_type(self)
            plugin.include_in(model)
            detach_owner(plugin)

    def deactivate_parts(self) -> None:
        self.decide = self.search = None
        for plugin in self.plugins.values():
            plugin.part = None

    def branchinit(self) -> None:
        super().branchinit()
        self._original, self._max_row_count = None, 1
        for plugin in self.plugins.values():
            plugin.reset()

    def branchexeclp(self, allowaddcons: bool) -> dict:
        if self._is_out_of_time():
            self.model.setParam("limits/totalnodes", 1)
        return super().branchexeclp(allowaddcons)

    def poll(self) -> bool:
        start_time = time.thread_time()
        for plugin in self.plugins.values():
            if plugin.part:
                plugin.poll()
        self.decision_seconds -= time.thread_time() - start_time  # it is not the search's
        return self.search is not None and not (self._is_out_of_time() or self.error)

    def _is_out_of_time(self) -> bool:
        return self.max_seconds < math.inf and self.estimate_seconds() > self.max_seconds

    def branchfree(self) -> None:
        for plugin in self.plugins.values():
            plugin.reset()
            del plugin.host  # break the cycle, so that a dropped model is freed at once
        self.plugins.clear()
        super().branchfree()

    def get_original_problem(self) -> OriginalProblem:
        from branchwise.scip.matrix import read_original_problem

        self._original = self._original or read_original_problem(self.model)
        return self._original

    def get_shared[T](self, key: str, create: Callable[[], T]) -> T:
        """Return the object that another thread has created under `key`, or else a new one."""
        return self.shared.get(key, create) if self.shared else create()

    def synchronize(self) -> bool:
        """Exchange solutions with the other threads, if any. Return whether one was taken."""
        return bool(self.on_synchronize and self.on_synchronize())

    def estimate_seconds(self) -> float:
        """Estimate the time spent on the tree from counters, so that it repeats exactly."""
        model = self.model
        if model.getStage() not in (SCIP_STAGE.SOLVING, SCIP_STAGE.SOLVED):
            return 0.0
        if model.getStage() == SCIP_STAGE.SOLVING:
            self._max_row_count = max(self._max_row_count, model.getNLPRows())
        iteration_count = model.getNLPIterations() + model.getNStrongbranchLPIterations()
        iteration_count += _ITERATIONS_PER_NODE * model.getNTotalNodes()
        seconds = estimate_iteration_seconds(self._max_row_count) * iteration_count
        return seconds + self.search_state.work

    def attach_to_copy(self, copy: ModelCopy, settings: Parameters) -> PartHost:
        """Give a side solve the active parts that speed it up, with `settings` replacing theirs."""
        raise NotImplementedError

    def fall_back(self, reason: str) -> None:
        """Go on as default SCIP."""
        raise NotImplementedError


class PartPlugin:
    """A mixin for the SCIP plug-in of a part. It does nothing while `part` is None."""

    model: pyscipopt.Model

    def __init__(self, host: PartHost) -> None:
        self.host = host
        self.part: Any = None
        self.reset()

    def include_in(self, model: pyscipopt.Model) -> None:
        raise NotImplementedError

    def reset(self) -> None:
        """Forget the previous solve."""

    def inherit(self, source: Self, copy: ModelCopy) -> None:
        """Reuse what the plug-in `source` knows of the model that `copy` restricts."""

    def poll(self) -> None:
        """Called every few milliseconds during a search, in which SCIP calls no plug-in."""


def guard_callback(callback: Callable[..., Any]) -> Callable[..., dict]:
    """Skip a plug-in's callback while its part is off, and pass its errors to the host.

    `callback` returns a SCIP result, or None if it did not run.
    """

    @functools.wraps(callback)
    def guarded(plugin: PartPlugin, *arguments: Any) -> dict:
        result = None
        try:
            result = callback(plugin, *arguments) if plugin.part else None
        except BaseException as error:
            plugin.part = None
            plugin.host.on_error(error)
        return {"result": result or pyscipopt.SCIP_RESULT.DIDNOTRUN}

    return guarded
