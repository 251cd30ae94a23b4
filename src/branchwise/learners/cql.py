"""Conservative Q-learning."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from branchwise.learners.batch import Batch
from branchwise.learners.modules import BranchingModule
from branchwise.learners.schedule import OfflineSchedule
from branchwise.learners.td_targets import TdTargets
from branchwise.learners.trainer import Trainer
from branchwise.validation import NonNegativeFloat, UnitInterval


@dataclass(frozen=True, kw_only=True)
class CQL(OfflineSchedule):
    """Minimises Huber(Q(s,a) − r − γ·max Q'(s',·)) + α·(logsumexp Q(s,·) − Q(s,a))."""

    alpha: NonNegativeFloat = 1.0
    discount: UnitInterval = 0.9
    """γ"""
    tau: UnitInterval = 0.999

    def train(self, trainer: Trainer) -> BranchingModule:
        critic = trainer.new_net()
        td = TdTargets(trainer, critic, self.transitions, self.discount, self.tau)

        def compute_loss(batch: Batch, next_batch: Batch) -> Tensor:
            returns = td.compute_returns(batch, td.target_network(next_batch).amax(1))
            losses = []
            for values in critic.score_stages(batch):
                action_values = batch.gather_actions(values)
                conservative_penalty = (values.logsumexp(1) - action_values).mean()
                td_loss = nn.functional.huber_loss(action_values, returns)
                losses.append(td_loss + self.alpha * conservative_penalty)
            return torch.stack(losses).sum()

        step = trainer.create_step(compute_loss)

        def sample_losses(rng: np.random.Generator) -> list:
            return [step(*td.sample(rng, self.batch_size))]

        modules = nn.ModuleList([critic, td.target_network])
        validate = trainer.by_solving(critic)
        trainer.fit("cql", modules, sample_losses, self, validate, td.soft_update_target)
        return critic
