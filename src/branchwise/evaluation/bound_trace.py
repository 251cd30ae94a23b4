"""Bounds over time, and the score of the ML4CO dual task."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import pyscipopt
from pyscipopt import SCIP_EVENTTYPE

from branchwise.scip.branchrule import TOP_PRIORITY, CallbackBranchrule
from branchwise.scip.parameters import set_time_limit
from branchwise.scip.result import finite_or_none

Points = list[list]
_MAX_POINT_COUNT = 100


class BoundTrace(pyscipopt.Eventhdlr):
    """Seconds, primal bound and dual bound, whenever either improves."""

    def __init__(self, model: pyscipopt.Model) -> None:
        self._points: Points = []
        self.root_seconds: float | None = None
        self.on_change: Callable[[], None] = lambda: None
        model.includeEventhdlr(self, "branchwise-bounds", "bounds over time")

    def eventinit(self) -> None:
        self.model.catchEvent(SCIP_EVENTTYPE.BESTSOLFOUND | SCIP_EVENTTYPE.DUALBOUNDIMPROVED, self)
        self.model.catchEvent(SCIP_EVENTTYPE.LPSOLVED, self)

    def eventexec(self, event: Any) -> None:
        model = self.model
        if event and event.getType() == SCIP_EVENTTYPE.LPSOLVED:
            self.root_seconds = self.root_seconds or model.getSolvingTime()
        else:
            self._points.append(
                [model.getSolvingTime(), model.getPrimalbound(), model.getDualbound()]
            )
            self.on_change()

    def finish(self) -> Points:
        self.eventexec(None)
        return [
            [seconds, finite_or_none(primal), finite_or_none(dual)]
            for seconds, primal, dual in self._points
        ]


class DualTaskClock:
    """Starts the time limit at the first branching decision, so that the root is free."""

    def __init__(self, model: pyscipopt.Model, seconds: float) -> None:
        self.start_time: float | None = None
        self._model, self._seconds = model, seconds
        self._branchrule = CallbackBranchrule(self._start)
        self._branchrule.rule_name, self._branchrule.priority = "branchwise-clock", TOP_PRIORITY + 1
        self._branchrule.include_in(model)
        set_time_limit(model, math.inf)

    def _start(self, scip: int) -> bool:
        self.start_time = self._model.getSolvingTime()
        set_time_limit(self._model, self.start_time + self._seconds)
        self._branchrule.decide = None
        return False


def compute_dual_integral(
    points: Sequence[Sequence],
    start: float | None,
    seconds: float,
    floor: float | None,
    maximise: bool,
) -> float:
    """∫ max(z(t), z0) dt over `seconds` from `start`, in the minimised form of the objective.

    The last bound counts for the remaining time. Without a branching decision it is 0.
    """
    sign = -1 if maximise else 1
    steps = [(moment, sign * dual) for moment, _, dual in points if dual is not None]
    if start is None or not steps:
        return 0.0
    end = start + seconds
    moments = [start, *(min(max(moment, start), end) for moment, _ in steps[1:]), end]
    return sum(
        (later - earlier) * (bound if floor is None else max(bound, sign * floor))
        for (earlier, later), (_, bound) in zip(itertools.pairwise(moments), steps, strict=True)
    )


def downsample_trace(points: Points) -> Points:
    """Return the last point in each of a hundred equal intervales of time."""
    interval = points[-1][0] / _MAX_POINT_COUNT or 1
    return list({int(point[0] / interval): point for point in points}.values())
