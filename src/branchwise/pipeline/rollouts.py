"""The solves that training runs: validation, and the episodes of online learning."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from branchwise.data.behavior_policies import BehaviorPolicy, SamplingPolicy
from branchwise.data.collector import create_episode_task
from branchwise.data.dataset import Dataset, list_episode_paths
from branchwise.data.episode import Episode
from branchwise.data.recorder import RecordingOptions
from branchwise.evaluation.runs import run_solver
from branchwise.evaluation.solver_config import SolverConfig, create_baseline
from branchwise.features.extra import FeatureFunction
from branchwise.instances.discovery import Instance
from branchwise.learners.modules import BranchingModule
from branchwise.policy.policy import Policy
from branchwise.scip.parameters import Parameters
from branchwise.scip.solve_options import SolveOptions
from branchwise.workers.pool import Failure, Pool, Task, compute_task_timeout

_OBJECTIVE_MARGIN = 0.1
_DEPTH_FIRST: Parameters = {"nodeselection/dfs/stdpriority": 1_000_000}


@dataclass
class SolveValidator:
    """Computes a network's mean log node count, or its negated ML4CO score."""

    instances: Sequence[Instance]
    options: SolveOptions
    settings: Parameters
    pool: Pool
    node_limit: int
    """Bounds the solving time of an untrained network."""

    def __call__(self, module: BranchingModule) -> float:
        config = SolverConfig("validation", Policy(self.settings, module.export_rule()))
        uses_dual_integral = self.options.protocol == "ml4co"
        limits: Parameters = {} if uses_dual_integral else {"limits/totalnodes": self.node_limit}
        options = replace(self.options, parameters=limits | self.options.parameters)
        calls = (partial(run_solver, instance, 0, config, options) for instance in self.instances)
        results = self.pool.map(map(Task, calls))
        if any(isinstance(result, Failure) or result.failure for result in results):
            return math.inf
        if uses_dual_integral:
            return -float(np.mean([result.dual_integral for result in results]))
        node_counts = [run.nodes if run.solved else 2 * self.node_limit for run in results]
        return float(np.log1p(node_counts).mean())


@dataclass
class Rollouts:
    """Records episodes on randomly sampled instances. Each call replaces the previous files."""

    instances: Sequence[Instance]
    options: SolveOptions
    features: str
    pool: Pool
    extra_features: FeatureFunction | None = None
    _objective_limits: dict[Instance, float | None] = field(default_factory=dict)

    def sample(
        self, directory: Path, module: BranchingModule, episode_count: int, search: str, seed: int
    ) -> Dataset:
        behavior = SamplingPolicy(module.export_rule())
        return self.record(behavior, episode_count, search, seed, directory)

    def record(
        self, behaviour: BehaviorPolicy, episode_count: int, search: str, seed: int, directory: Path
    ) -> Dataset:
        directory.mkdir(exist_ok=True)
        for path in list_episode_paths(directory):
            path.unlink()
        indices = np.random.default_rng(seed).integers(len(self.instances), size=episode_count)
        sampled = [self.instances[index] for index in indices]
        settings = _DEPTH_FIRST if search == "depth-first" else {}
        recording = RecordingOptions(
            behaviour,
            (self.features,),
            self.options,
            Policy(settings),
            extra_features=self.extra_features,
        )
        if search == "objective-limit":
            self._compute_objective_limits(list(set(sampled) - set(self._objective_limits)))
        tasks = []
        for index, instance in enumerate(sampled):
            limited = replace(recording, objective_limit=self._objective_limits.get(instance))
            tasks.append(create_episode_task(limited, [instance], directory, index, seed))
        self.pool.map(tasks)
        return Dataset(map(Episode, list_episode_paths(directory)), {"consecutive": True})

    def _compute_objective_limits(self, instances: list[Instance]) -> None:
        config, timeout = create_baseline("default"), compute_task_timeout(self.options.time_limit)
        calls = (partial(run_solver, instance, 0, config, self.options) for instance in instances)
        runs = self.pool.map(Task(call, timeout=timeout) for call in calls)
        for instance, run in zip(instances, runs, strict=True):
            self._objective_limits[instance] = None
            if not isinstance(run, Failure) and run.objective is not None:
                margin = -_OBJECTIVE_MARGIN if run.maximise else _OBJECTIVE_MARGIN
                self._objective_limits[instance] = run.objective + margin
