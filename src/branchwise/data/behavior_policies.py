"""The rules whose decisions are recorded."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from branchwise.features import node
from branchwise.networks.mlp import compute_stage_scores, get_stage_layers
from branchwise.networks.weights import Network
from branchwise.policy.graph_rule import Scorer, create_graph_scorer, score_node
from branchwise.scip.branchrule import BranchingCallback
from branchwise.scip.library import get_depth

STRONG_BRANCHING_PROBABILITY = 0.05
TABLEAU_CANDIDATE_COUNT = 24


class BranchingChoice(NamedTuple):
    """`variables[action]` is branched on. `variables` may be a subset of the candidates."""

    variables: np.ndarray
    action: int
    gains: np.ndarray | None = None
    record: bool = True


class BehaviorPolicy(Protocol):
    @property
    def consecutive(self) -> bool:
        """Whether it records every decision, as rewards and next states require."""

    def choose(
        self, scip: int, variables: np.ndarray, rng: np.random.Generator
    ) -> BranchingChoice: ...


@dataclass(frozen=True)
class HybridPolicy:
    """Full strong branching with `probability`, and pseudocost branching otherwise."""

    probability: float
    consecutive: bool = True
    uses_engine: bool = False
    """Whether the engine solves the children, which is faster and gives the same action."""

    def choose(self, scip: int, variables: np.ndarray, rng: np.random.Generator) -> BranchingChoice:
        if rng.random() < self.probability:
            if not self.uses_engine:
                return _strong_branch(scip, variables, node.NO_ITERATION_LIMIT)
            from branchwise.data.fast_strong_branching import compute_full_gains

            return _select_best(variables, compute_full_gains(scip, variables))
        action = int(node.compute_pseudocost_scores(scip, variables).argmax())
        return BranchingChoice(variables, action, record=self.consecutive)


BEHAVIOR_POLICIES = {
    "vhb": HybridPolicy(STRONG_BRANCHING_PROBABILITY),
    "fsb": HybridPolicy(1.0),
    "expert": HybridPolicy(STRONG_BRANCHING_PROBABILITY, consecutive=False),
}


@dataclass(frozen=True)
class GreedyPolicy:
    """Branches on the candidate with the highest score from a user-defined function."""

    scorer: Scorer
    consecutive = True

    def choose(self, scip: int, variables: np.ndarray, rng: np.random.Generator) -> BranchingChoice:
        return BranchingChoice(variables, int(score_node(self.scorer, scip, variables).argmax()))


@dataclass(frozen=True)
class StrongBranchingLabeler:
    """Follows a network, or pseudocosts, and labels a sample of nodes by strong branching.

    The labels cover the `top_count` best candidates and `random_count` others, so that the next
    network also sees poor candidates. Shallow nodes matter most and are sampled most often.
    """

    network: Network | None
    top_count: int = 10
    random_count: int = 6
    iteration_limit: int = 200
    consecutive = False

    def choose(self, scip: int, variables: np.ndarray, rng: np.random.Generator) -> BranchingChoice:
        if self.network and not self.network.is_for_search:  # which has no SCIP features
            ranking = np.argsort(-_compute_first_stage_scores(self.network, scip, variables))
        else:
            ranking = np.argsort(-node.compute_pseudocost_scores(scip, variables), kind="stable")
        if len(variables) == 1 or rng.random() > max(0.1, 0.6 - 0.06 * get_depth(scip)):
            return BranchingChoice(variables, int(ranking[0]), record=False)
        others = rng.permutation(ranking[self.top_count :])[: self.random_count]
        selected = np.concatenate([ranking[: self.top_count], others])
        return _strong_branch(scip, variables[selected], self.iteration_limit)


@dataclass(frozen=True)
class SamplingPolicy:
    """Samples from a network's softmax, as online reinforcement learning needs."""

    network: Network
    consecutive = True

    def choose(self, scip: int, variables: np.ndarray, rng: np.random.Generator) -> BranchingChoice:
        scores = _compute_first_stage_scores(self.network, scip, variables)
        if self.network.network_type == "local":
            top_indices = np.argsort(-scores)[:TABLEAU_CANDIDATE_COUNT]
            features = node.extract_candidate_features(scip, variables)[top_indices]
            variables = variables[top_indices]
            all_features = np.hstack([features, node.extract_tableau_features(scip, variables)])
            layers = get_stage_layers(self.network.weights, "pick")
            scores = compute_stage_scores(all_features, layers)
        return BranchingChoice(variables, int((scores + rng.gumbel(size=len(scores))).argmax()))


def create_behavior_rule(policy: BehaviorPolicy, seed: int) -> BranchingCallback:
    """Return `policy` as a branching rule that records nothing."""
    rng = np.random.default_rng(seed)

    def branch(scip: int) -> bool:
        variables = node.get_candidates(scip)
        if len(variables):
            choice = policy.choose(scip, variables, rng)
            node.branch_on_variable(scip, choice.variables[choice.action])
        return len(variables) > 0

    return branch


def _strong_branch(scip: int, variables: np.ndarray, iteration_limit: int) -> BranchingChoice:
    return _select_best(
        variables, node.compute_strong_branching_gains(scip, variables, iteration_limit)
    )


def _select_best(variables: np.ndarray, gains: np.ndarray) -> BranchingChoice:
    return BranchingChoice(variables, int(gains.prod(axis=1).argmax()), gains)


def _compute_first_stage_scores(network: Network, scip: int, variables: np.ndarray) -> np.ndarray:
    if network.network_type != "local":
        return score_node(create_graph_scorer(network), scip, variables)
    features = node.extract_candidate_features(scip, variables)
    return compute_stage_scores(features, get_stage_layers(network.weights, "screen"))
