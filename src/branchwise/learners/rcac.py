"""Ranking-constrained actor-critic."""

import copy
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from branchwise.errors import require
from branchwise.learners.batch import MASKED, Batch
from branchwise.learners.modules import BranchingModule
from branchwise.learners.ranker import PaperRanker, Ranker
from branchwise.learners.td_targets import TdTargets
from branchwise.learners.trainer import Trainer
from branchwise.validation import PositiveFloat, PositiveInt, UnitInterval

_RANKING_BATCH_SIZE = 256
# Brings the scores of a critic that starts as the ranker near the scale of the rewards.
_PRETRAINED_VALUE_SCALE = 0.1


@dataclass(frozen=True, kw_only=True)
class PaperRCAC(PaperRanker):
    """Trains the ranker G, then an actor π and a critic Q restricted to G's top k candidates.

    Critic: Huber(Q(s,a) − r − γ·E[Q'(s',a')]). Actor: −E[Q(s,a)] − log Σ_top-k π(a|s).
    Both expectations are under π renormalised over the top k. π starts as a copy of G.
    """

    top_k: PositiveInt = 5
    discount: UnitInterval = 0.9
    """γ"""
    tau: UnitInterval = 0.999
    keep: Literal["actor", "best"] = "actor"
    """`actor`, or `best` for whichever of π and G does better on the validation solves."""
    ranker: str = ""
    """A policy file whose network is G, which is then not trained again."""
    pretrain_critic: bool = False
    """Whether Q starts as a copy of G."""
    temperature: PositiveFloat | None = None
    """If set, the actor minimises `soft_actor_loss` instead."""
    normalize_values: bool = False
    """Whether the actor's E[Q] is divided by the mean of |Q| over the top k, as in SORREL."""

    def train(self, trainer: Trainer) -> BranchingModule:
        require(self.keep == "actor" or trainer.solve_cost, "keep=best needs validation models")
        ranker = trainer.stored_net(self.ranker) if self.ranker else super().train(trainer)
        actor = copy.deepcopy(ranker)
        critic = copy.deepcopy(ranker) if self.pretrain_critic else trainer.new_net()
        value_scale = _PRETRAINED_VALUE_SCALE if self.pretrain_critic else 1.0
        top_k = _TopKCache(trainer, ranker, self.top_k)
        td = TdTargets(trainer, critic, self.transitions, self.discount, self.tau)

        @torch.no_grad()
        def compute_next_values(next_batch: Batch) -> Tensor:
            if not td.has_successors:
                return torch.zeros(1, device=trainer.device)
            values = value_scale * td.target_network(next_batch)
            return compute_expected_value(actor(next_batch), values, top_k.get_mask(next_batch))

        def compute_loss(batch: Batch, next_batch: Batch) -> Tensor:
            values, scores, mask = value_scale * critic(batch), actor(batch), top_k.get_mask(batch)
            returns = td.compute_returns(batch, compute_next_values(next_batch))
            critic_loss = nn.functional.huber_loss(batch.gather_actions(values), returns)
            values = values.detach()
            if self.temperature:
                return critic_loss + soft_actor_loss(scores, values, mask, self.temperature)
            if self.normalize_values:
                values = normalize_values(values, mask)
            return critic_loss + actor_loss(scores, values, mask)

        modules = nn.ModuleList([actor, critic, td.target_network])
        step = trainer.create_step(compute_loss)
        if trainer.store:
            top_k.update(np.arange(len(trainer.data)), _RANKING_BATCH_SIZE)

        def sample_losses(rng: np.random.Generator) -> list:
            index_arrays = td.sample(rng, self.batch_size)
            top_k.update(np.concatenate(index_arrays), self.batch_size)
            return [step(*index_arrays)]

        validate = trainer.by_solving(actor)
        trainer.fit("actor", modules, sample_losses, self, validate, td.soft_update_target)
        trainer.findings["actor_outside_top_k"] = top_k.compute_outside_fraction(actor)
        if self.keep == "best" and trainer.solve_cost:
            is_ranker_better = trainer.solve_cost(ranker) < trainer.solve_cost(actor)
            trainer.findings["kept"] = "ranker" if is_ranker_better else "actor"
            return ranker if is_ranker_better else actor
        return actor


