"""The `fallback` part: returning to default SCIP when a solve goes unlike the measured ones.

Being unlike them is no reason by itself, since many policies gain on larger models too. So such a
solve, if it also stalls, runs default SCIP on a copy for up to as long, and falls back if
that does clearly better. Otherwise the copy is discarded, and the tree stays as it would have been.
"""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pyscipopt
from msgspec import Meta
from pyscipopt import SCIP_HEURTIMING, SCIP_RESULT

from branchwise.duration import format_duration
from branchwise.policy.host import PartPlugin, guard_callback
from branchwise.policy.parts.base import Part
from branchwise.scip.copying import has_memory_for_copy, open_copy
from branchwise.scip.introspection import get_original_variables
from branchwise.scip.parameters import set_time_limit
from branchwise.scip.solutions import get_objective_sign, submit_solution

_FIRST_CHECK_SECONDS, _FIRST_CHECK_FRACTION = 3.0, 0.15
_SIZE_MARGIN, _TIME_MARGIN, _GAP_MARGIN = 1.5, 2.0, 2.0
# A solve stalls if doubling its time leaves this fraction of its gap.
_STALL_FRACTION = 0.75
_PROBE_FRACTION, _PROBE_SPACING = 0.4, 8.0
# Default SCIP must close this fraction of the gap with its dual bound, or with its solution.
_MIN_DUAL_GAIN, _MIN_PRIMAL_GAIN = 0.25, 0.5
_LARGE_GAP, _HUGE_GAP, _UNMEASURED_SECONDS = 0.2, 0.5, 60.0
NonNegative = Annotated[float, Meta(ge=0)]


class _Monitor(PartPlugin, pyscipopt.Heur):
    def include_in(self, model: pyscipopt.Model) -> None:
        timing = SCIP_HEURTIMING.BEFORENODE | SCIP_HEURTIMING.DURINGLPLOOP
        model.includeHeur(self, "branchwise-fallback", "default SCIP", "!", timingmask=timing)

    def reset(self) -> None:
        self._next_check = self._next_probe = 0.0
        self._previous_gap: float | None = None

    def poll(self) -> None:
        self.heurexec(SCIP_HEURTIMING.BEFORENODE, False)

    @guard_callback
    def heurexec(self, timing: int, is_infeasible: bool) -> SCIP_RESULT | None:
        model, seconds = self.model, self.model.getSolvingTime()
        if seconds < self._next_check:
            return None
        time_limit = model.getParam("limits/time")
        first_check = min(_FIRST_CHECK_SECONDS, max(_FIRST_CHECK_FRACTION * time_limit, 0.5))
        if 2 * seconds < first_check:
            self._next_check = first_check / 2
            return None
        previous_gap, gap = self._previous_gap, model.getGap()
        self._previous_gap, self._next_check = gap, 2 * seconds
        is_stalled = previous_gap is not None and gap >= _STALL_FRACTION * previous_gap
        # Default SCIP needs the remaining time to be of any use.
        if not is_stalled or not self._next_probe <= seconds < time_limit / 2:
            return None
        reason = self.part.find_anomaly(model.getNVars(transformed=False), seconds, gap)
        if reason and model.getNSols() and not self.part.needs_trial(gap):
            self.host.fall_back(f"{reason} with a gap over {_HUGE_GAP:.0%}")
            return None
        if reason is None or not has_memory_for_copy(model):
            return None
        self._next_probe = _PROBE_SPACING * seconds
        solution_count = model.getNBestSolsFound()
        # A large gap leaves little to lose, and default SCIP needs time for a good solution.
        if self._is_default_better(seconds * (1 if gap > _LARGE_GAP else _PROBE_FRACTION)):
            self.host.fall_back(f"{reason}, and default SCIP did better in a trial")
        return SCIP_RESULT.FOUNDSOL if model.getNBestSolsFound() > solution_count else None

    def _is_default_better(self, seconds: float) -> bool:
        """Run default SCIP on a copy. If that does better, submit its solution."""
        model, variables = self.model, np.array(get_original_variables(self.model), np.uintp)
        sign = get_objective_sign(model)
        primal, dual = sign * model.getPrimalbound(), sign * model.getDualbound()
        with open_copy(model, variables) as copy:
            set_time_limit(copy.model, seconds)
            values = copy.get_best_values() if copy.optimize(None, self.host.stop_signal) else None
            copy_primal, copy_dual = (
                sign * copy.model.getPrimalbound(),
                sign * copy.model.getDualbound(),
            )
        gap = min(primal, copy_primal) - dual
        if model.isInfinity(gap):
            gap = abs(copy_dual) / 10
        is_dual_better = copy_dual - dual > _MIN_DUAL_GAIN * gap
        is_primal_better = primal - copy_primal > _MIN_PRIMAL_GAIN * (primal - dual)
        if values is not None and copy_primal < primal and (is_dual_better or is_primal_better):
            return submit_solution(model, variables, values) or is_dual_better
        return is_dual_better


@dataclass(frozen=True)
class Fallback(Part):
    """What the policy was measured on. Without that, a large gap or a long time is unusual."""

    name = "fallback"
    plugin_types = (_Monitor,)
    variable_counts: tuple[int, int] | None = None
    """The smallest and the largest."""
    max_seconds: NonNegative = 0.0
    """The longest run."""
    gap_curve: tuple[tuple[NonNegative, NonNegative], ...] = ()
    """Seconds, and the largest gap that any run had then."""

    def describe(self) -> str:
        if self.variable_counts is None:
            return "returns to default SCIP if a solve stalls and that does better"
        smallest, largest = self.variable_counts
        return (
            f"returns to default SCIP if that does better on a solve unlike the measured ones, "
            f"which had {smallest} to {largest} variables and took up to "
            f"{format_duration(self.max_seconds)}"
        )

    def needs_trial(self, gap: float) -> bool:
        """Nothing shows that an unmeasured policy closes a huge gap, and a trial costs time."""
        return self.variable_counts is not None or gap <= _HUGE_GAP

    def find_anomaly(self, variable_count: int, seconds: float, gap: float) -> str | None:
        """Return how a solve differs from the measured ones, if it does."""
        state = f"the solve stalled after {format_duration(seconds)}"
        if self.variable_counts is None:
            return state if gap > _LARGE_GAP or seconds > _UNMEASURED_SECONDS else None
        smallest, largest = self.variable_counts
        if not smallest / _SIZE_MARGIN <= variable_count <= largest * _SIZE_MARGIN:
            return (
                f"{state} with {variable_count} variables, "
                f"where the policy was measured on {smallest} to {largest}"
            )
        if seconds > _TIME_MARGIN * self.max_seconds:
            return (
                f"{state}, where the policy's runs took up to {format_duration(self.max_seconds)}"
            )
        gaps = (value for moment, value in self.gap_curve if moment * _TIME_MARGIN <= seconds)
        if gap > _GAP_MARGIN * (expected := min(gaps, default=math.inf)):
            return f"{state} with a larger gap than the policy's runs had, at most {expected:.1%}"
        return None
