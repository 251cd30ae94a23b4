"""A data set's graphs on a torch device, and batches assembled there."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from branchwise.data.dataset import Dataset
from branchwise.data.decision import Decision
from branchwise.features.observation import BipartiteState
from branchwise.learners.batch import MASKED, Batch, NodeGrid, create_node_grid
from branchwise.networks.subgraph import Edges, Graph, build_candidate_subgraph, build_full_graph

# A segment is a group of arrays with the same number of rows per decision. The targets are the
# variables that get a score, with the candidates first.
_SEGMENTS = _TARGETS, _NEIGHBORS, _CONSTRAINTS, _CONSTRAINT_EDGES, _TARGET_EDGES = range(5)
_UPLOAD_BYTES = 32 << 20


class GraphStore:
    """Holds the candidates' subgraphs, or with `is_full` the whole graphs.

    Raises MemoryError if the arrays would exceed `max_bytes`.
    """

    def __init__(
        self, data: Dataset, device: torch.device, max_bytes: float, is_full: bool = False
    ) -> None:
        self.data, self.device, self.is_full = data, device, is_full
        sizes, scalars, pending, total_bytes, uploaded_bytes = [], [], [], 0, 0
        chunks: dict[tuple[int, int], list[Tensor]] = defaultdict(list)
        for index in range(len(data)):
            decision = data.get_decision(index, "graph")
            assert decision.graph
            pending.append(segments := _split_into_segments(decision, is_full))
            sizes.append([len(arrays[0]) for arrays in segments])
            has_solution = decision.graph.has_solution.any()
            scalars.append((decision.action, len(decision.gains), int(has_solution)))
            total_bytes += sum(array.nbytes for arrays in segments for array in arrays)
            if index == len(data) - 1 or total_bytes - uploaded_bytes > _UPLOAD_BYTES:
                if total_bytes * len(data) / (index + 1) > max_bytes:
                    raise MemoryError(f"the data set exceeds {max_bytes=}")
                for segment in _SEGMENTS:
                    columns = zip(*(segments[segment] for segments in pending), strict=True)
                    for column, parts in enumerate(columns):
                        chunk = torch.tensor(np.concatenate(parts), device=device)
                        chunks[segment, column].append(chunk)
                pending, uploaded_bytes = [], total_bytes
        self.segments: list[list[Tensor]] = [[] for _ in _SEGMENTS]
        for segment, column in list(chunks):
            self.segments[segment].append(torch.cat(chunks.pop((segment, column))))
        self.host_sizes, self.candidate_counts = np.array(sizes), np.array(scalars)[:, 1]
        self.sizes = torch.tensor(self.host_sizes.T, device=device)
        self.starts = self.sizes.cumsum(1) - self.sizes
        self.scalars = torch.tensor(scalars, device=device).T

    def assemble_batch(self, indices: np.ndarray) -> StoreBatch:
        return StoreBatch(self, indices)


class StoreBatch(Batch):
    """Its shapes come from the host's table of sizes, so assembly never waits for the device."""

    def __init__(self, store: GraphStore, indices: np.ndarray) -> None:
        self._store, self.device = store, store.device
        self.indices, self._host_sizes = self.to_tensor(indices), store.host_sizes[indices]
        row_counts = self._host_sizes.sum(0).tolist()
        self._sizes = sizes = store.sizes[:, self.indices]
        ends = sizes.cumsum(1)
        offsets = ends - sizes
        shifts = store.starts[:, self.indices] - offsets

        def gather(segment: int) -> list[Tensor]:
            """Return each row's position of its decision in the batch, then the arrays."""
            rows = torch.arange(row_counts[segment], device=self.device)
            owners = torch.searchsorted(ends[segment], rows, right=True)
            rows += shifts[segment][owners]
            return [owners, *(array[rows] for array in store.segments[segment])]

        self.target_owners, targets, target_degrees, strong_scores = gather(_TARGETS)
        _, neighbors = gather(_NEIGHBORS)
        _, constraints, constraint_degrees = gather(_CONSTRAINTS)
        # The network expects all targets before all other variables.
        owners, sources, values = gather(_CONSTRAINT_EDGES)
        neighbor_offsets = offsets[_NEIGHBORS] - sizes[_TARGETS] + len(targets)
        is_target = sources < sizes[_TARGETS][owners]
        sources += torch.where(is_target, offsets[_TARGETS][owners], neighbor_offsets[owners])
        to_constraints = _build_edges(constraint_degrees, sources, values)
        owners, sources, values = gather(_TARGET_EDGES)
        sources += offsets[_CONSTRAINTS][owners]
        to_targets = _build_edges(target_degrees, sources, values)
        nodes: Any = torch.cat([targets, neighbors]), constraints
        self.subgraph = Graph(nodes[0], nodes[1], to_constraints, to_targets)

        self.actions, candidate_counts, self.has_solution = store.scalars[:, self.indices]
        columns = torch.arange(int(store.candidate_counts[indices].max()), device=self.device)
        self.mask = columns < candidate_counts[:, None]
        self._flat_indices = ((offsets[_TARGETS, :, None] + columns) * self.mask).flatten()
        self.strong_scores = self.pad(strong_scores, fill=0)

    @cached_property
    def decisions(self) -> list[Decision]:  # type: ignore[override]
        return [self._store.data.get_decision(index, "graph") for index in self.indices.tolist()]

    @property
    def full_graph(self) -> Graph:
        assert self._store.is_full
        return self.subgraph

    @property
    def node_grids(self) -> list[NodeGrid]:
        segments, max_sizes = (_CONSTRAINTS, _TARGETS), self._host_sizes.max(0).tolist()
        return [create_node_grid(self._sizes[segment], max_sizes[segment]) for segment in segments]

    def select_candidates(self, values: Tensor) -> Tensor:
        """Return `values`, since `pad` reads the candidates among all targets."""
        return values

    def pad(self, flat: Tensor, mask: Tensor | None = None, fill: float = MASKED) -> Tensor:
        if mask is not None:
            return super().pad(flat, mask, fill)
        return flat.index_select(0, self._flat_indices).view_as(self.mask).where(self.mask, fill)


def _build_edges(degrees: Tensor, sources: Any, values: Any) -> Edges:
    starts: Any = torch.nn.functional.pad(degrees.cumsum(0, dtype=torch.int32), (1, 0))
    return Edges(starts, sources, values)


def _split_into_segments(decision: Decision, is_full: bool) -> list[list[np.ndarray]]:
    state = decision.graph
    assert state
    variables, constraints, to_constraints, to_targets, rows = (
        build_full_graph(_sort_candidates_first(state))
        if is_full
        else build_candidate_subgraph(state)
    )
    products = decision.gains.astype(float).prod(axis=1)
    scores = np.zeros(len(to_targets.starts) - 1, np.float32)
    scores[: len(products)] = products / max(products.max(), 1e-30)
    return [
        [variables[: len(scores)], np.diff(to_targets.starts), scores],
        [variables[len(scores) :]],
        [constraints if rows is None else constraints[rows], np.diff(to_constraints.starts)],
        [to_constraints.sources, to_constraints.values],
        [to_targets.sources, to_targets.values],
    ]


def _sort_candidates_first(state: BipartiteState) -> BipartiteState:
    others = np.delete(np.arange(len(state.variables)), state.candidates)
    order = np.concatenate([state.candidates, others])
    new_indices = order.argsort().astype(np.int32)
    return state._replace(
        variables=state.variables[order],
        edge_variables=new_indices[state.edge_variables],
        candidates=new_indices[state.candidates],
    )
