"""Taking configurations that crash or give a wrong answer out of the race."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from branchwise.evaluation.consistency import find_wrong_runs
from branchwise.evaluation.runs import Run, run_solver
from branchwise.evaluation.solver_config import SolverConfig
from branchwise.instances.discovery import Instance
from branchwise.progress import Progress
from branchwise.scip.solve_options import SolveOptions
from branchwise.tuning.history import Disqualification, RaceHistory
from branchwise.tuning.search_space import Configuration, describe_configuration
from branchwise.workers.pool import Failure, Pool, Task

CreateSolver = Callable[[Configuration], SolverConfig]


@dataclass
class Referee:
    history: RaceHistory
    options: SolveOptions
    pool: Pool
    progress: Progress

    def get_excluded_choices(self) -> set[tuple[str, str]]:
        return {item for r in self.history.get_all(Disqualification) for item in r.excluded.items()}

    def get_messages(self) -> list[str]:
        return [record.message for record in self.history.get_all(Disqualification)]

    def is_disqualified(
        self, configuration: Configuration, instance_name: str | None = None
    ) -> bool:
        """Default SCIP is disqualified only on an instance that it failed on."""
        return any(
            record.excluded.items() & configuration.items()
            or (record.configuration, record.instance_name) == (configuration, instance_name)
            for record in self.history.get_all(Disqualification)
        )

    def check_answers(self, instance: Instance, create_solver: CreateSolver) -> None:
        """Disqualify what failed on `instance`, or what a verified solution contradicts."""
        results = self._get_results(instance)
        configurations, runs = {id(r): c for c, r in results}, [run for _, run in results]
        wrong = find_wrong_runs(
            instance,
            runs,
            lambda run: create_solver(configurations[id(run)]),
            self.options,
            self.pool,
        )
        reasons = {id(run): run.failure for run in runs if run.failure}
        reasons |= {id(run): f"wrong answer: {evidence}" for run, evidence in wrong}
        correct = [c for c, run in results if run.solved and id(run) not in reasons]
        for key, reason in reasons.items():
            self._disqualify(configurations[key], instance.name, reason, correct)

    def isolate_crash(
        self,
        instance: Instance,
        seed: int,
        configurations: list[Configuration],
        create_solver: CreateSolver,
        time_limit: float,
        deadline: float,
    ) -> None:
        """Run default SCIP and then each configuration alone, until one crashes or `deadline`."""
        correct = [c for c, run in self._get_results(instance) if run.solved]
        for configuration in {}, *filter(None, configurations):
            if (limit := min(time_limit, deadline - time.monotonic())) <= 0:
                return
            call = partial(
                run_solver, instance, seed, create_solver(configuration), self.options, limit
            )
            (result,) = self.pool.map([Task(call, timeout=2 * limit + 30)])
            if isinstance(result, Failure):
                self._disqualify(configuration, instance.name, result.reason, correct)
                return
            correct.append(configuration)

    def _get_results(self, instance: Instance) -> list[tuple[Configuration, Run]]:
        return [
            (configuration, run)
            for trial in self.history.get_trials()
            if trial.runs[0].model == instance.name
            for configuration, run in zip(trial.configurations, trial.runs, strict=True)
            if not self.is_disqualified(configuration, instance.name)
        ]

    def _disqualify(
        self,
        configuration: Configuration,
        instance_name: str,
        reason: str,
        correct: Iterable[Configuration],
    ) -> None:
        """Exclude the choices by which `configuration` differs from the nearest `correct` one.

        The race seldom draws a configuration twice, so excluding only it would leave its cause in.
        """
        if self.is_disqualified(configuration, instance_name):
            return
        differences = (dict(configuration.items() - other.items()) for other in correct)
        excluded = min(filter(None, differences), key=len, default=configuration)
        message = f"default SCIP failed on {instance_name}: {reason}"
        if configuration:
            message = (
                f"disqualified a configuration that failed on {instance_name}: {reason}. It had "
                f"{describe_configuration(configuration)}; no policy will have any of "
                f"{describe_configuration(excluded)}"
            )
        self.history.append(Disqualification(configuration, excluded, instance_name, message))
        self.progress.log_message(message)
