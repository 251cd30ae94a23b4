"""Imitation learning, as in Gasse et al."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from branchwise.data.decision import TIE_TOLERANCE
from branchwise.errors import require
from branchwise.learners.batch import MASKED, Batch
from branchwise.learners.modules import BranchingModule
from branchwise.learners.schedule import Schedule
from branchwise.learners.trainer import Trainer
from branchwise.validation import PositiveFloat


@dataclass(frozen=True, kw_only=True)
class Imitation(Schedule):
    """Minimises −log π(a|s). Candidates that tie with the action a also count as correct."""

    sharpness: PositiveFloat | None = None
    """If set, the target is instead proportional to the strong branching score to this power."""
    select: Literal["loss", "solving"] = "loss"
    """Whether the holdout loss or the validation solves choose the epoch."""

    def train(self, trainer: Trainer) -> BranchingModule:
        is_solving = self.select == "solving"
        require(trainer.solve_cost or not is_solving, "select=solving needs validation models")
        module = trainer.new_net()

        def compute_loss(batch: Batch) -> Tensor:
            stages = module.score_stages(batch)
            losses = [imitation_loss(scores, batch, self.sharpness) for scores in stages]
            return torch.stack(losses).sum(0).mean()

        step = trainer.create_step(compute_loss)

        def sample_losses(rng: np.random.Generator) -> list:
            return [step(rng.choice(trainer.training, self.batch_size))]

        validate = trainer.by_loss(lambda indices: compute_loss(trainer.batch(indices)))
        validate = trainer.by_solving(module) if is_solving else validate
        trainer.fit("imitation", module, sample_losses, self, validate)
        return module


def imitation_loss(scores: Tensor, batch: Batch, sharpness: float | None = None) -> Tensor:
    """Return the loss of each decision."""
    log_policy = scores.log_softmax(1)
    expert_scores = batch.strong_scores.scatter(1, batch.actions[:, None], 1.0) * (scores > MASKED)
    if sharpness is None:
        return -log_policy.masked_fill(expert_scores < TIE_TOLERANCE, MASKED).logsumexp(1)
    target = expert_scores**sharpness
    return -(target * log_policy).sum(1) / target.sum(1)
