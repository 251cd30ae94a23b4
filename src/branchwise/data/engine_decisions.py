"""The decisions of the engine's searches, with their trees and the work spent under each."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from branchwise.data.transitions import NO_SUCCESSOR
from branchwise.engine.schema import (
    DOWN_GAIN,
    DOWN_WORK,
    FEATURE_COUNT,
    HEADER,
    MAX_CANDIDATES,
    MIN_GAIN_FRACTION,
    Feature,
    Header,
)
from branchwise.storage.arrays import save_arrays


@dataclass(frozen=True)
class EngineDecisions:
    """Each array is by decision. A pair is for the down and the up child."""

    records: np.ndarray
    children: np.ndarray
    """The decisions made at a pair of children, or `NO_SUCCESSOR`."""
    subtree_work: np.ndarray
    """The estimated seconds of the subtree's LPs, or NaN if a limit left part of it open."""
    depths: np.ndarray
    """The gap to the search's last cutoff, in typical gains. It predicts the subtree's depth."""
    solution_sides: np.ndarray
    """The child above the search's best solution, or -1."""

    def __len__(self) -> int:
        return len(self.records)

    def get_header(self, entry: Header) -> np.ndarray:
        return self.records[:, HEADER, entry]

    @cached_property
    def features(self) -> np.ndarray:
        """By decision, candidate and `Feature`."""
        return self.records[:, :FEATURE_COUNT].transpose(0, 2, 1)

    @cached_property
    def mask(self) -> np.ndarray:
        return np.arange(MAX_CANDIDATES) < self.get_header(Header.CANDIDATE_COUNT)[:, None]

    @cached_property
    def actions(self) -> np.ndarray:
        return self.get_header(Header.ACTION).astype(np.int64)

    @cached_property
    def is_labeled(self) -> np.ndarray:
        return self.get_header(Header.IS_LABELED) > 0

    @cached_property
    def gains(self) -> np.ndarray:
        """By decision, candidate and child, in typical gains. 0 if the candidate was not tried."""
        fractions = self.records[:, DOWN_GAIN : DOWN_GAIN + 2].transpose(0, 2, 1)
        return fractions * self.get_header(Header.DEPTH_ESTIMATE)[:, None, None]

    @cached_property
    def products(self) -> np.ndarray:
        """The product score of each candidate, with gains as fractions of the cutoff gap."""
        return (self.records[:, DOWN_GAIN : DOWN_GAIN + 2] + MIN_GAIN_FRACTION).prod(1)

    @cached_property
    def lp_work(self) -> np.ndarray:
        """By decision and candidate: the work of its two children's LPs."""
        return self.records[:, DOWN_WORK : DOWN_WORK + 2].sum(1)

    def select_actions(self, values: np.ndarray) -> np.ndarray:
        return values[np.arange(len(self)), self.actions]

    def get_distances(self) -> np.ndarray:
        """Return how far each child's branching moved the chosen column."""
        fractions = self.select_actions(self.features[..., Feature.FRACTION])
        return np.c_[fractions, 1 - fractions]

    def save(self, path: Path) -> None:
        save_arrays(path, **{name: getattr(self, name) for name in self.__dataclass_fields__})


def build_decisions(
    records: list[np.ndarray], branches: np.ndarray, open_nodes: np.ndarray, solution_index: int
) -> EngineDecisions:
    """Link the records of one search, which are in the order that it made them."""
    array, count = np.stack(records), len(records)
    header = array[:, HEADER]
    # By branch index. The root's is -1, which is the last entry.
    decision_indices = np.full(len(branches) + 1, NO_SUCCESSOR)
    decision_indices[header[:, Header.BRANCH_INDEX].astype(int)] = np.arange(count)
    child_branches = header[:, Header.CHILD_INDEX, None].astype(int) + np.arange(2)
    children = decision_indices[child_branches]

    actions = header[:, Header.ACTION].astype(int)
    work = array[np.arange(count), DOWN_WORK : DOWN_WORK + 2, actions].sum(1, dtype=float)
    work[np.isin(child_branches, open_nodes[:, 0]).any(1)] = np.nan
    for index in reversed(range(count)):
        work[index] += sum(work[child] for child in children[index] if child != NO_SUCCESSOR)

    sides, index = np.full(count, -1), solution_index
    while index >= 0:
        index, _, is_up, _ = branches[index].astype(int)
        sides[decision_indices[index]] = is_up
    cutoffs, units = header[:, Header.CUTOFF], header[:, Header.TYPICAL_GAIN]
    depths = header[:, Header.DEPTH_ESTIMATE] - (cutoffs - cutoffs.min()) / units
    return EngineDecisions(array, children, work, depths, sides)


def concatenate_decisions(parts: Iterable[EngineDecisions]) -> EngineDecisions:
    parts = list(parts)
    arrays = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in EngineDecisions.__dataclass_fields__
    }
    lengths = np.array([len(part) for part in parts])
    offsets = np.repeat(lengths.cumsum() - lengths, lengths)[:, None]
    arrays["children"] += offsets * (arrays["children"] != NO_SUCCESSOR)
    return EngineDecisions(**arrays)


def load_decisions(paths: Iterable[Path]) -> EngineDecisions:
    def load(path: Path) -> EngineDecisions:
        with np.load(path) as arrays:
            return EngineDecisions(**arrays)

    return concatenate_decisions(map(load, paths))
