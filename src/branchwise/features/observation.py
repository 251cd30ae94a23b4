"""The bipartite state of Gasse et al., in Ecole's order of features."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np


class VariableFeature(IntEnum):
    OBJECTIVE = 0
    IS_BINARY = 1
    IS_INTEGER = 2
    IS_IMPLIED_INTEGER = 3
    IS_CONTINUOUS = 4
    HAS_LOWER_BOUND = 5
    HAS_UPPER_BOUND = 6
    REDUCED_COST = 7
    VALUE = 8
    FRACTION = 9
    AT_LOWER_BOUND = 10
    AT_UPPER_BOUND = 11
    AGE = 12
    BEST_VALUE = 13
    AVERAGE_VALUE = 14
    BASIS_LOWER = 15
    BASIS_BASIC = 16
    BASIS_UPPER = 17
    BASIS_ZERO = 18


class ConstraintFeature(IntEnum):
    SIDE = 0
    OBJECTIVE_COSINE = 1
    IS_TIGHT = 2
    DUAL = 3
    AGE = 4


VARIABLE_FEATURE_COUNT, CONSTRAINT_FEATURE_COUNT = len(VariableFeature), len(ConstraintFeature)


class BipartiteState(NamedTuple):
    """A node's LP as a graph. Its edges are a CSR matrix with one row for each constraint."""

    variables: np.ndarray
    constraints: np.ndarray
    row_starts: np.ndarray
    edge_variables: np.ndarray
    edge_values: np.ndarray
    candidates: np.ndarray
    """The indices in `variables` of the branching candidates."""
    has_solution: np.ndarray
    """For each variable, whether BEST_VALUE and AVERAGE_VALUE are known. If not, they are 0."""

    def edge_constraints(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.constraints)), np.diff(self.row_starts))

    def edge_index(self) -> np.ndarray:
        """Return each edge's constraint and variable, as in Ecole and PyTorch Geometric."""
        return np.stack([self.edge_constraints(), self.edge_variables])


def batch_states(states: Sequence[BipartiteState]) -> BipartiteState:
    """Return one graph whose components are `states`."""
    shifted: list[BipartiteState] = []
    variable_offset = edge_offset = 0
    for state in states:
        shifted.append(
            state._replace(
                row_starts=state.row_starts[bool(shifted) :] + edge_offset,
                edge_variables=state.edge_variables + variable_offset,
                candidates=state.candidates + variable_offset,
            )
        )
        variable_offset += len(state.variables)
        edge_offset += len(state.edge_values)
    return BipartiteState(*(np.concatenate(parts) for parts in zip(*shifted, strict=True)))
