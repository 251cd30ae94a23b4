"""The search's lines in SCIP's log, whose own table counts only SCIP's nodes."""

import pyscipopt

from branchwise.engine.runner import Progress
from branchwise.scip.branchrule import SearchState
from branchwise.scip.log_capture import write_log_line

_MIN_INTERVAL_SECONDS, _MAX_INTERVAL_SECONDS, _INTERVAL_FRACTION = 0.5, 10.0, 0.1


def log_progress(model: pyscipopt.Model, state: SearchState, progress: Progress) -> None:
    if (seconds := model.getSolvingTime()) < state.next_log_seconds:
        return
    interval = max(_INTERVAL_FRACTION * seconds, _MIN_INTERVAL_SECONDS)
    state.next_log_seconds = seconds + min(interval, _MAX_INTERVAL_SECONDS)
    gap = "inf" if model.isInfinity(model.getGap()) else f"{model.getGap():.2%}"
    write_log_line(
        model,
        f"search at {seconds:.1f} s: {state.uncounted_node_count + progress.node_count} nodes, "
        f"{progress.open_count} open, dual bound {model.getDualbound():.7g}, "
        f"primal bound {model.getPrimalbound():.7g}, gap {gap}",
    )
