"""The stages of `learn` that train the engine's network and race its methods."""

import itertools
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from branchwise.pipeline.context import LearnContext
from branchwise.pipeline.recipes import ENGINE_OPTIONS, train_engine_candidate
from branchwise.pipeline.stages import MIN_SEARCH_FRACTION, Stage, measure_search_fraction
from branchwise.tuning.search_space import SEARCH_NETWORK, Configuration, get_network_name
from branchwise.workers.pool import Failure, Task, compute_task_timeout

# A labeled decision costs about 30 ordinary ones, so every other solve has none.
_LABEL_PROBABILITIES = 0.5, 0.0
_MIN_LABEL_COUNT = 100
# For each round, so that quick families leave their time to the race.
_MAX_LABEL_COUNT, _MAX_DECISION_COUNT = 6000, 40_000
# Short solves of many instances teach more than long ones of a few.
_MAX_SOLVE_FRACTION = 0.1
_ROUNDS = (["imitation"], 0.25, 0.1), (list(ENGINE_OPTIONS), 0.35, 0.3)
"""The methods of each round, and its fractions of the time for recording and for training."""


class _EngineStage(Stage):
    def is_needed(self, context: LearnContext) -> bool:
        """A network hardly changes the gap of an unfinished run, so no race could judge it."""
        is_measurable = context.history.compute_finished_fraction() >= 0.5
        return is_measurable and measure_search_fraction(context) >= MIN_SEARCH_FRACTION


class EngineTrainingStage(_EngineStage):
    """The second round records under the network of the first."""

    activity = "learning to branch in the search"

    def run(self, context: LearnContext, seconds: float) -> None:
        configuration = _remove_network(context.get_best_configuration())
        for methods, recording_fraction, training_fraction in _ROUNDS:
            if names := _list_networks(context):
                configuration |= {SEARCH_NETWORK: names[0]}
            count, label_count = _record(context, configuration, recording_fraction * seconds)
            context.progress.log_message(f"recorded {count} decisions, {label_count} with labels")
            if label_count < _MIN_LABEL_COUNT:
                return
            paths = _list_paths(context)
            trainings = {f"engine {m}": partial(train_engine_candidate, m, paths) for m in methods}
            context.candidates.run_trainings(trainings, training_fraction * seconds)


class EngineRaceStage(_EngineStage):
    activity = "racing the search's networks"

    def run(self, context: LearnContext, seconds: float) -> None:
        base = _remove_network(context.get_best_configuration())
        if names := _list_networks(context):
            candidates = [*(base | {SEARCH_NETWORK: name} for name in names), base]
            best, *_ = context.race.eliminate("networks", candidates, seconds)
            context.progress.log_message(f"best network: {get_network_name(best) or 'none'}")


def _record(context: LearnContext, configuration: Configuration, seconds: float) -> tuple[int, int]:
    """Return the number of new decisions, and of those with labels."""
    from branchwise.data.engine_recorder import record_searches

    policy, deadline = context.get_space().create_policy(configuration), time.monotonic() + seconds
    limit = min(_MAX_SOLVE_FRACTION * seconds, 2 * context.race.max_limit)
    count = label_count = 0

    def generate_tasks() -> Iterator[Task]:
        for index in itertools.count(_get_next_index(context)):
            remaining = deadline - time.monotonic()
            if remaining <= 0 or label_count >= _MAX_LABEL_COUNT or count >= _MAX_DECISION_COUNT:
                return
            seed, position = divmod(index, len(context.instances))
            probability = _LABEL_PROBABILITIES[(position + seed) % len(_LABEL_PROBABILITIES)]
            call = partial(
                record_searches, context.instances[position].path, policy, context.options, seed,
                probability, min(limit, remaining), context.directory / f"{index}.decisions",
            )  # fmt: skip
            yield Task(call, timeout=compute_task_timeout(limit))

    for _, result in context.pool.stream(generate_tasks()):
        if isinstance(result, Failure):
            context.progress.log_message(f"skipped a recording: {result.reason}")
        else:
            count, label_count = count + result[0], label_count + result[1]
    return count, label_count


def _list_paths(context: LearnContext) -> list[Path]:
    return sorted(context.directory.glob("*.decisions"))


def _get_next_index(context: LearnContext) -> int:
    return max((int(path.stem) + 1 for path in _list_paths(context)), default=0)


def _list_networks(context: LearnContext) -> list[str]:
    """Return the names of the engine's networks, the latest imitation first."""
    networks = context.candidates.get_networks()
    names = [name for name, network in networks.items() if network.is_for_search]
    return sorted(names, key=lambda name: ("imitation" in name, name), reverse=True)


def _remove_network(configuration: Configuration) -> Configuration:
    """A policy stores one network, so SCIP's few nodes get its pseudocost rule instead."""
    names = SEARCH_NETWORK, "network", "shortlist"
    result = {name: key for name, key in configuration.items() if name not in names}
    return result | {"rule": "pscost"} if "network" in configuration else result
