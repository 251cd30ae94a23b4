"""Recording decisions from many solves, in parallel and resumably."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from branchwise.data.dataset import (
    EPISODE_PATTERN,
    Dataset,
    get_episode_path,
    list_episode_paths,
    open_data,
)
from branchwise.data.decision import FEATURE_SETS
from branchwise.data.episode import Episode
from branchwise.errors import require
from branchwise.features.extra import FeatureFunction, get_feature_function
from branchwise.instances import discovery
from branchwise.instances.discovery import Instance
from branchwise.integrations.conversion import accept_in_memory_models
from branchwise.networks.custom import create_custom_network
from branchwise.policy.policy import Policy, load, resolve_policy_path
from branchwise.progress import Progress
from branchwise.scip import library
from branchwise.scip.solve_options import Gap, Settings, SolveOptions
from branchwise.storage.code_hash import hash_callable
from branchwise.storage.container import FORMAT_VERSIONS
from branchwise.storage.filesystem import PathLike, compute_digest
from branchwise.storage.text import read_text
from branchwise.storage.workspace import MANIFEST_NAME, open_workspace, read_manifest
from branchwise.user_code import get_code_name, is_reference, is_torch_module, resolve_reference
from branchwise.workers.pool import Failure, Pool, Task, compute_task_timeout, open_pool

# Consecutive solves without a branching after which collection fails.
_MAX_UNBRANCHED = 20
_EMPTY_EPISODE = {"decisions": 0, "branchings": 0}
_MAX_DECISIONS_PER_SOLVE = 5000


@accept_in_memory_models
def collect(
    models: Any,
    output: PathLike,
    *,
    behaviour: Any = "vhb",
    samples: int = 10_000,
    features: Sequence[str] = FEATURE_SETS,
    extra_features: Any = None,
    protocol: str | None = None,
    gap: Gap = None,
    time_limit: float | str | None = None,
    settings: Settings = None,
    seed: int = 0,
    jobs: int | None = None,
    cluster: Any = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Dataset:
    """Record at least `samples` decisions in the directory `output`, resuming earlier work.

    `behaviour` is `"vhb"`, `"fsb"`, `"expert"`, a policy to follow and label by strong
    branching, or a function from a `BipartiteState` to scores. `extra_features` is a
    `FeatureFunction`, or a module that has one, whose results are stored with the graph. The result
    does not depend on the number of workers.
    """
    library.require_supported()
    require(samples >= 1, f"samples must be at least 1, not {samples}")
    require(seed >= 0, f"the seed must not be negative, not {seed}")
    require(
        features and set(features) <= set(FEATURE_SETS),
        f"features must be among {', '.join(FEATURE_SETS)}",
    )
    extra_features = _resolve_extra_features(extra_features, features)
    if "@" not in str(behaviour):  # `load` resolves POLICY@FILE.py:NAME
        behaviour = resolve_reference(behaviour)
    directory, files = Path(output).resolve(), discovery.find_instances(models)
    options = SolveOptions.create(gap, time_limit, settings, protocol)
    from branchwise.data.recorder import RecordingOptions, load_graph_kernels

    load_graph_kernels()  # once for all workers
    name, behavior_policy, policy = _resolve_behavior(behaviour, protocol)
    max_decisions = min(samples, _MAX_DECISIONS_PER_SOLVE)
    recording = RecordingOptions(
        behavior_policy,
        tuple(sorted(set(features))),
        options,
        policy,
        max_decisions,
        extra_features=extra_features,
    )
    with Progress(progress) as reporter, open_pool(jobs, cluster, [files[0].path]) as pool:
        instances, _ = discovery.validate_instances(files, pool, reporter)
        description = {
            "format": FORMAT_VERSIONS["episode"],
            "behaviour": name,
            "consecutive": behavior_policy.consecutive,
            "features": recording.features,
            "protocol": protocol,
            "parameters": options.parameters,
            "settings": policy.settings,
            "seed": seed,
            "source": _compute_source_key(directory, instances),
        }
        if callable(behaviour):
            description["behaviour code"] = hash_callable(behaviour)
        if extra_features:
            description["extra_features"] = hash_callable(extra_features)
        # A function can depend on what no hash covers, such as a file of weights.
        resume = not (overwrite and (callable(behaviour) or extra_features))
        with open_workspace(
            directory, description, EPISODE_PATTERN, overwrite, keep=True, resume=resume
        ):
            pool.require_shared(directory)
            create_task = partial(create_episode_task, recording, instances, directory, seed=seed)
            _record_episodes(directory, create_task, instances, samples, pool, reporter)
    return open_data(directory)


def create_episode_task(
    recording: Any, instances: Sequence[Instance], directory: Path, episode_index: int, seed: int
) -> Task:
    """Return the task for one episode. Each pass over `instances` has a new order and new seeds."""
    from branchwise.data.recorder import record_episode

    pass_index, position = divmod(episode_index, len(instances))
    order = np.random.default_rng([seed, pass_index]).permutation(len(instances))
    instance, path = instances[order[position]], get_episode_path(directory, episode_index)
    solver_seed = int(np.random.default_rng([seed, pass_index, position]).integers(1, 2**30))
    call = partial(record_episode, recording, instance, solver_seed, path)
    timeout = compute_task_timeout(min(recording.options.time_limit, recording.max_seconds))
    return Task(call, (episode_index, instance), timeout)


def _compute_source_key(directory: Path, instances: list[Instance]) -> str:
    """Return the cache key, or the key of version 0.1 for a data set that stores that one."""
    starts = (
        (path := i.find_start()) and not i.start_warning and read_text(path) for i in instances
    )
    keys = (
        compute_digest([i.content_hash, start]) for i, start in zip(instances, starts, strict=True)
    )
    stored_key = (directory / MANIFEST_NAME).is_file() and read_manifest(directory).get("source")
    old_key = compute_digest(sorted(keys))
    return old_key if stored_key == old_key else discovery.compute_cache_key(instances)


def _resolve_extra_features(source: Any, features: Sequence[str]) -> FeatureFunction | None:
    if source is None:
        return None
    function = resolve_reference(source)
    function = get_feature_function(function) if is_torch_module(function) else function
    require(callable(function), f"extra_features={source!r} is no function, nor a module with one")
    require("graph" in features, f"extra_features needs 'graph' among {features=}")
    return function


def _resolve_behavior(behaviour: Any, protocol: str | None) -> tuple[str, Any, Policy]:
    from branchwise.data import behavior_policies

    if callable(behaviour):
        scorer = create_custom_network(behaviour).get_scorer()
        return get_code_name(behaviour), behavior_policies.GreedyPolicy(scorer), Policy()
    if behaviour in (built_in := behavior_policies.BEHAVIOR_POLICIES):
        if uses_engine := protocol == "paper":
            from branchwise.jit import load_kernels

            load_kernels("branchwise.data.fast_strong_branching")
        return behaviour, replace(built_in[behaviour], uses_engine=uses_engine), Policy()
    require(
        isinstance(behaviour, Policy)
        or is_reference(behaviour)
        or resolve_policy_path(behaviour).exists(),
        f"{behaviour}: is neither a policy file nor one of {', '.join(built_in)}",
    )
    policy = load(behaviour)
    if policy.network:
        Policy(network=policy.network).load_kernels()  # fails here if its module is missing
    labeler = behavior_policies.StrongBranchingLabeler(policy.network)
    return f"policy {policy.compute_cache_key()}", labeler, policy


def _record_episodes(
    directory: Path,
    create_task: Callable[[int], Task],
    instances: list[Instance],
    samples: int,
    pool: Pool,
    progress: Progress,
) -> None:
    """Record the shortest prefix of episodes 0, 1, 2... that holds `samples` decisions."""
    existing_paths, source = list_episode_paths(directory), instances[0].path.parent
    episodes = {int(p.stem.partition("-")[2]): Episode(p).description for p in existing_paths}
    failed: set[Instance] = set()
    prefix_length = decision_count = unbranched_count = 0

    def is_complete() -> bool:
        nonlocal prefix_length, decision_count, unbranched_count
        while decision_count < samples and (episode := episodes.get(prefix_length)):
            decision_count += episode["decisions"]
            unbranched_count = 0 if episode["branchings"] else unbranched_count + 1
            prefix_length += 1
        require(len(failed) < len(instances), f"{source}: no model could be solved")
        require(
            unbranched_count < max(_MAX_UNBRANCHED, 2 * len(instances) if decision_count else 0),
            f"{source}: SCIP did not branch in {unbranched_count} solves, so there is no "
            "branching to learn; `branchwise learn` may still find better settings",
        )
        return decision_count >= samples

    def generate_tasks() -> Iterator[Task | None]:
        for index in itertools.count():
            while not is_complete() and prefix_length < index:
                if sum(episode["decisions"] for episode in episodes.values()) < samples:
                    break
                yield None  # the running episodes will suffice
            if is_complete():
                return
            if (task := create_task(index)).tag[1] in failed:
                episodes.setdefault(index, _EMPTY_EPISODE)
            elif index not in episodes:
                yield task

    for task, result in pool.stream(generate_tasks()):
        index, instance = task.tag
        if isinstance(result, Failure):
            progress.log_message(f"skipped {instance.name}: {result.reason}")
            failed.add(instance)
        episodes[index] = _EMPTY_EPISODE if isinstance(result, Failure) else result
        if is_complete():
            break
        progress.update_count(decision_count, samples, "decisions")
    for path in set(list_episode_paths(directory)).difference(existing_paths):
        if path >= get_episode_path(directory, prefix_length):
            path.unlink()
