"""Solving the holdout instances as a user would, for the verdict and each part's credit."""

import math
from dataclasses import dataclass, replace

from branchwise.evaluation.results import Evaluation
from branchwise.evaluation.runner import Trial, compare_solvers, run_trials
from branchwise.evaluation.solver_config import DEFAULT, SolverConfig, create_baseline
from branchwise.evaluation.verdict import MIN_INSTANCE_COUNT, POLICY, Credit, compute_credit
from branchwise.instances.discovery import Instance
from branchwise.pipeline.budget import CREDIT_FRACTION, clip_verdict_seconds, compute_verdict_cap
from branchwise.pipeline.context import EARLIER, LearnContext
from branchwise.policy.policy import Policy
from branchwise.storage.journal import Journal
from branchwise.tuning.history import TimeCap
from branchwise.tuning.search_space import Configuration

# Races count their seeds from 0, so the verdict on a single instance never reuses one.
_SINGLE_INSTANCE_SEEDS = range(1_000_000, 1_000_050)
_SEEDS = range(10)
_MAX_REQUIRED_TRIAL_COUNT, _MAX_CREDIT_TRIAL_COUNT = 10, 20


@dataclass
class HoldoutEvaluation:
    context: LearnContext
    instances: list[Instance]
    policy: Policy

    def __post_init__(self) -> None:
        self._journal = Journal(self.context.directory / "verdict.jsonl")
        self._options = replace(
            self.context.options, threads=self.context.verdict_pool.thread_count
        )
        self._trial_count = max(
            MIN_INSTANCE_COUNT, min(len(self.instances), _MAX_REQUIRED_TRIAL_COUNT)
        )
        self._solver = SolverConfig(POLICY, self.policy, force=False)
        self._seeds = _SINGLE_INSTANCE_SEEDS if self.instances == self.context.instances else _SEEDS

    def compare(self) -> Evaluation:
        context, total = self.context, self.context.budget.total
        context.activity = f"solving {len(self.instances)} holdout models for the verdict"
        earlier = [SolverConfig(EARLIER, context.earlier, force=False)] if context.earlier else []
        seconds = clip_verdict_seconds(
            total, context.budget.remaining_seconds - CREDIT_FRACTION * total
        )
        return compare_solvers(
            self.instances,
            self._seeds,
            [create_baseline(DEFAULT), *earlier, self._solver],
            self._options,
            context.verdict_pool,
            journal=self._journal,
            limit=self._get_time_cap(seconds),
            seconds=seconds,
            min_trial_count=self._trial_count,
            recheck=True,
        )

    def measure_credits(self, evaluation: Evaluation) -> dict[str, Credit]:
        """Repeat the policy's runs without one part at a time, for as long as the budget lasts."""
        context, names = self.context, [name for name in self.policy.parts if name != "fallback"]
        context.activity = "measuring what each part is worth"
        if len(names) == 1:
            return {names[0]: compute_credit(evaluation, DEFAULT)}
        solvers = [
            SolverConfig(f"without {name}", self.policy.without(name), force=False)
            for name in names
        ]
        instances = {instance.name: instance for instance in self.instances}
        pairs = zip(evaluation.get_runs(POLICY), evaluation.get_runs(DEFAULT), strict=True)
        # Few runs may fit. An unfinished one shows little, and so does an easy instance.
        ordered = sorted(
            pairs, key=lambda pair: (pair[0].seed, not pair[0].solved, -pair[1].seconds)
        )
        trials = [
            Trial(instances[run.model], run.seed, [self._solver, solver])
            for run, _ in ordered[:_MAX_CREDIT_TRIAL_COUNT]
            for solver in solvers
        ]
        runs, _ = run_trials(
            trials,
            self._options,
            context.verdict_pool,
            journal=self._journal,
            limit=self._get_time_cap(0),
            seconds=context.budget.remaining_seconds,
            min_trial_count=len(names),
            recheck=True,
        )
        result = Evaluation([POLICY, *(solver.name for solver in solvers)], runs)
        return {name: compute_credit(result, f"without {name}") for name in names}

    def _get_time_cap(self, seconds: float) -> float:
        """Return the time limit of each run. A resumed verdict keeps its first one."""
        context, race = self.context, self.context.race
        if record := context.history.get_last(TimeCap):
            return record.seconds
        configurations = [
            {},
            *context.get_earlier_configurations(),
            context.get_best_configuration(),
        ]
        cpu_fraction = race.estimate_cpu_fraction()
        estimates = [self._estimate_max_seconds(c) / cpu_fraction for c in configurations]
        cap = compute_verdict_cap(
            context.budget.total,
            seconds,
            math.ceil(self._trial_count / context.verdict_pool.size),
            estimates,
        )
        if self._options.threads == 1:  # the cap is then in CPU seconds
            cap *= cpu_fraction
        context.history.append(TimeCap(min(cap, 2 * race.max_limit)))
        return self._get_time_cap(seconds)

    def _estimate_max_seconds(self, configuration: Configuration) -> float:
        """Return twice its slowest time. Only a trial's first run is never capped for losing."""
        times = [
            run.seconds if run.solved else math.inf
            for trial in self.context.history.get_trials()
            for index, run in enumerate(trial.runs)
            if trial.configurations[index] == configuration and (index == 0 or run.solved)
        ]
        return 2 * max(times, default=math.inf)
