"""Racing configurations on real solves."""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from branchwise.evaluation.solver_config import SolverConfig
from branchwise.evaluation.trials import run_capped_trial
from branchwise.instances.discovery import Instance
from branchwise.progress import Progress
from branchwise.scip.solve_options import SolveOptions
from branchwise.tuning.disqualification import Referee
from branchwise.tuning.elimination import select_remaining
from branchwise.tuning.history import RaceHistory, TrialRecord
from branchwise.tuning.objective import compute_log_costs
from branchwise.tuning.scheduler import InstanceScheduler
from branchwise.tuning.search_space import Configuration, SearchSpace
from branchwise.tuning.surrogate import SurrogateModel
from branchwise.workers.pool import Failure, Pool, Task, compute_task_timeout

_SAMPLE_COUNT = 3
# A step is a number of changed choices.
_MIN_STEP, _MAX_STEP, _TRIALS_PER_STEP = 2, 10, 8
# In shorter trials, reading the instance outweighs waiting for a core.
_MIN_SAMPLE_SECONDS = 1.0
# More trials no longer change the result, so trivial families end early.
_MAX_TRIAL_COUNT = 1500


@dataclass
class Race:
    instances: list[Instance]
    options: SolveOptions
    pool: Pool
    history: RaceHistory
    progress: Progress
    max_limit: float
    """The longest that one run may take."""
    seed: int
    get_space: Callable[[], SearchSpace]
    """The space grows as kernels are compiled and networks are trained."""

    def __post_init__(self) -> None:
        history = self.history
        self._rng = np.random.default_rng([self.seed, len(history.get_trials())])
        self.scheduler = InstanceScheduler(
            self.instances, history, self.max_limit, self.options.time_limit
        )
        self.referee = Referee(history, self.options, self.pool, self.progress)
        self._cpu_fractions: list[float] = []

    def fit_surrogate(self) -> SurrogateModel:
        trials = (
            [
                (configuration, cost)
                for configuration, cost in zip(trial.configurations, trial.costs, strict=True)
                if not self.referee.is_disqualified(configuration, trial.runs[0].model)
            ]
            for trial in self.history.get_trials()[-_MAX_TRIAL_COUNT:]
        )
        return SurrogateModel(
            self.get_space(), list(filter(None, trials)), self.referee.get_excluded_choices()
        )

    def compute_time_fractions(self) -> dict[str, float]:
        """Return the mean fraction of the time that each plug-in took, where it took any."""
        fractions = defaultdict(list)
        for run in self.history.get_runs()[:_MAX_TRIAL_COUNT]:
            for name, fraction in run.time_fractions.items():
                fractions[name].append(fraction)
        return {name: sum(values) / (len(values) + 1) for name, values in fractions.items()}

    def estimate_cpu_fraction(self) -> float:
        """Return the CPU seconds that a trial gets in a second, which a busy machine lowers."""
        return min(1.0, statistics.median(self._cpu_fractions or [1.0]))

    def find_incumbent(self, surrogate: SurrogateModel) -> Configuration:
        """Return the best configuration that has been measured."""
        return next(
            (c for c in surrogate.rank_measured() if not self.referee.is_disqualified(c)), {}
        )

    def search(self, seconds: float, should_stop: Callable[[], bool] = lambda: False) -> None:
        """Race the best configuration so far against variations that might be better."""

        def generate_batches() -> Iterator[list[Configuration]]:
            for index in range(_MAX_TRIAL_COUNT):
                if should_stop():
                    return
                # Refitting for every trial would delay many workers, and soon changes little.
                if index % (1 + index // 50) == 0:
                    surrogate = self.fit_surrogate()
                    incumbent = self.find_incumbent(surrogate)
                # More evidence allows longer steps.
                step = _MIN_STEP + len(self.history.get_trials()) // _TRIALS_PER_STEP
                counts = self._rng.integers(
                    _MIN_STEP, min(step + 2, _MAX_STEP), _SAMPLE_COUNT, endpoint=True
                )
                samples = (surrogate.propose(incumbent, count, self._rng) for count in counts)
                yield [incumbent, surrogate.propose(incumbent, step), *samples]

        self.run_trials("search", generate_batches(), seconds)

    def eliminate(
        self,
        stage: str,
        candidates: Sequence[Configuration],
        seconds: float,
        max_trial_count: int = _MAX_TRIAL_COUNT,
    ) -> list[Configuration]:
        """Race `candidates`, given in order of expected merit. Return the best one first."""

        def get_remaining() -> list[Configuration]:
            eligible = [c for c in candidates if not self.referee.is_disqualified(c)]
            return select_remaining(
                eligible, self.history.get_trials(stage), self.options.time_limit
            )

        def generate_batches() -> Iterator[list[Configuration]]:
            for index in range(max_trial_count - len(self.history.get_trials(stage))):
                if len(remaining := get_remaining()) == 1:
                    return
                # If time runs out within a trial, its other half gets a turn in the next one.
                yield remaining[:1] + remaining[:0:-1] if index % 2 else remaining

        self.run_trials(stage, generate_batches(), seconds)
        return get_remaining()

    def run_trials(
        self, stage: str, batches: Iterable[list[Configuration]], seconds: float
    ) -> None:
        """Run each batch of configurations on the next instance, for as long as `seconds` last."""
        deadline = time.monotonic() + seconds

        def generate_tasks() -> Iterator[Task]:
            for batch in batches:
                if (remaining := deadline - time.monotonic()) <= 0:
                    return
                (instance, seed), limit = self.scheduler.get_next(), self.scheduler.get_time_limit()
                batch = [c for c in remove_duplicates(batch) if not self.referee.is_disqualified(c)]
                create_solver = self._bind_solver_factory(instance)
                solvers = list(map(create_solver, batch))
                call = partial(
                    run_capped_trial, instance, seed, solvers, self.options, limit, remaining
                )
                timeout = min(
                    compute_task_timeout(len(batch) * limit), remaining + limit + 5 + seconds / 10
                )
                yield Task(call, (instance, seed, batch, create_solver, time.monotonic()), timeout)

        for task, runs in self.pool.stream(generate_tasks()):
            instance, seed, batch, create_solver, start_time = task.tag
            if isinstance(runs, Failure):
                self.progress.log_message(f"a trial on {instance.name} failed: {runs.reason}")
                if not runs.is_bad_input:
                    self.referee.isolate_crash(
                        instance, seed, batch, create_solver, self.max_limit, deadline
                    )
            elif runs:
                if (cpu_seconds := sum(run.seconds for run in runs)) >= _MIN_SAMPLE_SECONDS and all(
                    run.solved for run in runs
                ):
                    self._cpu_fractions.append(cpu_seconds / (time.monotonic() - start_time))
                self.history.append(
                    TrialRecord(stage, batch[: len(runs)], compute_log_costs(runs), runs)
                )
                self.referee.check_answers(instance, create_solver)

    def _bind_solver_factory(self, instance: Instance) -> Callable[[Configuration], SolverConfig]:
        space = self.get_space()
        return lambda c: SolverConfig("candidate", space.create_policy(c, instance.name))


def remove_duplicates(configurations: Iterable[Configuration]) -> list[Configuration]:
    return list({frozenset(c.items()): c for c in configurations}.values())
