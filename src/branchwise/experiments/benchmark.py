"""Benchmarking of an experiment's methods on its test instances."""

from collections.abc import Sequence
from functools import partial

from branchwise.evaluation.results import Evaluation
from branchwise.evaluation.runner import Trial, run_trials
from branchwise.evaluation.solver_config import SolverConfig, create_baseline
from branchwise.experiments.artifacts import ArtifactStore
from branchwise.experiments.selection import Selection
from branchwise.experiments.spec import Method
from branchwise.instances.discovery import find_instances
from branchwise.progress import Progress
from branchwise.scip.solve_options import SolveOptions
from branchwise.workers.pool import open_pool


def benchmark_methods(store: ArtifactStore, selection: Selection) -> dict[str, Evaluation]:
    """Return an evaluation per size. Each network runs with the seed it was trained with."""
    trials = {size: _create_trials(store, selection, size) for size in selection.sizes}
    # Longest first, which balances the workers' load.
    ordered = [trial for size in reversed(trials) for trial in trials[size]]
    experiment = store.experiment
    options = SolveOptions.create(time_limit=experiment.time_limit, protocol=experiment.protocol)

    on_trial = partial(_report_progress, store.progress, experiment.family, trials)
    with open_pool(**store.pool_options, shared=[store.path]) as pool:
        runs, skipped = run_trials(ordered, options, pool, journal=store.trials, on_trial=on_trial)
    for reason in skipped:
        store.log_message(f"skipped {reason}")
    evaluations = {}
    for size, size_trials in trials.items():
        instance_names = {trial.instance.name for trial in size_trials}
        if size_runs := [run for run in runs if run.model in instance_names]:
            size_skipped = [text for text in skipped if text.partition(":")[0] in instance_names]
            run_names = {run.contender for run in size_runs}
            names = [method.name for method in selection.methods if method.name in run_names]
            evaluations[size] = Evaluation(names, size_runs, size_skipped)
    return evaluations


def _report_progress(
    progress: Progress, family: str, trials: dict[str, list[Trial]], finished: Sequence[Trial]
) -> None:
    """Report the largest unfinished size, since its time per trial does not predict the others'."""
    finished_ids = set(map(id, finished))
    for size, size_trials in reversed(trials.items()):
        count = sum(id(trial) in finished_ids for trial in size_trials)
        if count < len(size_trials):
            progress.update_count(count, len(size_trials), f"{size} {family} trials")
            return


def _create_trials(store: ArtifactStore, selection: Selection, size: str) -> list[Trial]:
    experiment = selection.experiment
    directory = store.generate_instances(f"test-{size}", experiment.test_models[size], size)
    instances = find_instances(directory)
    methods = [method for method in selection.methods if size in method.sizes]
    trials = []
    for seed in selection.seeds:
        configs = {method.name: _create_solver_config(store, method, seed) for method in methods}
        for index, instance in enumerate(instances):
            if experiment.every_seed or index % experiment.seeds == seed:
                applicable = (m for m in methods if m.test_models is None or index < m.test_models)
                trials.append(Trial(instance, seed, [configs[m.name] for m in applicable]))
    return trials


def _create_solver_config(store: ArtifactStore, method: Method, seed: int) -> SolverConfig:
    if method.learner is None:
        config = create_baseline(method.name)
    else:
        config = SolverConfig(method.name, store.load_policy(method, seed))
    config.load_rule(seed)  # compiles the kernels, once for all workers
    return config
