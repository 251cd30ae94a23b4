"""The stages of `learn` between reading the instances and judging the policy."""

import math
import statistics
import time
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from branchwise.duration import format_duration
from branchwise.pipeline.budget import MAX_RUN_FRACTION, describe_shortfall
from branchwise.pipeline.context import LearnContext
from branchwise.tuning.history import Finalists, RootComparison, StructureRecord, Winner
from branchwise.tuning.partners import select_partners
from branchwise.tuning.portfolio import PORTFOLIO
from branchwise.tuning.predictor import record_sample, train_predictor
from branchwise.tuning.race import remove_duplicates
from branchwise.tuning.root_comparison import compare_cut_choices
from branchwise.tuning.search_space import describe_configuration, get_network_name
from branchwise.tuning.structure import Structure, analyze_structure
from branchwise.workers.pool import Task, compute_task_timeout

MIN_SEARCH_FRACTION = 0.2
"""From this fraction of the time on, a network goes into the search and not to SCIP's nodes."""


@dataclass(frozen=True)
class Stage:
    weight: float
    """Its fraction of the remaining time, relative to the later stages that are needed."""
    activity: ClassVar[str]

    def is_needed(self, context: LearnContext) -> bool:
        return True

    def run(self, context: LearnContext, seconds: float) -> None:
        raise NotImplementedError


class ProfileStage(Stage):
    activity = "timing default SCIP"

    def run(self, context: LearnContext, seconds: float) -> None:
        race, history = context.race, context.history
        count = max(2, context.pool.size) - len(history.get_trials("profile"))
        race.run_trials("profile", [[{}]] * count, max(seconds, race.max_limit))
        if runs := history.get_runs({}):
            shortest, longest = (
                format_duration(f(run.seconds for run in runs)) for f in (min, max)
            )
            times = f"{shortest} to {longest}" if all(r.solved for r in runs) else f"over {longest}"
            context.progress.log_message(f"default SCIP takes {times} on {len(runs)} pilot solves")


class StructureStage(Stage):
    activity = "analyzing the matrix"

    def is_needed(self, context: LearnContext) -> bool:
        return context.has_kernels()

    def run(self, context: LearnContext, seconds: float) -> None:
        limit = context.race.max_limit
        call = partial(analyze_structure, context.instances[0].path, limit)
        (result,) = context.pool.map([Task(call, timeout=compute_task_timeout(limit))])
        if isinstance(result, Structure):
            context.history.append(StructureRecord(result))


class RootStage(Stage):
    activity = "comparing cuts at the root"

    def is_needed(self, context: LearnContext) -> bool:
        return any(name.startswith("separating/") for name in context.time_fractions)

    def run(self, context: LearnContext, seconds: float) -> None:
        context.history.append(RootComparison(compare_cut_choices(context.race, seconds)))


class CompilationStage(Stage):
    """Only the first run on a machine has to wait for its kernels."""

    activity = "racing settings while kernels compile"

    def is_needed(self, context: LearnContext) -> bool:
        return not context.has_kernels()

    def run(self, context: LearnContext, seconds: float) -> None:
        context.race.search(seconds, context.has_kernels)


class PortfolioStage(Stage):
    activity = "racing a portfolio of configurations"
    _MAX_TRIAL_COUNT = 8

    def run(self, context: LearnContext, seconds: float) -> None:
        space = context.get_space()
        suitable = [
            space.restrict(c) for name, c in PORTFOLIO if not name or space.is_promising(name)
        ]
        candidates = remove_duplicates([*context.get_earlier_configurations(), *suitable, {}])
        trial_count = max(self._MAX_TRIAL_COUNT, context.pool.size)
        best, *_ = context.race.eliminate("portfolio", candidates, seconds, trial_count)
        context.progress.log_message(f"best of the portfolio: {describe_configuration(best)}")
        shortfall = describe_shortfall(
            context.budget.total, context.pool.size, context.options.time_limit
        )
        if shortfall and context.race.scheduler.estimate_best_seconds() == math.inf:
            context.progress.log_message(shortfall)


class SearchStage(Stage):
    activity = "racing settings and parts"

    def run(self, context: LearnContext, seconds: float) -> None:
        context.race.search(seconds)
        best = describe_configuration(context.get_best_configuration())
        context.progress.log_message(f"best after {len(context.history.get_runs())} runs: {best}")


