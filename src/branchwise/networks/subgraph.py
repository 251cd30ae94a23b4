"""The part of a bipartite state that the graph network reads, in CSR form."""

from typing import NamedTuple

import numba
import numpy as np

from branchwise.features.observation import BipartiteState
from branchwise.jit import kernel

MATRIX, VECTOR, INDICES = numba.float32[:, ::1], numba.float32[::1], numba.int32[::1]


class Edges(NamedTuple):
    """The incoming edges of each target node."""

    starts: np.ndarray
    sources: np.ndarray
    values: np.ndarray


class Graph(NamedTuple):
    """The network's input. The targets that it scores are the first variables."""

    variables: np.ndarray
    constraints: np.ndarray
    to_constraints: Edges
    to_targets: Edges
    inverse_indices: np.ndarray | None = None
    """If set, `constraints` has unique rows, and this is the row of each constraint."""


def build_full_graph(state: BipartiteState) -> Graph:
    edges = Edges(state.row_starts, state.edge_variables, state.edge_values)
    to_targets = Edges(*_transpose_edges(len(state.variables), *edges))
    return Graph(state.variables, state.constraints, edges, to_targets)


def build_candidate_subgraph(state: BipartiteState) -> Graph:
    """Return the candidates, their constraints and those constraints' variables.

    Two half convolutions reach no further, so the candidates' scores are those of the full graph.
    """
    all_edges = state.row_starts, state.edge_variables, state.edge_values
    variables, constraints, *edges = _extract_neighborhood(
        len(state.variables), state.candidates, *all_edges
    )
    to_targets = Edges(*_transpose_edges(len(state.candidates), *edges))
    unique, inverse_indices = _find_unique_rows(state.constraints.take(constraints, 0))
    features = state.variables.take(variables, 0)
    return Graph(features, unique, Edges(*edges), to_targets, inverse_indices)


@kernel(MATRIX)
def _find_unique_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the unique rows and the inverse indices. It hashes, since sorting is too slow."""
    bits, slots = rows.view(np.uint32), np.full(2 * len(rows) + 1, -1, np.int32)
    unique, inverse_indices, count = np.empty_like(rows), np.empty(len(rows), np.int32), 0
    for i in range(len(rows)):
        hash_value = 0
        for k in range(rows.shape[1]):
            hash_value = (hash_value * 1_000_003 + bits[i, k]) & 0xFFFFFFFFFF
        slot = hash_value % len(slots)
        while slots[slot] >= 0:
            mismatch_count = 0
            for k in range(rows.shape[1]):
                mismatch_count += rows[i, k] != unique[slots[slot], k]
            if not mismatch_count:
                break
            slot = (slot + 1) % len(slots)
        else:
            slots[slot], count = count, count + 1
            for k in range(rows.shape[1]):
                unique[slots[slot], k] = rows[i, k]
        inverse_indices[i] = slots[slot]
    return unique[:count], inverse_indices


@kernel(numba.intp, INDICES, INDICES, INDICES, VECTOR)
def _extract_neighborhood(
    variable_count: int,
    candidates: np.ndarray,
    starts: np.ndarray,
    sources: np.ndarray,
    values: np.ndarray,
) -> tuple:
    index_map = np.full(variable_count, -1, np.int32)
    variables, constraints = np.empty(variable_count, np.int32), np.empty(len(starts), np.int32)
    for index, candidate in enumerate(candidates):
        index_map[candidate], variables[index] = index, candidate
    is_candidate = index_map >= 0
    new_starts = np.zeros_like(starts)
    new_sources, new_values = np.empty_like(sources), np.empty_like(values)
    column_count, row_count, edge_count = len(candidates), 0, 0
    for row in range(len(starts) - 1):
        row_edges = range(np.uint32(starts[row]), np.uint32(starts[row + 1]))
        for edge in row_edges:
            if is_candidate[sources[edge]]:
                break
        else:
            continue
        for edge in row_edges:
            source = np.uint32(sources[edge])
            if index_map[source] < 0:
                index_map[source], variables[column_count] = column_count, source
                column_count += 1
            new_sources[np.uint32(edge_count)] = index_map[source]
            new_values[np.uint32(edge_count)] = values[edge]
            edge_count += 1
        constraints[row_count] = row
        row_count += 1
        new_starts[row_count] = edge_count
    edges = new_starts[: row_count + 1], new_sources[:edge_count], new_values[:edge_count]
    return (variables[:column_count], constraints[:row_count], *edges)


@kernel(numba.intp, INDICES, INDICES, VECTOR)
def _transpose_edges(
    target_count: int, starts: np.ndarray, sources: np.ndarray, values: np.ndarray
) -> tuple:
    """Return the same edges by variable, for the first `target_count` variables."""
    # The loop is branchless, since the CPU cannot predict which edges lead to a target.
    selected, edge_rows = (
        np.empty(len(sources) + 1, np.uint32),
        np.empty(len(sources) + 1, np.int32),
    )
    count = 0
    for row in range(len(starts) - 1):
        for edge in range(np.uint32(starts[row]), np.uint32(starts[row + 1])):
            selected[np.uint32(count)], edge_rows[np.uint32(count)] = edge, row
            count += sources[edge] < target_count
    degrees = np.zeros(target_count + 1, np.int32)
    for edge in selected[:count]:
        degrees[sources[edge] + 1] += 1
    new_starts = np.cumsum(degrees).astype(np.int32)
    next_slots = new_starts[:-1].copy()
    rows, new_values = np.empty(count, np.int32), np.empty(count, np.float32)
    for k in range(count):
        target = sources[selected[k]]
        rows[next_slots[target]], new_values[next_slots[target]] = edge_rows[k], values[selected[k]]
        next_slots[target] += 1
    return new_starts, rows, new_values
