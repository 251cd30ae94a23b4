"""The order of the stages, and running them within the budget."""

import math
import statistics

from branchwise.evaluation.verdict import MIN_INSTANCE_COUNT
from branchwise.pipeline import stages
from branchwise.pipeline.budget import CREDIT_FRACTION, clip_verdict_seconds
from branchwise.pipeline.context import LearnContext
from branchwise.pipeline.engine_stages import EngineRaceStage, EngineTrainingStage
from branchwise.pipeline.stages import CollectionStage, SearchStage, Stage, TrainingStage
from branchwise.tuning.history import StageEnd

_CORE_SECONDS_FOR_THE_PAPERS = 3000
_CORE_SECONDS_PER_ROUND = 1200


def plan_stages(core_seconds: float, has_network: bool) -> list[Stage]:
    """Larger budgets get more on-policy rounds of collecting and training."""
    with_papers, branching = core_seconds >= _CORE_SECONDS_FOR_THE_PAPERS, list[Stage]()
    round_count = 1 + max(0, math.floor(math.log(core_seconds / _CORE_SECONDS_PER_ROUND, 3) + 1.5))
    for index in range(round_count):
        branching += [SearchStage(12)] if index > 1 else []
        branching += [CollectionStage(14, with_papers), TrainingStage(4)]
    if with_papers:
        branching += [CollectionStage(6, True, "vhb"), TrainingStage(24, True)]
    branching += [EngineTrainingStage(50), EngineRaceStage(10)]
    return [
        stages.ProfileStage(6),
        stages.CompilationStage(60),
        stages.StructureStage(1),
        stages.RootStage(5),
        stages.PortfolioStage(28),
        SearchStage(16),
        stages.PrimalStage(10),
        *(branching if has_network else []),
        SearchStage(32),
        stages.FinalStage(14),
    ]


def run_stages(context: LearnContext) -> None:
    """Run those that are needed and unfinished. Time that one leaves passes to the later ones."""
    core_seconds = context.budget.total * context.pool.size
    planned = plan_stages(core_seconds, "branching" not in context.excluded_parts)
    finished = {record.index for record in context.history.get_all(StageEnd)}
    for index, stage in enumerate(planned):
        if index in finished:
            continue
        context.time_fractions = context.race.compute_time_fractions()
        if stage.is_needed(context):
            total_weight = sum(
                s.weight for s in planned[index:] if s is stage or s.is_needed(context)
            )
            available = context.budget.remaining_seconds - _reserve_seconds(context)
            context.activity = stage.activity
            stage.run(context, max(0, available) * stage.weight / total_weight)
        context.history.append(StageEnd(index))


def _reserve_seconds(context: LearnContext) -> float:
    """Return the time for default SCIP and a faster run on each holdout instance, and credits."""
    total, runs = context.budget.total, [t.runs[0] for t in context.history.get_trials("profile")]
    mean_seconds = statistics.fmean(
        [run.seconds if run.solved else total for run in runs] or [total]
    )
    seconds = (
        max(len(context.split.holdout), 2 * MIN_INSTANCE_COUNT)
        * 2
        * mean_seconds
        / context.pool.size
    )
    return clip_verdict_seconds(total, seconds) + CREDIT_FRACTION * total
