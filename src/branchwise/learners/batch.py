"""A batch of decisions, padded to the largest candidate count."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from branchwise.data.decision import Decision
from branchwise.features.observation import BipartiteState, batch_states
from branchwise.networks.subgraph import Graph, build_candidate_subgraph, build_full_graph

MASKED = -1e9
"""The score of a padding entry. Unlike -inf, it can be multiplied by zero."""


class NodeGrid(NamedTuple):
    """The indices of each decision's constraints or variables, padded where `mask` is False."""

    indices: Tensor
    mask: Tensor


def create_node_grid(node_counts: Tensor, max_count: int) -> NodeGrid:
    columns = torch.arange(max_count, device=node_counts.device)
    mask = columns < node_counts[:, None]
    return NodeGrid(((node_counts.cumsum(0) - node_counts)[:, None] + columns) * mask, mask)


class Batch:
    indices: Tensor
    """The decisions' indices in their data set. `Trainer` sets it."""

    def __init__(self, decisions: Sequence[Decision], device: torch.device) -> None:
        self.decisions, self.device = decisions, device

    def to_tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device)

    @cached_property
    def mask(self) -> Tensor:
        """True for candidates and False for padding, with shape (decisions, max candidates)."""
        candidate_counts = np.array([len(decision.gains) for decision in self.decisions])
        return self.to_tensor(np.arange(candidate_counts.max()) < candidate_counts[:, None])

    @cached_property
    def actions(self) -> Tensor:
        return self.to_tensor(np.array([decision.action for decision in self.decisions]))

    @cached_property
    def strong_scores(self) -> Tensor:
        """Each candidate's strong branching score divided by the maximum; 0 if not evaluated."""
        gains = np.concatenate([decision.gains for decision in self.decisions]).astype(float)
        scores = self.pad(self.to_tensor(gains[:, 0] * gains[:, 1]), fill=0)
        return (scores / scores.amax(1, keepdim=True).clamp(min=1e-30)).float()

    @cached_property
    def states(self) -> list[BipartiteState]:
        return [decision.graph for decision in self.decisions if decision.graph]

    @cached_property
    def graph(self) -> BipartiteState:
        return batch_states(self.states)

    @cached_property
    def subgraph(self) -> Graph:
        """The candidates' receptive field, shared by all networks that score this batch."""
        return build_candidate_subgraph(self.graph)

    @property
    def full_graph(self) -> Graph:
        return build_full_graph(self.graph)

    @property
    def node_grids(self) -> list[NodeGrid]:
        """The constraints and the variables of `full_graph`."""
        counts = np.array([(len(s.constraints), len(s.variables)) for s in self.states])
        return [create_node_grid(self.to_tensor(part), part.max()) for part in counts.T]

    def select_candidates(self, values: Tensor) -> Tensor:
        """Return the input of `pad`, given `values` for each variable of `full_graph`."""
        return values[self.to_tensor(self.graph.candidates)]

    def pad(self, flat: Tensor, mask: Tensor | None = None, fill: float = MASKED) -> Tensor:
        """Scatter `flat` to the True entries of `mask`, which defaults to `self.mask`."""
        mask = self.mask if mask is None else mask
        return flat.new_full(mask.shape, fill).masked_scatter(mask, flat)

    def gather_actions(self, values: Tensor) -> Tensor:
        return values.gather(1, self.actions[:, None])[:, 0]
