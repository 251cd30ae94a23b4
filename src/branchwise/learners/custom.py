"""A user-defined torch module as a network for any learner."""

from typing import Any

import torch

from branchwise.learners.batch import Batch
from branchwise.learners.modules import BranchingModule
from branchwise.learners.torch_dataset import TorchDataset
from branchwise.networks.custom import CustomNetwork, create_custom_network
from branchwise.networks.gcnn import NodeEmbeddings
from branchwise.networks.torch_adapter import call_module, create_module, create_observation

__all__ = ["CustomModule", "TorchDataset"]


class CustomModule(BranchingModule):
    """Wraps a module that maps an `Observation`'s four tensors to one score for each variable.

    It may return `(scores, constraint_vectors, variable_vectors)` instead, for CAMBranch to pool.
    Otherwise CAMBranch pools the scores.
    """

    def __init__(self, source: Any) -> None:
        super().__init__()
        self.module = create_module(source)

    def score_stages(self, batch: Batch) -> list[torch.Tensor]:
        return [self.score_and_embed(batch)[0]]

    def score_and_embed(self, batch: Batch) -> tuple[torch.Tensor, NodeEmbeddings]:
        scores, embeddings = call_module(self.module, create_observation(batch.graph, batch.device))
        return batch.pad(batch.select_candidates(scores)), embeddings

    def export_rule(self) -> CustomNetwork:
        return create_custom_network(self.module)
