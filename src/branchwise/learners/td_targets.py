"""Temporal difference targets, shared by RCAC and CQL."""

import copy

import numpy as np
import torch
from torch import Tensor

from branchwise.data.transitions import NO_SUCCESSOR
from branchwise.errors import require
from branchwise.learners.batch import Batch
from branchwise.learners.modules import BranchingModule
from branchwise.learners.trainer import Trainer


class TdTargets:
    """Scaled rewards, and the target network Q' of `critic`."""

    def __init__(
        self, trainer: Trainer, critic: BranchingModule, form: str, discount: float, tau: float
    ) -> None:
        transitions = trainer.build_transitions(form)
        self._critic, self._discount, self._tau = critic, discount, tau
        self.target_network = copy.deepcopy(critic).requires_grad_(False)
        self.indices = trainer.training[transitions.is_observed[trainer.training]]
        require(len(self.indices), "the data set has no decision with a known successor")
        self._successors = transitions.successors
        self.has_successors = bool((self._successors != NO_SUCCESSOR).any())
        reward = transitions.reward
        # One-step rewards have no return to keep small, and a network fits unit variance best.
        scale = (
            np.abs(reward[self.indices]).max()
            if self.has_successors
            else reward[self.indices].std()
        )
        reward = reward / (scale or 1)
        self._reward = torch.tensor(reward, device=trainer.device).float()
        self._has_successor = torch.tensor(self._successors != NO_SUCCESSOR, device=trainer.device)

    def sample(self, rng: np.random.Generator, batch_size: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of random decisions, and of their successors, which is never empty."""
        indices = rng.choice(self.indices, batch_size)
        successors = self._successors[indices]
        successors = successors[successors != NO_SUCCESSOR]
        return indices, successors if len(successors) else indices[:1]

    def compute_returns(self, batch: Batch, next_values: Tensor) -> Tensor:
        """Return r + γ·V(s'), with V averaged over the successors and 0 at terminal states."""
        exists = self._has_successor[batch.indices]
        rows = (exists.flatten().cumsum(0) - 1).view_as(exists)
        values = next_values[rows].where(exists, 0)
        return self._reward[batch.indices] + self._discount * values.mean(1)

    @torch.no_grad()
    def soft_update_target(self) -> None:
        """θ' ← τθ' + (1 − τ)θ"""
        targets, parameters = self.target_network.parameters(), self._critic.parameters()
        torch._foreach_lerp_(list(targets), list(parameters), 1 - self._tau)
