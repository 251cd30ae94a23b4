"""Training of an experiment's networks, and measurement of their accuracy."""

import math
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from branchwise.data.accuracy import STRONG_BRANCHING, compute_accuracy
from branchwise.data.dataset import open_data
from branchwise.errors import BranchwiseError
from branchwise.experiments.artifacts import ArtifactStore
from branchwise.experiments.selection import Selection
from branchwise.experiments.spec import Method
from branchwise.pipeline.training import train
from branchwise.policy.policy import Policy, load
from branchwise.workers.local import LocalWorkers
from branchwise.workers.pool import Failure, Pool, Task, open_pool

_VALIDATION_INSTANCE_COUNT = 20


class _Training(NamedTuple):
    source: Path
    output: Path
    options: dict
    runs_solves: bool

    def create_task(self, progress: bool = False, **pool_options: Any) -> Task:
        options = self.options | pool_options | {"progress": progress}
        return Task(partial(_write_policy, self.source, self.output, options), self.output)


class _TrainingWorkers(LocalWorkers):
    """Their trainings idle while nested workers solve, and detect hung solves themselves."""

    def is_hung(self, future: Future) -> bool:
        return False


def train_networks(store: ArtifactStore, selection: Selection, device: str) -> None:
    """Train the missing networks, and keep the best validated choice of each."""
    networks = [(method, seed) for method in selection.learned_methods for seed in selection.seeds]
    missing = [(m, s) for m, s in networks if not store.get_policy_path(m.name, s).exists()]
    for name in dict.fromkeys(method.data for method, _ in missing if method.data):
        store.load_data(name)
    with open_pool(store.pool_options["jobs"]) as pool:
        for needs_ranker in False, True:
            phase = [(m, seed) for m, seed in missing if bool(m.ranker) == needs_ranker]
            tasks = [task for pair in phase for task in _create_tasks(store, *pair, device)]
            _run_trainings(store, tasks, pool)
            for method, seed in phase:
                _select_choice(store, method, seed)
        _measure_accuracy(store, networks, pool)


def _run_trainings(store: ArtifactStore, tasks: list[_Training], pool: Pool) -> None:
    """Trainings that run solves share the cores, unless those solves are timed or on a cluster."""
    solving = [task for task in tasks if task.runs_solves]
    is_exclusive = store.pool_options["cluster"] or store.experiment.protocol == "ml4co"
    if is_exclusive or pool.size == 1:
        _stream_trainings(store, [t.create_task() for t in tasks if not t.runs_solves], pool)
        for task in solving:
            store.log_message(f"training {task.output.name}")
            task.create_task(progress=store.progress.show, **store.pool_options).call()
        return
    jobs = math.ceil(pool.size / (len(solving) or 1))
    with closing(_TrainingWorkers(pool.size)) as workers:
        _stream_trainings(store, [task.create_task(jobs=jobs) for task in tasks], Pool(workers))


def _stream_trainings(store: ArtifactStore, tasks: list[Task], pool: Pool) -> None:
    for task, result in pool.stream(tasks):
        _raise_on_failure(task.tag, result)
        store.log_message(f"trained {task.tag.name}")


def _create_tasks(store: ArtifactStore, method: Method, seed: int, device: str) -> list[_Training]:
    """Return a training for each choice that has no policy yet."""
    experiment = store.experiment
    options: dict = {"network": "graph"} | method.options
    options |= {"method": method.learner, "seed": seed, "device": device}
    if method.data:
        source = store.get_data_path(method.data)
    else:
        instance_count = next(iter(experiment.collections.values())).models
        source = store.generate_instances("online", instance_count)
        options["protocol"] = experiment.protocol
    if options.get("validate", True):
        options["validate"] = store.generate_instances("validation", _VALIDATION_INSTANCE_COUNT)
    if method.ranker:
        options["ranker"] = str(store.get_policy_path(method.ranker, seed))
    return [
        _Training(source, path, options | choice, method.runs_solves)
        for path, choice in zip(_get_choice_paths(store, method, seed), method.choices, strict=True)
        if not path.exists()
    ]


def _write_policy(source: Path, output: Path, options: dict) -> None:
    """Discard the result of `train`, whose module a worker could not return."""
    train(source, output, **options)


def _get_choice_paths(store: ArtifactStore, method: Method, seed: int) -> list[Path]:
    output = store.get_policy_path(method.name, seed)
    return [output.with_suffix(f".choice{index}") for index in range(len(method.choices))]


def _select_choice(store: ArtifactStore, method: Method, seed: int) -> None:
    paths = _get_choice_paths(store, method, seed)
    costs = [_get_best_validation(load(path)) for path in paths]
    if len(paths) > 1:
        pairs = zip(method.choices, costs, strict=True)
        entries = ", ".join(f"{choice}: {cost:.3f}" for choice, cost in pairs)
        store.log_message(f"validation costs of {method.name}, seed {seed}: {entries}")
    paths[costs.index(min(costs))].replace(store.get_policy_path(method.name, seed))
    for path in paths:
        path.unlink(missing_ok=True)


def _get_best_validation(policy: Policy) -> float:
    curves = policy.provenance["curves"].values()
    values = (point.get("validation", math.inf) for curve in curves for point in curve)
    return min(values, default=math.inf)


def _measure_accuracy(store: ArtifactStore, networks: list[tuple[Method, int]], pool: Pool) -> None:
    measured = {entry.get("network") for entry in store.metadata.entries}
    groups: dict[tuple[str, int], dict[str, Policy]] = {}
    for method, seed in networks:
        if method.exam and (path := store.get_policy_path(method.name, seed)).stem not in measured:
            store.load_data(method.exam)
            groups.setdefault((method.exam, seed), {})[path.stem] = store.load_policy(method, seed)
    tasks = [
        Task(partial(_compute_accuracies, policies, store.get_data_path(name)), name)
        for (name, _), policies in groups.items()
    ]
    for task, result in pool.stream(tasks):
        _raise_on_failure(store.get_data_path(task.tag), result)
        for name, accuracy in result.items():
            store.metadata.append({"network": name, "accuracy": accuracy})


def _compute_accuracies(policies: dict[str, Policy], test_data: Path) -> dict[str, list | None]:
    data = open_data(test_data)
    accuracies = {k: compute_accuracy(p.network, data) for k, p in policies.items() if p.network}
    return {
        name: accuracy.get_fractions() if accuracy.target == STRONG_BRANCHING else None
        for name, accuracy in accuracies.items()
    }


def _raise_on_failure(path: Path, result: object) -> None:
    if isinstance(result, Failure):
        raise BranchwiseError(f"{path}: {result.reason}; rerun, perhaps with fewer --jobs")
