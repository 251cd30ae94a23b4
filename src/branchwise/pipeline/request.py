"""The validated arguments of `learn`, and opening its workers, workspace and instances."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from branchwise.data.dataset import EPISODE_PATTERN
from branchwise.dependencies import require_extra
from branchwise.duration import format_duration
from branchwise.errors import require
from branchwise.instances.discovery import Instance, find_instances
from branchwise.integrations.conversion import open_instance_directory
from branchwise.pipeline.budget import READING_FRACTION, Budget
from branchwise.pipeline.context import LearnContext
from branchwise.pipeline.precompiling import compile_in_background
from branchwise.pipeline.provenance import get_trained_hashes
from branchwise.pipeline.split import SplitSpec
from branchwise.policy.policy import Policy
from branchwise.progress import Progress
from branchwise.scip import library
from branchwise.scip.solve_options import Settings, SolveOptions
from branchwise.storage.filesystem import check_outputs
from branchwise.storage.journal import Journal
from branchwise.storage.workspace import open_workspace
from branchwise.workers.pool import Pool, open_pool

_MIN_BUDGET_SECONDS = 10.0
_WORK_PATTERN = (
    r"(split|race|verdict)\.jsonl|spent|best\.policy|\d+\.(sample|decisions)|[^/]+ \d+\.candidate"
    rf"|(probes|vhb)(/{EPISODE_PATTERN})?"
)


@dataclass(frozen=True, kw_only=True)
class LearnRequest:
    models: Any
    test: Any
    count: int
    holdout: str
    starts: str
    path: Path
    report_path: Path
    overwrite: bool
    budget: float
    settings: Settings
    options: SolveOptions
    earlier: Policy | None
    excluded_parts: list[str]
    seed: int
    start_time: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        require(
            self.budget >= _MIN_BUDGET_SECONDS,
            f"the budget must be at least {_MIN_BUDGET_SECONDS:.0f}s",
        )
        require(self.seed >= 0, f"the seed must not be negative, not {self.seed}")
        library.require_supported()

    @contextmanager
    def open_context(
        self, jobs: int | None, cluster: Any, has_progress: bool
    ) -> Iterator[LearnContext]:
        """Check the inputs and outputs, lock the workspace, and read and split the instances."""
        with ExitStack() as stack:
            enter = stack.enter_context
            files = self._find_instances(self.models, stack)
            tests = [] if self.test is None else self._find_instances(self.test, stack)
            spec = SplitSpec(
                files, tests, self.holdout, self.seed, get_trained_hashes(self.earlier)
            )
            require_extra("learn")
            input_paths = [self.settings, *(instance.path for instance in files + tests)]
            check_outputs([self.path, self.report_path], self.overwrite, input_paths)

            progress = enter(Progress(has_progress))
            pool, verdict_pool = self._open_pools(jobs, cluster, files[0].path, stack)
            if message := verdict_pool.describe_reduction(jobs, self.options.threads):
                progress.log_message(message)
            inputs = spec.get_workspace_inputs() | self._get_workspace_inputs(pool.size)
            inputs["threads"] = verdict_pool.thread_count
            directory = Path(f"{self.path}.work").resolve()
            enter(open_workspace(directory, inputs, _WORK_PATTERN, self.overwrite))
            pool.require_shared(directory)
            budget = Budget(self.budget, self.start_time, directory / "spent")
            if (journal := Journal(directory / "split.jsonl")).entries:
                elapsed = format_duration(budget.elapsed_seconds)
                progress.log_message(f"resuming after {elapsed} of earlier work")
            is_compiled = enter(compile_in_background(self.budget))
            split = spec.read(READING_FRACTION * self.budget, journal, pool, progress)
            yield LearnContext(
                split, replace(self.options, threads=1), pool, verdict_pool, progress, budget,
                directory, self.seed, self.earlier, self.excluded_parts, is_compiled,
            )  # fmt: skip

    def _open_pools(
        self, jobs: int | None, cluster: Any, shared_path: Path, stack: ExitStack
    ) -> tuple[Pool, Pool]:
        """Return the pools of the race and of the verdict, which take turns on the same cores."""
        pool = stack.enter_context(open_pool(jobs, cluster, [shared_path], self.options.threads))
        if pool.thread_count == 1:
            return pool, pool
        race_size = jobs and pool.size * pool.thread_count
        return stack.enter_context(open_pool(race_size, cluster)), pool

    def _find_instances(self, source: Any, stack: ExitStack) -> list[Instance]:
        directory = stack.enter_context(open_instance_directory(source, self.count, self.path))
        return find_instances(directory, self.starts)

    def _get_workspace_inputs(self, worker_count: int) -> dict:
        return {
            "budget": self.budget,
            "without": self.excluded_parts,
            "starts": self.starts,
            "workers": worker_count,
            "settings": self.options.parameters,
            "earlier policy": self.earlier and self.earlier.compute_cache_key(),
        }
