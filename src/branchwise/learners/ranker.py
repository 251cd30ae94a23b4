"""RCAC's ranker: imitation with extra weight on decisions that had a high reward."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from branchwise.learners.batch import Batch
from branchwise.learners.imitation import imitation_loss
from branchwise.learners.modules import BranchingModule
from branchwise.learners.schedule import OfflineSchedule, TransitionForm
from branchwise.learners.trainer import Trainer
from branchwise.validation import NonNegativeFloat, PositiveInt, UnitInterval


@dataclass(frozen=True, kw_only=True)
class PaperRanker(OfflineSchedule):
    """Minimises −(λ·1[r > ζ] + 1)·log G(a|s). ζ is the median reward: 0 if they are sparse."""

    bonus: NonNegativeFloat = 5.0
    """λ"""
    quantile: UnitInterval = 0.5
    """ζ, as a quantile of the rewards."""

    def train(self, trainer: Trainer) -> BranchingModule:
        ranker = trainer.new_net()
        reward = trainer.build_transitions(self.transitions).reward
        weights = self.bonus * (reward > np.quantile(reward[trainer.training], self.quantile)) + 1
        cumulative_weights = weights[trainer.training].cumsum()

        def compute_losses(batch: Batch) -> Tensor:
            losses = [imitation_loss(scores, batch) for scores in ranker.score_stages(batch)]
            return torch.stack(losses).sum(0)

        step = trainer.create_step(lambda batch: compute_losses(batch).mean())

        def sample_losses(rng: np.random.Generator) -> list:
            # Sampling by weight has the same optimum as weighting the loss, with less variance.
            draws = rng.uniform(0, cumulative_weights[-1], self.batch_size)
            return [step(trainer.training[cumulative_weights.searchsorted(draws)])]

        def compute_validation_loss(indices: np.ndarray) -> Tensor:
            batch = trainer.batch(indices)
            return (compute_losses(batch) * batch.to_tensor(weights[indices])).mean()

        validate = trainer.by_solving(ranker) or trainer.by_loss(compute_validation_loss)
        trainer.fit("ranker", ranker, sample_losses, self, validate)
        return ranker


@dataclass(frozen=True, kw_only=True)
class Ranker(PaperRanker):
    """The ranker with a reward that depends on the action, and a short annealed schedule."""

    transitions: TransitionForm = "score"
    bonus: NonNegativeFloat = 30.0
    quantile: UnitInterval = 0.8
    rate: NonNegativeFloat = 2e-3
    epochs: PositiveInt = 2
    anneal: bool = True