class PrimalStage(Stage):
    activity = "learning which integers are stable"
    _MAX_SAMPLE_COUNT = 40
    _MAX_LOG_SLOWDOWN = 0.15

    def is_needed(self, context: LearnContext) -> bool:
        effect = context.race.fit_surrogate().predict({"primal": "light"})
        return "primal" not in context.excluded_parts and effect < self._MAX_LOG_SLOWDOWN

    def run(self, context: LearnContext, seconds: float) -> None:
        race, deadline = context.race, time.monotonic() + seconds
        configuration = {"primal": "light"} | context.get_best_configuration()
        limit = race.scheduler.get_time_limit()
        policy = context.get_space().create_policy(configuration).without("inference")
        tasks = (
            Task(
                partial(record_sample, instance, policy, context.options, limit, path),
                timeout=compute_task_timeout(limit),
            )
            for index, instance in enumerate(context.instances[: self._MAX_SAMPLE_COUNT])
            if not (path := context.directory / f"{index}.sample").exists()
            and time.monotonic() + limit / 2 < deadline
        )
        for _ in context.pool.stream(tasks):
            pass
        context.predictor = train_predictor(context.directory.glob("*.sample"))


def measure_search_fraction(context: LearnContext) -> float:
    """Return the fraction of their time that recent winners with a search spent in it."""
    if "search" not in context.get_best_configuration():
        return 0.0
    runs = [
        run
        for trial in context.history.get_trials()[-20:]
        for configuration, run in zip(trial.configurations, trial.runs, strict=True)
        if "search" in configuration and run == trial.get_best_run()
    ]
    return sum(r.decision_seconds for r in runs) / (sum(r.seconds for r in runs) or 1)


@dataclass(frozen=True)
class BranchingStage(Stage):
    """Learns to branch at SCIP's nodes, where a budget can afford enough trees for that."""

    with_papers: bool = False
    """Whether the graph network, RCAC and CAMBranch take part."""
    _MIN_NODE_COUNT: ClassVar = 10
    _MAX_LIMIT_FRACTION: ClassVar = 0.1

    def is_needed(self, context: LearnContext) -> bool:
        race, trials = context.race, context.history.get_trials()[-20:]
        winners = [t.get_best_run() for t in trials if len(t.runs) > 1]
        is_quick = (
            race.scheduler.estimate_best_seconds()
            < self._MAX_LIMIT_FRACTION * context.budget.total * MAX_RUN_FRACTION
        )
        if measure_search_fraction(context) >= MIN_SEARCH_FRACTION:
            return False
        return is_quick and statistics.median(run.nodes for run in winners) >= self._MIN_NODE_COUNT


@dataclass(frozen=True)
class CollectionStage(BranchingStage):
    activity = "collecting decisions"
    dataset: str = "probes"

    def run(self, context: LearnContext, seconds: float) -> None:
        race, space = context.race, context.get_space()
        policy = space.create_policy(race.fit_surrogate().find_best(bool(space.networks)))
        instances = list(map(race.scheduler.drop_ignored_start, context.instances))
        count = context.candidates.collect(
            self.dataset, instances, policy, self.with_papers, seconds, race.max_limit
        )
        context.progress.log_message(f"collected {count} decisions in all")


class TrainingStage(BranchingStage):
    activity = "training"

    def run(self, context: LearnContext, seconds: float) -> None:
        context.candidates.train(self.with_papers, seconds)


class FinalStage(Stage):
    activity = "racing the finalists"
    # Default SCIP takes part unless it is expected to lose by more than this log factor.
    _MAX_DEFAULT_DEFICIT = 0.7

    def run(self, context: LearnContext, seconds: float) -> None:
        # Once journaled the finalists stay, so that their race can't change its own field.
        if not (finalists := context.history.get_last(Finalists)):
            context.history.append(finalists := self._select_finalists(context))
        remaining = context.race.eliminate("final", finalists.configurations, seconds)
        # The final trials may be too few to outweigh the earlier ones.
        ranking = [*context.race.fit_surrogate().rank_measured(), *remaining]
        winner = min(remaining, key=ranking.index)
        context.history.append(Winner(winner))
        context.progress.log_message(f"winner: {describe_configuration(winner)}")

    def _select_finalists(self, context: LearnContext) -> Finalists:
        race, surrogate = context.race, context.race.fit_surrogate()
        ranking = [c for c in surrogate.rank_measured() if not race.referee.is_disqualified(c)]
        without_network = next((c for c in ranking if not get_network_name(c)), {})
        # The best ones tend to be near copies, so a dissimilar one comes second.
        rivals = select_partners(surrogate, without_network, race.referee)[:1]
        candidates = [*ranking[:1], *rivals, *ranking[1:2], without_network, surrogate.find_best()]
        candidates += context.get_earlier_configurations()
        if context.get_space().networks:
            candidates.append(surrogate.find_best(has_network=True))
        if (
            surrogate.predict(without_network) > -self._MAX_DEFAULT_DEFICIT
            or race.max_limit >= context.options.time_limit
        ):
            candidates.append({})
        return Finalists(remove_duplicates(candidates), without_network)
