"""Online REINFORCE on the tree MDP, after Scavuzzo et al."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from branchwise.data.transitions import compute_subtree_sizes
from branchwise.errors import require
from branchwise.learners.modules import BranchingModule
from branchwise.learners.schedule import Schedule
from branchwise.learners.trainer import Trainer
from branchwise.validation import NonNegativeFloat, PositiveFraction, PositiveInt


@dataclass(frozen=True, kw_only=True)
class TreeMDP(Schedule):
    """Minimises |subtree(s)|·log π(a|s) − β·H(π(·|s)) on nodes of episodes sampled from π."""

    rate: NonNegativeFloat = 1e-6
    batches: PositiveInt = 10
    epochs: PositiveInt = 1500
    cut_after: PositiveInt = 1500
    stop_after: PositiveInt = 1500
    entropy: NonNegativeFloat = 1e-5
    """β"""
    node_share: PositiveFraction = 0.05
    episodes: PositiveInt = 10
    """Solves for each update."""
    search: Literal["objective-limit", "depth-first"] = "objective-limit"
    """Either mode makes a subtree independent of the others."""

    def train(self, trainer: Trainer) -> BranchingModule:
        require(trainer.rollouts, "tmdp learns online, so it needs a directory of models")
        module = trainer.new_net()

        def sample_losses(rng: np.random.Generator) -> Iterator[torch.Tensor]:
            assert trainer.rollouts
            data = trainer.rollouts(module, self.episodes, self.search, int(rng.integers(2**31)))
            if not len(data):
                return
            subtree_sizes = np.concatenate(
                [compute_subtree_sizes(episode) for episode in data.episodes]
            )
            sampled = rng.choice(len(data), math.ceil(self.node_share * len(data)), replace=False)
            for indices in trainer.batches(sampled, self.batch_size):
                batch = trainer.batch(indices, data)
                for scores in module.score_stages(batch):
                    log_policy = scores.log_softmax(1)
                    entropy = -(log_policy.exp() * log_policy).sum(1)
                    cost = batch.to_tensor(subtree_sizes[indices]) * batch.gather_actions(
                        log_policy
                    )
                    yield (cost - self.entropy * entropy).sum() / len(sampled)

        trainer.fit("tmdp", module, sample_losses, self, trainer.by_solving(module))
        return module
