"""A researcher's own features, network, reward and learner.

Usage: python examples/own_method.py [MODELS [SAMPLES]]
Without MODELS it generates auctions. It writes `own-data/` and `own.policy`.
"""

import sys
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

import branchwise
from branchwise.data.transitions import compute_subtree_sizes
from branchwise.learners.imitation import imitation_loss
from branchwise.learners.schedule import Schedule


def get_pseudocosts(model, state):
    """Extra features: each variable's down and up pseudocost, relative to their mean."""
    variables = [column.getVar() for column in model.getLPColsData()]
    costs = np.array([[model.getVarPseudocost(v, up) for up in (0, 1)] for v in variables])
    return np.log1p(costs / (costs.mean() or 1))


class Network(nn.Module):
    """One pass of messages from the constraints to the variables."""

    extra_features = staticmethod(get_pseudocosts)

    def __init__(self, width=32):
        super().__init__()
        self.rows = nn.Sequential(nn.Linear(5, width), nn.ReLU())
        self.variables = nn.Linear(19 + 2, width)
        self.head = nn.Sequential(
            nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1)
        )

    def forward(self, row_features, edge_index, edge_features, variable_features):
        rows, columns = edge_index
        messages = edge_features * self.rows(row_features)[rows]
        return self.head(self.variables(variable_features).index_add(0, columns, messages))


def reward_small_subtrees(episode):
    return -np.log(compute_subtree_sizes(episode))


@dataclass(frozen=True, kw_only=True)
class WeightedImitation(Schedule):
    """Minimises −w·log π(a|s), with w proportional to exp(r / temperature)."""

    temperature: float = 4.0

    def train(self, trainer):
        network = trainer.new_net()
        rewards = trainer.build_transitions("tree").reward
        weights = np.exp((rewards - rewards.max()) / self.temperature)
        weights = torch.tensor(weights / weights.mean(), device=trainer.device).float()

        def compute_loss(indices):
            batch = trainer.batch(indices)
            return (weights[batch.indices] * imitation_loss(network(batch), batch)).mean()

        def sample_losses(rng):
            yield compute_loss(rng.choice(trainer.training, self.batch_size))

        trainer.fit("weighted", network, sample_losses, self, trainer.by_loss(compute_loss))
        return network


def main(models=None, samples=2000):
    models = models or branchwise.generate("auction", "own-models", count=20)
    data = branchwise.collect(
        models,
        "own-data",
        samples=int(samples),
        features=["graph"],
        extra_features=get_pseudocosts,
        protocol="paper",
    )
    trained = branchwise.train(
        data,
        "own.policy",
        method=WeightedImitation(epochs=5, batches=len(data) // 32 + 1),
        network=Network,
        reward=reward_small_subtrees,
        overwrite=True,
    )
    print(trained.summary())

    policy = branchwise.load("own.policy", network=Network)
    print(branchwise.solve(data.episodes[0].description["model"], policy).summary())


if __name__ == "__main__":
    main(*sys.argv[1:])
