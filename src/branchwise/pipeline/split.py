"""Reading the instances, and splitting them into a training set and a holdout set."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from branchwise.errors import require
from branchwise.evaluation.verdict import MIN_INSTANCE_COUNT
from branchwise.instances import discovery
from branchwise.instances.discovery import Instance, collect_hashes, validate_instances
from branchwise.instances.similarity import find_near_copies, select_distinct
from branchwise.progress import Progress
from branchwise.storage.filesystem import compute_digest
from branchwise.storage.journal import Journal
from branchwise.workers.pool import Pool

HOLDOUT_MODES = ("random", "last")
_HOLDOUT_FRACTION = 0.25
_PREFERRED_MIN_COUNT, _MAX_HOLDOUT_COUNT = 10, 200
# The fewest instances on which a verdict can be "faster" despite two that gain nothing.
_CONCLUSIVE_COUNT = 8
_MIN_TRAINING_COUNT = 5
# A group is an instance with its near copies.
_MIN_GROUP_COUNT, _MIN_TRAINING_GROUP_COUNT = 4, 2


class Split(NamedTuple):
    training: list[Instance]
    holdout: list[Instance]
    skipped: list[str]


@dataclass(frozen=True)
class SplitSpec:
    files: list[Instance]
    test_files: list[Instance]
    holdout: str
    seed: int
    trained_hashes: Collection[str]
    """The hashes of the instances that an earlier policy was trained on."""

    def __post_init__(self) -> None:
        modes = " or ".join(HOLDOUT_MODES)
        require(self.holdout in HOLDOUT_MODES, f"holdout must be {modes}, not {self.holdout!r}")

    def get_workspace_inputs(self) -> dict:
        """Return the workspace inputs that determine the split."""
        key, test_key = map(discovery.compute_cache_key, (self.files, self.test_files))
        return {"models": key, "test models": test_key, "holdout": self.holdout, "seed": self.seed}

    def read(self, timeout: float, journal: Journal, pool: Pool, progress: Progress) -> Split:
        def read_instances(key: str, files: list[Instance]) -> tuple[list[Instance], list[str]]:
            # A rerun must read exactly the same files, or the split would change.
            if read_counts := [entry[key] for entry in journal.entries if key in entry]:
                return validate_instances(files[: read_counts[0]], pool, progress)
            valid, skipped = validate_instances(
                files, pool, progress, timeout, 4 * MIN_INSTANCE_COUNT
            )
            journal.append({key: len(valid) + len(skipped)})
            if unread_count := len(files) - len(valid) - len(skipped):
                progress.log_message(
                    f"the budget leaves {unread_count} of {len(files)} models unread"
                )
            return valid, skipped

        instances, skipped = read_instances("models read", self._sort_files())
        if self.test_files:
            tests, skipped_tests = read_instances("test models read", self.test_files)
            training, holdout = split_with_test_set(instances, tests, self.trained_hashes)
            skipped += skipped_tests
            unused_count = len(instances) + len(tests) - len(training) - len(holdout)
        else:
            training, holdout = split_instances(
                instances, self.trained_hashes, self.seed, self.holdout == "last"
            )
            unused_count = len(instances) - len({*training, *holdout})
        if unused_count:
            progress.log_message(
                f"{unused_count} models are not used, so that no holdout model is a copy or near "
                "copy of a training model"
            )
        _log_split(training, holdout, progress)
        return Split(training, holdout, skipped)

    def _sort_files(self) -> list[Instance]:
        """Return the files in order of priority, both for the holdout set and for reading.

        `last` goes by name, because copying or unpacking a directory resets file times.
        """
        if self.holdout == "last":
            return self.files[::-1]
        return sorted(self.files, key=lambda instance: compute_digest([self.seed, instance.name]))


def split_instances(
    instances: Sequence[Instance],
    trained_hashes: Collection[str],
    seed: int,
    is_ordered: bool = False,
) -> tuple[list[Instance], list[Instance]]:
    """Return the training and holdout sets. No holdout instance has a near copy in either.

    A single instance is both, under different solver seeds. With `is_ordered`, the holdout set
    comes from the first of `instances`.
    """
    if len(instances) == 1:
        return list(instances), list(instances)
    is_near = _mark_near_copies(instances)
    distinct = select_distinct(is_near)
    is_seen = _mark_seen(instances, is_near, trained_hashes)
    holdout = [index for index in distinct if not is_seen[index]]
    if not is_ordered and len(distinct) < 2 * _CONCLUSIVE_COUNT:
        holdout.sort(key=lambda index: is_near[index].sum())  # wastes the fewest near copies
    holdout = holdout[: _count_holdout_groups(is_near, holdout, len(distinct))]
    directory = instances[0].path.parent
    require(holdout, f"{directory}: the earlier policy was trained on every model; add new models")
    is_excluded = is_near[holdout].any(axis=0)
    is_excluded[holdout] = True
    training = list(compress(instances, ~is_excluded))
    training.sort(key=lambda instance: compute_digest([seed, instance.content_hash]))
    return training, [instances[index] for index in holdout]


def split_with_test_set(
    instances: Sequence[Instance], tests: Sequence[Instance], trained_hashes: Collection[str]
) -> tuple[list[Instance], list[Instance]]:
    """Return the instances that copy no test instance, and the test instances not trained on."""
    test_hashes = collect_hashes(tests)
    instances = [i for i in instances if test_hashes.isdisjoint(collect_hashes([i]))]
    is_near = _mark_near_copies([*tests, *instances])
    is_seen = _mark_seen([*tests, *instances], is_near, trained_hashes)
    distinct = select_distinct(is_near[: len(tests), : len(tests)])
    holdout = [index for index in distinct if not is_seen[index]]
    directory = tests[0].path.parent
    require(holdout, f"{directory}: the earlier policy was trained on every test model")
    training = list(compress(instances, ~is_near[holdout, len(tests) :].any(axis=0)))
    require(training, f"{directory}: every model is also a test model, or a near copy of one")
    return training, [tests[index] for index in holdout]


def _count_holdout_groups(is_near: np.ndarray, candidates: list[int], group_count: int) -> int:
    """Return how many of `candidates`, which are in distinct groups, to hold out."""
    count = max(_PREFERRED_MIN_COUNT, int(_HOLDOUT_FRACTION * group_count))
    count = min(count, group_count // 2, _MAX_HOLDOUT_COUNT)
    max_count = group_count - _MIN_TRAINING_GROUP_COUNT
    if min(len(is_near) // 2, max_count) >= MIN_INSTANCE_COUNT:
        count = max(count, MIN_INSTANCE_COUNT)
    # Near copies add nothing to a verdict but still serve a race, so that needs fewer groups.
    while count < min(_CONCLUSIVE_COUNT, max_count):
        held = candidates[: count + 1]
        remaining_count = len(is_near) - len(held) - is_near[held].any(axis=0).sum()
        if remaining_count < _MIN_TRAINING_COUNT:
            break
        count += 1
    return count


def _mark_near_copies(instances: Sequence[Instance]) -> np.ndarray:
    sketches = [instance.sketch for instance in instances if instance.sketch]
    if len(sketches) < len(instances):
        return np.zeros((len(instances), len(instances)), bool)
    return find_near_copies(sketches, _MIN_GROUP_COUNT)


def _mark_seen(
    instances: Sequence[Instance], is_near: np.ndarray, trained_hashes: Collection[str]
) -> np.ndarray:
    is_seen = np.array(
        [not collect_hashes([instance]).isdisjoint(trained_hashes) for instance in instances]
    )
    return is_seen | is_near[is_seen].any(axis=0)


def _log_split(training: list[Instance], holdout: list[Instance], progress: Progress) -> None:
    if training == holdout:
        progress.log_message(
            "learning on one model across seeds; the verdict will cover only that model"
        )
        return
    progress.log_message(
        f"learning on {len(training)} models, with {len(holdout)} in the holdout set"
    )
    if len(holdout) < MIN_INSTANCE_COUNT:
        progress.log_message(
            f"a verdict needs {MIN_INSTANCE_COUNT} holdout models ({2 * MIN_INSTANCE_COUNT} in "
            "all), so this run can't conclude that the policy will be faster on new ones"
        )
