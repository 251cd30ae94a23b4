"""Top-k accuracy of a branching rule on stored decisions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from branchwise.data.dataset import Dataset
from branchwise.data.decision import TIE_TOLERANCE, Decision, get_feature_set
from branchwise.errors import require
from branchwise.networks.mlp import compute_stage_scores, get_stage_layers
from branchwise.networks.weights import Network
from branchwise.policy.graph_rule import Scorer, create_graph_scorer, score_candidates

TOP_KS = (1, 5, 10)
STRONG_BRANCHING, RECORDED_ACTION = "strong branching", "the recorded action"
_MAX_SCORED_DECISIONS = 20_000


@dataclass(frozen=True)
class Accuracy:
    """The fractions of decisions with a best candidate of `target` among the rule's top k."""

    top_1: float
    top_5: float
    top_10: float
    decisions: int
    target: str

    def get_fractions(self) -> list[float]:
        return [self.top_1, self.top_5, self.top_10]

    def __str__(self) -> str:
        pairs = zip(TOP_KS, self.get_fractions(), strict=True)
        fractions = ", ".join(f"top {k} {fraction:.1%}" for k, fraction in pairs)
        return f"{fractions}, against {self.target} on {self.decisions} decisions"


def compute_accuracy(
    network: Network, data: Dataset, indices: Sequence[int] | None = None
) -> Accuracy:
    """Score the decisions that have strong branching scores, or else all recorded actions."""
    indices = range(len(data)) if indices is None else indices
    require(
        not network.is_for_search,
        "an engine network only runs inside the search, so it can't score a data set's decisions",
    )
    is_local = network.network_type == "local"
    scorer = None if is_local else create_graph_scorer(network)
    features = "local" if is_local else get_feature_set(scorer)
    data.require_features(features)
    labeled = _select_labeled(data, indices)
    ranks = []
    for index in labeled or indices[:_MAX_SCORED_DECISIONS]:
        decision = data.get_decision(index, features)
        ranks.append(compute_rank(_score_decision(network, scorer, decision), decision))
    top_1, top_5, top_10 = (float(np.mean(np.less(ranks, k))) for k in TOP_KS)
    target = STRONG_BRANCHING if labeled else RECORDED_ACTION
    return Accuracy(top_1, top_5, top_10, len(ranks), target)


def compute_rank(scores: np.ndarray, decision: Decision) -> int:
    """Return the best rank under `scores` of the action and the candidates that tie with it."""
    expert_scores = decision.gains.astype(float).prod(axis=1)
    is_best = (expert_scores > 0) & (expert_scores >= TIE_TOLERANCE * expert_scores.max())
    is_best[decision.action] = True
    return int(is_best[np.argsort(-scores, kind="stable")].argmax())


def _select_labeled(data: Dataset, indices: Iterable[int]) -> list[int]:
    labeled = []
    for index in indices:
        if data.get_decision(index, "").gains.any():
            labeled.append(index)
            if len(labeled) == _MAX_SCORED_DECISIONS:
                break
    return labeled


def _score_decision(network: Network, scorer: Scorer | None, decision: Decision) -> np.ndarray:
    if scorer and decision.graph:
        return score_candidates(scorer, decision.graph)
    assert decision.local
    # The stored tableau features always cover the action, which would flatter the second stage.
    return compute_stage_scores(
        decision.local.features, get_stage_layers(network.weights, "screen")
    )
