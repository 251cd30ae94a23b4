"""The networks as torch modules with a common interface."""

from typing import Any

import numpy as np
import torch
from torch import nn

from branchwise.data.decision import get_feature_set
from branchwise.learners.batch import Batch
from branchwise.learners.torch_backend import FittingOperations, TorchOperations, fit_prenorm
from branchwise.networks.gcnn import NodeEmbeddings, apply_output_head, convolve
from branchwise.networks.mlp import compute_stage_scores, get_stage_layers
from branchwise.networks.weights import (
    LOCAL_STAGES,
    ROW_MEAN,
    Network,
    NetworkType,
    get_weight_shapes,
)


class BranchingModule(nn.Module):
    def score_stages(self, batch: Batch) -> list[torch.Tensor]:
        """Return padded scores per stage. The last stage selects; earlier stages filter."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> torch.Tensor:
        return self.score_stages(batch)[-1]

    def score_and_embed(self, batch: Batch) -> tuple[torch.Tensor, NodeEmbeddings]:
        """Return padded scores, and an embedding of every constraint and variable."""
        raise NotImplementedError

    def fit_prenorms(self, batch: Batch) -> None:
        pass

    def export_rule(self) -> Network:
        """Return a copy for use during solves."""
        raise NotImplementedError


class SerializableModule(BranchingModule):
    """A network that can be saved in a policy file."""

    network_type: NetworkType

    def __init__(self) -> None:
        super().__init__()
        for name, shape in get_weight_shapes(self.network_type).items():
            if name.endswith(("shift", "scale")):
                self.register_buffer(name, torch.full(shape, float(name.endswith("scale"))))
            else:
                initialize = nn.init.orthogonal_ if len(shape) == 2 else nn.init.zeros_
                self.register_parameter(name, nn.Parameter(initialize(torch.empty(shape))))

    def get_weights(self) -> dict[str, Any]:
        return self._parameters | self._buffers

    def export_rule(self) -> Network:
        arrays = {
            name: tensor.detach().cpu().numpy().copy()
            for name, tensor in self.get_weights().items()
        }
        return Network(self.network_type, arrays)


class LocalModule(SerializableModule):
    network_type = "local"

    def score_stages(self, batch: Batch) -> list[torch.Tensor]:
        weights = self.get_weights()
        return [
            batch.pad(compute_stage_scores(features, get_stage_layers(weights, stage)), mask)
            for stage, (features, mask) in zip(LOCAL_STAGES, _get_stage_inputs(batch), strict=True)
        ]

    def fit_prenorms(self, batch: Batch) -> None:
        for stage, (features, _) in zip(LOCAL_STAGES, _get_stage_inputs(batch), strict=True):
            fit_prenorm(self.get_weights(), stage, features)


class GraphModule(SerializableModule):
    network_type = "graph"

    def score_stages(self, batch: Batch) -> list[torch.Tensor]:
        ops = TorchOperations(self.get_weights())
        embeddings = convolve(ops, batch.subgraph)
        return [batch.pad(apply_output_head(ops, embeddings.variables))]

    def score_and_embed(self, batch: Batch) -> tuple[torch.Tensor, NodeEmbeddings]:
        ops = TorchOperations(self.get_weights())
        embeddings = convolve(ops, batch.full_graph)
        candidates = batch.select_candidates(embeddings.variables)
        return batch.pad(apply_output_head(ops, candidates)), embeddings

    @torch.no_grad()
    def fit_prenorms(self, batch: Batch) -> None:
        convolve(FittingOperations(self.get_weights()), batch.full_graph)


class MeanGraphModule(GraphModule):
    """Averages a constraint's messages, so that their scale does not grow with the row's length."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer(ROW_MEAN, torch.ones(1))


MODULE_CLASSES: dict[str, type[SerializableModule]] = {
    "local": LocalModule,
    "graph": GraphModule,
    "graph-mean": MeanGraphModule,
}


def get_network_features(network: Any) -> str:
    """Return the feature set that a named network or a user-defined module reads."""
    if not isinstance(network, str):
        return get_feature_set(network)
    return MODULE_CLASSES[network].network_type if network in MODULE_CLASSES else network


def _get_stage_inputs(batch: Batch) -> list[tuple[torch.Tensor, torch.Tensor]]:
    states = [decision.local for decision in batch.decisions if decision.local]
    is_top_k = np.zeros(batch.mask.shape, bool)
    decision_indices = np.repeat(np.arange(len(states)), [len(state.shortlist) for state in states])
    is_top_k[decision_indices, np.concatenate([state.shortlist for state in states])] = True
    top_k_mask = batch.to_tensor(is_top_k)
    features = batch.to_tensor(np.concatenate([state.features for state in states]))
    tableau = batch.to_tensor(np.concatenate([state.tableau for state in states]))
    second_stage_features = torch.cat([features[top_k_mask[batch.mask]], tableau], 1)
    return [(features, batch.mask), (second_stage_features, top_k_mask)]
