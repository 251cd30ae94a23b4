"""CAMBranch: imitation on MILPs and on shifted copies of them, with a contrastive loss."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from branchwise.errors import require
from branchwise.features.observation import BipartiteState, ConstraintFeature, VariableFeature
from branchwise.learners.batch import Batch, NodeGrid
from branchwise.learners.graph_store import StoreBatch
from branchwise.learners.imitation import imitation_loss
from branchwise.learners.modules import BranchingModule
from branchwise.learners.schedule import Schedule
from branchwise.learners.trainer import Trainer
from branchwise.networks.gcnn import NodeEmbeddings
from branchwise.networks.weights import GRAPH_WIDTH
from branchwise.validation import NonNegativeFloat, NonNegativeInt, PositiveFloat


@dataclass(frozen=True, kw_only=True)
class CAMBranch(Schedule):
    """Minimises imitation on both versions + λ1·InfoNCE + λ2·Σ(P_original − P_shifted)²."""

    contrast: NonNegativeFloat = 0.05
    """λ1"""
    consistency: NonNegativeFloat = 0.01
    """λ2"""
    max_shift: NonNegativeInt = 2
    sharpness: PositiveFloat | None = None
    """As for `Imitation`."""

    def train(self, trainer: Trainer) -> BranchingModule:
        require(trainer.features != "local", "cambranch needs --network graph")
        module = trainer.new_net(self.append_shifted)
        trainer.load_store(is_full=True)
        with torch.no_grad():
            _, embeddings = module.score_and_embed(trainer.batch(trainer.training[:1]))
        pooling = self.create_pooling(embeddings).to(trainer.device)
        store_step = trainer.store and trainer.create_step(
            lambda batch: self.compute_loss(module, pooling, self.shift_second_half(batch))
        )

        def sample_losses(rng: np.random.Generator) -> list:
            size = min(self.batch_size, len(trainer.training))
            # Without replacement, or a decision would be its own negative.
            indices = rng.choice(trainer.training, size, replace=False)
            if store_step:
                return [store_step(np.tile(indices, 2))]
            batch = self.append_shifted(trainer.batch(indices))
            return [self.compute_loss(module, pooling, batch)]

        def compute_validation_loss(indices: np.ndarray) -> Tensor:
            batch = trainer.batch(indices)
            return imitation_loss(module(batch), batch).mean()

        modules = nn.ModuleList([module, pooling])
        validate = trainer.by_loss(compute_validation_loss)
        trainer.fit("cambranch", modules, sample_losses, self, validate)
        return module

    def compute_loss(self, module: BranchingModule, pooling: Callable, batch: Batch) -> Tensor:
        """Return the loss of a batch whose second half holds the shifted copies of its first."""
        scores, embeddings = module.score_and_embed(batch)
        return (
            imitation_loss(scores, batch, self.sharpness).mean()
            + self.contrast * info_nce_loss(*pooling(embeddings, batch).chunk(2))
            + self.consistency * torch.sub(*scores.softmax(1).chunk(2)).square().sum()
        )

    def create_pooling(self, embeddings: NodeEmbeddings) -> nn.Module:
        return _GraphPooling(*(part.shape[1] for part in embeddings))

    def append_shifted(self, batch: Batch) -> Batch:
        """Return `batch` followed by a shifted copy of each of its decisions."""
        copies = []
        for decision, state in zip(batch.decisions, batch.states, strict=True):
            is_continuous = torch.tensor(state.variables[:, VariableFeature.IS_CONTINUOUS])
            shift = self._draw_shift(is_continuous).numpy()
            copies.append(replace(decision, graph=shift_state(state, shift)))
        return Batch([*batch.decisions, *copies], batch.device)

    def shift_second_half(self, batch: StoreBatch) -> Batch:
        """Shift the second half of the decisions of `batch`, in place and on its device."""
        graph: Any = batch.full_graph
        owners = batch.target_owners
        shift = self._draw_shift(graph.variables[:, VariableFeature.IS_CONTINUOUS])
        shift *= owners >= len(batch.indices) // 2
        shift_graph(graph, shift, batch.has_solution[owners])
        return batch

    def _draw_shift(self, is_continuous: Tensor) -> Tensor:
        real_shift = torch.empty_like(is_continuous).uniform_(-self.max_shift, self.max_shift)
        return real_shift.where(is_continuous != 0, self._draw_integer_shift(is_continuous))

    def _draw_integer_shift(self, like: Tensor) -> Tensor:
        return torch.randint_like(like, -self.max_shift, self.max_shift + 1)


def shift_graph(graph: Any, shift: Tensor, has_solution: Tensor) -> None:
    """Change a `Graph` of tensors into that of the equivalent MILP in x̂ = x + s."""
    variables, constraints, (starts, sources, values), *_ = graph
    variables[:, VariableFeature.VALUE] += shift
    for feature in VariableFeature.BEST_VALUE, VariableFeature.AVERAGE_VALUE:
        variables[:, feature] += shift * has_solution
    is_shifted_binary = variables[:, VariableFeature.IS_BINARY] * (shift != 0)
    variables[:, VariableFeature.IS_BINARY] -= is_shifted_binary
    variables[:, VariableFeature.IS_INTEGER] += is_shifted_binary
    prefix_sums = nn.functional.pad((values * shift[sources]).double().cumsum(0), (1, 0))
    constraints[:, ConstraintFeature.SIDE] += prefix_sums[starts].diff()


def shift_state(state: BipartiteState, shift: np.ndarray) -> BipartiteState:
    """Return a copy of `state` with `shift_graph` applied."""
    nodes = torch.tensor(state.variables), torch.tensor(state.constraints)
    edges = map(torch.tensor, (state.row_starts, state.edge_variables, state.edge_values))
    shift_graph((*nodes, edges), torch.tensor(shift), torch.tensor(state.has_solution))
    return state._replace(variables=nodes[0].numpy(), constraints=nodes[1].numpy())


def info_nce_loss(originals: Tensor, copies: Tensor) -> Tensor:
    """−Σ_i log(exp(g_i·ĝ_i) / Σ_j exp(g_i·ĝ_j)), for embeddings of unit length."""
    return -(originals @ copies.T).log_softmax(1).diagonal().sum()


class _GraphPooling(nn.Module):
    """g = MLP(concat(c, v)), where c and v are each MLP(concat(max pool, mean pool))."""

    def __init__(self, constraint_width: int, variable_width: int) -> None:
        super().__init__()
        self.constraints = build_mlp(2 * constraint_width)
        self.variables = build_mlp(2 * variable_width)
        self.merge = build_mlp(2 * GRAPH_WIDTH)

    def forward(self, embeddings: NodeEmbeddings, batch: Batch) -> Tensor:
        rows, columns = map(_pool_nodes, embeddings, batch.node_grids, strict=True)
        merged = self.merge(torch.cat([self.constraints(rows), self.variables(columns)], 1))
        return nn.functional.normalize(merged)


def _pool_nodes(embeddings: Tensor, grid: NodeGrid) -> Tensor:
    """Return each decision's max pool and mean pool, which are 0 if it has no nodes."""
    if not len(embeddings):
        return embeddings.new_zeros(len(grid.mask), 2 * embeddings.shape[1])
    mask = grid.mask[..., None]
    nodes = embeddings.index_select(0, grid.indices.flatten()).unflatten(0, grid.mask.shape)
    maxima = nodes.masked_fill(~mask, -torch.inf).max(1).values.where(mask[:, 0], 0)
    return torch.cat([maxima, (nodes * mask).sum(1) / mask.sum(1).clamp(min=1)], 1)


def build_mlp(input_width: int) -> nn.Module:
    first, second = nn.Linear(input_width, GRAPH_WIDTH), nn.Linear(GRAPH_WIDTH, GRAPH_WIDTH)
    return nn.Sequential(first, nn.ReLU(), second)
