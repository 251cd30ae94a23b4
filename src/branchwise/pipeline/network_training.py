"""Collecting decisions and training candidate networks inside `learn`."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from branchwise.data.collector import create_episode_task
from branchwise.data.dataset import get_episode_path
from branchwise.instances.discovery import Instance
from branchwise.networks.weights import Network
from branchwise.pipeline.recipes import PAPER_CONFIGS, QUICK_CONFIGS, load_episodes, train_candidate
from branchwise.policy.policy import Policy, load
from branchwise.progress import Progress
from branchwise.scip.solve_options import SolveOptions
from branchwise.workers.pool import Failure, Pool, Task

_MIN_DECISION_COUNT = 60
_MAX_NO_BRANCHING_COUNT = 30
_DECISIONS_PER_SOLVE = {"probes": 100, "vhb": 1000}
_DECISIONS_PER_STAGE = 100_000
_COMPILATION_SECONDS = 30


@dataclass
class NetworkCandidates:
    """The networks trained so far, by name. They and their data are stored in `directory`."""

    directory: Path
    options: SolveOptions
    pool: Pool
    progress: Progress
    seed: int

    def __post_init__(self) -> None:
        self.policies = {
            path.stem: load(path) for path in sorted(self.directory.glob("*.candidate"))
        }

    def get_networks(self) -> dict[str, Network]:
        return {name: policy.network for name, policy in self.policies.items() if policy.network}

    def get_curves(self) -> dict[str, list[dict]]:
        return {
            f"{name} ({stage})" if len(curves) > 1 else name: curve
            for name, policy in self.policies.items()
            for curves in [policy.provenance.get("curves", {})]
            for stage, curve in curves.items()
        }

    def collect(
        self,
        dataset: str,
        instances: Sequence[Instance],
        policy: Policy,
        has_graph: bool,
        seconds: float,
        run_limit: float,
    ) -> int:
        """Record decisions under `policy` for `seconds`. Return the size of the data set."""
        from branchwise.data.behavior_policies import BEHAVIOR_POLICIES, StrongBranchingLabeler
        from branchwise.data.recorder import RecordingOptions

        directory, deadline = self.directory / dataset, time.monotonic() + seconds
        directory.mkdir(exist_ok=True)
        behavior = (
            BEHAVIOR_POLICIES["vhb"] if dataset == "vhb" else StrongBranchingLabeler(policy.network)
        )
        features = ("local", "graph") if has_graph else ("local",)
        recording = RecordingOptions(
            behavior, features, self.options, policy, _DECISIONS_PER_SOLVE[dataset]
        )
        decision_count = solve_count = 0

        def generate_tasks() -> Iterator[Task]:
            for index in itertools.count():
                remaining = deadline - time.monotonic()
                has_no_branching = solve_count >= _MAX_NO_BRANCHING_COUNT + 3 * decision_count
                if remaining <= 0 or decision_count >= _DECISIONS_PER_STAGE or has_no_branching:
                    return
                if not get_episode_path(directory, index).exists():
                    limited = replace(recording, max_seconds=min(remaining, 2 * run_limit))
                    task = create_episode_task(limited, instances, directory, index, self.seed)
                    yield replace(task, timeout=remaining + _COMPILATION_SECONDS)

        for task, result in self.pool.stream(generate_tasks()):
            solve_count += 1
            if isinstance(result, Failure):
                self.progress.log_message(f"skipped a solve of {task.tag[1].name}: {result.reason}")
            else:
                decision_count += result["decisions"]
        return len(load_episodes(directory))

    def train(self, with_papers: bool, seconds: float) -> None:
        """Train one candidate for each configuration that has data, all within `seconds`."""
        configs = {
            name: config
            for name, config in (PAPER_CONFIGS if with_papers else QUICK_CONFIGS).items()
            if len(load_episodes(self.directory / config.data)) >= _MIN_DECISION_COUNT
        }
        self.run_trainings(
            {k: partial(train_candidate, c, self.directory / c.data) for k, c in configs.items()},
            seconds,
        )

    def run_trainings(self, trainings: Mapping[str, Callable], seconds: float) -> None:
        """Each function takes an output path, a time limit and a seed."""
        task_seconds = seconds / max(1, math.ceil(len(trainings) / self.pool.size))
        tasks = []
        for name, train in trainings.items():
            version = 1 + sum(other.rpartition(" ")[0] == name for other in self.policies)
            path = self.directory / f"{name} {version}.candidate"
            call = partial(train, path, task_seconds, self.seed)
            tasks.append(Task(call, path, 1.5 * task_seconds + _COMPILATION_SECONDS))
        for task, result in self.pool.stream(tasks):
            if isinstance(result, Failure):
                self.progress.log_message(f"skipped training {task.tag.stem}: {result.reason}")
            else:
                self.policies[task.tag.stem] = load(task.tag)
