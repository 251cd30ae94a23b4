"""The state that the stages of `learn` share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from branchwise.evaluation.gaps import get_gap_at
from branchwise.instances.fingerprint import select_prototypes
from branchwise.pipeline.budget import Budget, compute_run_limit
from branchwise.pipeline.network_training import NetworkCandidates
from branchwise.pipeline.split import Split
from branchwise.policy.parts.fallback import Fallback
from branchwise.policy.parts.part_set import COMPILED_PARTS, PartSet
from branchwise.policy.policy import Policy
from branchwise.policy.portfolio import Portfolio
from branchwise.progress import Progress
from branchwise.scip.presets import NO_CLOCKS
from branchwise.scip.solve_options import SolveOptions
from branchwise.tuning.history import (
    Finalists,
    RaceHistory,
    RootComparison,
    StructureRecord,
    Winner,
)
from branchwise.tuning.partners import select_partners
from branchwise.tuning.predictor import train_predictor
from branchwise.tuning.race import Race
from branchwise.tuning.search_space import Configuration, SearchSpace
from branchwise.tuning.structure import Structure
from branchwise.workers.pool import Pool

EARLIER = "earlier policy"
_GAP_CURVE_FRACTIONS = 0.25, 0.5, 1.0
# If measured runs did not finish, only a solve this many times longer is unlike them.
_UNFINISHED_FACTOR = 4


@dataclass
class LearnContext:
    split: Split
    options: SolveOptions
    """On one thread, since a race learns more from one run on each core."""
    pool: Pool
    verdict_pool: Pool
    """Its tasks have the user's thread count."""
    progress: Progress
    budget: Budget
    directory: Path
    seed: int
    earlier: Policy | None
    """A policy to improve on."""
    excluded_parts: list[str]
    is_compiled: Callable[[], bool]
    activity: str = ""

    def __post_init__(self) -> None:
        self.instances = self.split.training
        self.history = RaceHistory(self.directory / "race.jsonl")
        limit = compute_run_limit(self.budget.total, self.pool.size, self.options.time_limit)
        self.race = Race(
            self.instances,
            self.options,
            self.pool,
            self.history,
            self.progress,
            limit,
            self.seed,
            self.get_space,
        )
        self.candidates = NetworkCandidates(
            self.directory, self.options, self.pool, self.progress, self.seed
        )
        self.family = select_prototypes(instance.fingerprint for instance in self.instances)
        self.predictor = train_predictor(self.directory.glob("*.sample"))
        self.time_fractions = self.race.compute_time_fractions()
        self.pool.on_tick = self.verdict_pool.on_tick = self._show_progress
        # The configurations of a resumed race or an earlier policy need their parts at once.
        self._needs_kernels = bool(self.earlier) or any(
            "search" in c for trial in self.history.get_trials() for c in trial.configurations
        )
        if self.earlier and self.earlier.network:
            self.candidates.policies[EARLIER] = Policy(network=self.earlier.network)

    def has_kernels(self) -> bool:
        return self._needs_kernels or self.is_compiled()

    def get_space(self) -> SearchSpace:
        structure, roots = (
            self.history.get_last(StructureRecord),
            self.history.get_last(RootComparison),
        )
        return SearchSpace(
            self.options.parameters,
            self.candidates.get_networks(),
            self.family,
            structure.structure if structure else Structure(),
            self.excluded_parts + [part.name for part in COMPILED_PARTS if not self.has_kernels()],
            self.predictor,
            self.time_fractions,
            roots.prior_shifts if roots else {},
            self.history.compute_finished_fraction(),
        )

    def get_earlier_configurations(self) -> list[Configuration]:
        return [self.get_space().find_configuration(self.earlier, EARLIER)] if self.earlier else []

    def get_best_configuration(self) -> Configuration:
        """Return the winner of the final race, or else the best so far."""
        if winner := self.history.get_last(Winner):
            return winner.configuration
        return self.race.find_incumbent(self.race.fit_surrogate())

    def create_best_policy(self) -> Policy:
        configuration = self.get_best_configuration()
        policy = self.get_space().create_policy(configuration)
        if policy.settings and NO_CLOCKS.keys().isdisjoint(self.options.parameters):
            # The race reads the plug-ins' clocks, but a solve need not pay for them.
            policy = replace(policy, settings=policy.settings | NO_CLOCKS)
        return replace(
            policy,
            fallback=self._create_fallback(configuration) if policy.parts else None,
            family=self.family,
            alternative=self._create_alternative() if policy.network else None,
            provenance={"setup": configuration},
            portfolio=self._create_portfolio(configuration),
        ).without(self.excluded_parts)

    def _create_alternative(self) -> PartSet:
        finalists, surrogate = self.history.get_last(Finalists), self.race.fit_surrogate()
        configuration = finalists.without_network if finalists else surrogate.find_best(False)
        if self.race.referee.is_disqualified(configuration):
            return PartSet()
        return self.get_space().create_policy(configuration).get_part_set()

    def _create_portfolio(self, winner: Configuration) -> Portfolio:
        space = replace(self.get_space(), predictor=None)
        configurations = select_partners(self.race.fit_surrogate(), winner, self.race.referee)
        return Portfolio(tuple(space.create_policy(c).get_part_set() for c in configurations))

    def _create_fallback(self, configuration: Configuration) -> Fallback:
        """Describe the runs of `configuration` that were not cut short for losing."""
        runs = [
            run
            for trial in self.history.get_trials()
            for other, run in zip(trial.configurations, trial.runs, strict=True)
            if other == configuration and (run.solved or not any(r.solved for r in trial.runs))
        ]
        counts = [instance.variable_count for instance in self.instances]
        max_seconds = max(
            (run.seconds * (1 if run.solved else _UNFINISHED_FACTOR) for run in runs), default=0
        )
        unfinished = [run for run in runs if not run.solved and run.objective]
        curve = []
        for fraction in _GAP_CURVE_FRACTIONS if unfinished else ():
            seconds = fraction * max(run.seconds for run in unfinished)
            gap = max(get_gap_at(run, seconds) / abs(run.objective or 1) for run in unfinished)
            curve += [(round(seconds, 3), round(gap, 6))] if gap < 1 else []
        return Fallback((min(counts), max(counts)), round(max_seconds, 3), tuple(curve))

    def _show_progress(self) -> None:
        budget = self.budget
        budget.save()
        self.progress.update(
            self.activity, budget.elapsed_seconds / budget.total, budget.remaining_seconds
        )
