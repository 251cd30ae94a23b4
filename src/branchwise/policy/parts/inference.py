"""The `inference` part: clause learning that submits solutions and can end the solve."""

from ctypes import c_void_p
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import pyscipopt
from msgspec import Meta
from pyscipopt import SCIP_PRESOLTIMING, SCIP_PROPTIMING, SCIP_RESULT

from branchwise.policy.host import PartPlugin, guard_callback
from branchwise.policy.parts.base import Part
from branchwise.scip.library import call, get_function, get_handle
from branchwise.scip.solutions import get_best_solution, read_values, submit_solution
from branchwise.scip.stopping import is_stopped

if TYPE_CHECKING:
    from branchwise.inference.optimizer import Optimizer

_FIRST_PRIORITY = 500_000_000
_SLICE_SECONDS = 0.05


class _Propagator(PartPlugin, pyscipopt.Prop):
    """Proves that the linear rows allow no solution better than one that SCIP has accepted."""

    def include_in(self, model: pyscipopt.Model) -> None:
        timing = SCIP_PROPTIMING.BEFORELP | SCIP_PROPTIMING.DURINGLPLOOP
        model.includeProp(
            self, "branchwise-inference", "clause learning", _FIRST_PRIORITY, -1, timing,
            SCIP_PRESOLTIMING.FAST, priority=_FIRST_PRIORITY, delay=False,
        )  # fmt: skip

    def reset(self) -> None:
        self._optimizer: Optimizer | None = None
        self._has_started = False

    def proppresol(self, *arguments: Any) -> None:
        arguments[-1].update(self._presolve())

    @guard_callback
    def _presolve(self) -> SCIP_RESULT | None:
        return self._search(self.part.initial_seconds)

    @guard_callback
    def propexec(self, timing: int) -> SCIP_RESULT | None:
        model = self.model
        is_side_search = model.inProbing() or model.inRepropagation()
        if is_side_search or model.getStage() != pyscipopt.SCIP_STAGE.SOLVING:
            return None
        share = self.part.time_ratio * self.host.estimate_seconds()
        if result := self._search(self.part.initial_seconds + share):
            root = get_function("SCIPgetRootNode", c_void_p, c_void_p)(get_handle(model))
            call("SCIPcutoffNode", model, c_void_p(root))
        return result

    def _search(self, total_seconds: float) -> SCIP_RESULT | None:
        """Search until `total_seconds` of estimated time are used. Return CUTOFF on a proof."""
        if not self._has_started:
            from branchwise.inference.optimizer import create_optimizer

            self._has_started = True
            self._optimizer = create_optimizer(self.host.get_original_problem().problem)
        model = self.model
        while (
            optimizer := self._optimizer
        ) and optimizer.seconds + _SLICE_SECONDS <= total_seconds:
            self.host.synchronize()
            if is_stopped(model):
                break
            variables = self.host.get_original_problem().variables
            if incumbent := get_best_solution(model):
                optimizer.set_incumbent(read_values(model, incumbent, variables))
            values = optimizer.search(_SLICE_SECONDS)
            if values is not None and not submit_solution(model, variables, values):
                self._optimizer = None  # another constraint or an objective limit rejects it
            elif optimizer.is_proved:
                return SCIP_RESULT.CUTOFF
            elif optimizer.is_finished:
                self._optimizer = None
        return None


@dataclass(frozen=True)
class Inference(Part):
    """Times are estimated from operation counts, so that a solve repeats exactly."""

    name = "inference"
    plugin_types = (_Propagator,)
    initial_seconds: Annotated[float, Meta(ge=0, le=3600)]
    time_ratio: Annotated[float, Meta(ge=0, le=100)]
    """Its seconds for each second that SCIP then spends."""

    def describe(self) -> str:
        share = self.time_ratio / (1 + self.time_ratio)
        return f"clause learning for {self.initial_seconds:g} s, then for {share:.0%} of the time"

    def load_kernels(self) -> None:
        from branchwise.jit import load_kernels

        load_kernels("branchwise.inference.solver")