@dataclass(frozen=True, kw_only=True)
class RCAC(Ranker, PaperRCAC):
    """RCAC with the defaults of `Ranker`, and a critic whose values can move the actor."""

    pretrain_critic: bool = True
    temperature: PositiveFloat | None = 0.5


def normalize_values(values: Tensor, mask: Tensor) -> Tensor:
    """Return `values` divided by the mean of their magnitudes over `mask`."""
    return values / ((values * mask).abs().sum() / mask.sum() + 1e-8)


def standardize_values(values: Tensor, mask: Tensor) -> Tensor:
    """Return `values` with mean 0 over each row of `mask`, and variance 1 over all of it."""
    means = (values * mask).sum(1, keepdim=True) / mask.sum(1, keepdim=True)
    centered = (values - means) * mask
    return centered / ((centered.square().sum() / mask.sum()).sqrt() + 1e-8)


def compute_expected_value(scores: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """Return E[Q(s,a)], with a from π renormalised over `mask`."""
    return (scores.masked_fill(~mask, MASKED).softmax(1) * values.masked_fill(~mask, 0)).sum(1)


def actor_loss(scores: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    log_top_k_mass = scores.log_softmax(1).masked_fill(~mask, MASKED).logsumexp(1)
    return -(compute_expected_value(scores, values, mask) + log_top_k_mass).mean()


def soft_actor_loss(scores: Tensor, values: Tensor, mask: Tensor, temperature: float) -> Tensor:
    """Return π's cross-entropy to softmax(Q / T) over `mask`, the maximiser of E[Q] + T·entropy.

    The gradient of E[Q] vanishes once π is sharp, so π would keep the untrained critic's choice.
    """
    logits = standardize_values(values, mask) / temperature
    return -(logits.masked_fill(~mask, MASKED).softmax(1) * scores.log_softmax(1)).sum(1).mean()


class _TopKCache:
    """The frozen ranker's top k candidates, computed once per decision."""

    def __init__(self, trainer: Trainer, ranker: BranchingModule, k: int) -> None:
        self._trainer, self._ranker = trainer, ranker
        self._top_indices = torch.zeros((len(trainer.data), k), device=trainer.device).long()
        self._is_cached = np.zeros(len(trainer.data), bool)

    @torch.no_grad()
    def update(self, indices: np.ndarray, batch_size: int) -> None:
        """Rank the decisions among `indices` that are not cached yet."""
        missing = np.unique(indices[~self._is_cached[indices]])
        self._is_cached[missing] = True
        for batch in map(self._trainer.batch, self._trainer.batches(missing, batch_size)):
            scores = self._ranker(batch)
            top_scores, top_indices = scores.topk(min(self._top_indices.shape[1], scores.shape[1]))
            # With fewer than k candidates, the best index is repeated.
            top_indices = top_indices.where(top_scores > MASKED, top_indices[:, :1])
            self._top_indices[batch.indices] = top_indices[:, :1]
            self._top_indices[batch.indices, : top_indices.shape[1]] = top_indices

    def get_mask(self, batch: Batch) -> Tensor:
        return torch.zeros_like(batch.mask).scatter_(1, self._top_indices[batch.indices], True)

    @torch.no_grad()
    def compute_outside_fraction(self, actor: BranchingModule) -> float:
        outside_count = 0
        for indices in self._trainer.batches(self._trainer.validation):
            self.update(indices, len(indices))
            batch = self._trainer.batch(indices)
            actions = actor(batch).argmax(1, keepdim=True)
            outside_count += int((~self.get_mask(batch).gather(1, actions)).sum())
        return outside_count / len(self._trainer.validation)
