"""Training the engine's network with the learners that train the others."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from branchwise.data.engine_decisions import EngineDecisions
from branchwise.data.transitions import Transitions
from branchwise.engine.schema import Feature
from branchwise.learners.batch import MASKED, Batch
from branchwise.learners.cambranch import CAMBranch, build_mlp
from branchwise.learners.modules import BranchingModule, SerializableModule
from branchwise.learners.search_controls import fit_controls
from branchwise.learners.torch_backend import fit_prenorm
from branchwise.learners.trainer import Learner, Trainer
from branchwise.learners.work_model import MIN_COST, WorkModel, fit_work_model
from branchwise.networks.mlp import compute_stage_hidden, get_stage_layers
from branchwise.networks.weights import ENGINE_STAGE, ENGINE_WIDTH, Network

_PRENORM_DECISION_COUNT, _SCORING_BATCH_SIZE = 2000, 1024


class EngineBatch(Batch):
    def __init__(self, features: Tensor, mask: Tensor, actions: Tensor, scores: Tensor) -> None:
        super().__init__((), features.device)
        self.features, self.mask, self.actions, self.strong_scores = features, mask, actions, scores


class EngineModule(SerializableModule):
    network_type = "engine"

    def score_stages(self, batch: Batch) -> list[Tensor]:
        return [self.score_and_embed(batch)[0]]

    def score_and_embed(self, batch: Any) -> tuple[Tensor, Any]:
        layers = get_stage_layers(self.get_weights(), ENGINE_STAGE)
        hidden = compute_stage_hidden(batch.features, layers)
        return (hidden @ layers[-1])[..., 0].masked_fill(~batch.mask, MASKED), hidden

    def fit_prenorms(self, batch: Any) -> None:
        fit_prenorm(self.get_weights(), ENGINE_STAGE, batch.features[batch.mask])


class EngineTrainer(Trainer):
    """A labeled candidate's score is its product score over the root of its expected work.

    Work alone suits the recorded trees best, but carries over worse to deeper ones.
    """

    def __init__(self, decisions: EngineDecisions, seed: int, is_labeled_only: bool) -> None:
        data: Any = decisions
        super().__init__(data, "engine", seed, holdout=False)
        self.decisions, self._is_labeled_only = decisions, is_labeled_only
        if is_labeled_only:
            self.training = np.flatnonzero(decisions.is_labeled)

    @cached_property
    def work_model(self) -> WorkModel:
        return fit_work_model(self.decisions)

    def train_network(self, learner: Learner) -> Network:
        module, indices = self.run(learner), np.arange(len(self.decisions))
        with torch.no_grad():
            batches = map(self.batch, self.batches(indices, _SCORING_BATCH_SIZE))
            scores = torch.cat([module(batch) for batch in batches]).numpy()
        network = module.export_rule()
        controls = fit_controls(self.decisions, self.work_model, scores)
        return replace(network, weights=network.weights | {f"{ENGINE_STAGE}/controls": controls})

    def batch(self, indices: np.ndarray, data: Any = None) -> Batch:
        batch = EngineBatch(*(torch.from_numpy(array[indices]) for array in self._arrays))
        batch.indices = torch.from_numpy(indices)
        return batch

    def build_transitions(self, form: str) -> Transitions:
        return self.work_model.build_transitions(self.decisions)

    def new_net(self, augment: Callable[[Batch], Batch] = lambda batch: batch) -> BranchingModule:
        indices = np.random.default_rng(self.seed).choice(self.training, _PRENORM_DECISION_COUNT)
        module = EngineModule()
        module.fit_prenorms(augment(self.batch(indices)))
        return module

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        data = self.decisions
        costs = np.maximum(self.work_model.compute_costs(data), MIN_COST)
        scores = data.products / np.sqrt(costs) * data.mask * data.is_labeled[:, None]
        scores /= np.maximum(scores.max(1, keepdims=True), 1e-30)
        # A learner that imitates counts the action as correct, so a labeled one is the best.
        actions = np.where(data.is_labeled & self._is_labeled_only, scores.argmax(1), data.actions)
        return np.ascontiguousarray(data.features), data.mask, actions, scores.astype(np.float32)


@dataclass(frozen=True, kw_only=True)
class EngineCAMBranch(CAMBranch):
    """Of the engine's features, a shift changes only a candidate's value and its being binary."""

    def create_pooling(self, embeddings: Any) -> nn.Module:
        return _CandidatePooling()

    def append_shifted(self, batch: Any) -> Batch:
        shifts = self._draw_integer_shift(batch.features[..., Feature.VALUE])
        shifted = shift_features(batch.features, shifts)
        pairs = [(tensor, tensor) for tensor in (batch.mask, batch.actions, batch.strong_scores)]
        return EngineBatch(*map(torch.cat, [(batch.features, shifted), *pairs]))


def shift_features(features: Tensor, shifts: Tensor) -> Tensor:
    shifted = features.clone()
    shifted[..., Feature.VALUE] += shifts
    shifted[..., Feature.IS_BINARY] *= shifts == 0
    return shifted


class _CandidatePooling(nn.Module):
    """g = MLP(concat(max pool, mean pool)) over the candidates, whose embeddings are at least 0."""

    def __init__(self) -> None:
        super().__init__()
        self.merge = build_mlp(2 * ENGINE_WIDTH)

    def forward(self, embeddings: Tensor, batch: Batch) -> Tensor:
        embeddings = embeddings * batch.mask[..., None]
        pools = embeddings.amax(1), embeddings.sum(1) / batch.mask.sum(1, keepdim=True)
        return nn.functional.normalize(self.merge(torch.cat(pools, 1)))
