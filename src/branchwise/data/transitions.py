"""Rewards and next states, in the forms that the same episodes give."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from branchwise.data.dataset import Dataset
from branchwise.data.episode import Episode
from branchwise.errors import require

NO_SUCCESSOR = -1
# SCIP's own epsilon. Dividing by the largest reward would amplify smaller changes.
_EPSILON = 1e-9
_MAX_GAP_BIN_COUNT, _MIN_GAP_BIN_SIZE = 30, 200
_WEAKER_CHILD_WEIGHT = 0.8  # as in SORREL

RewardFunction = Callable[[Episode], np.ndarray]
"""Returns one reward for each decision of an episode."""


@dataclass(frozen=True)
class Transitions:
    """For each decision of a data set. Its return is `reward + γ·mean(V(successors))`."""

    reward: np.ndarray
    successors: np.ndarray
    """One column for each successor. `NO_SUCCESSOR` marks a terminal state, whose value is 0."""
    is_observed: np.ndarray
    """False where a limit truncated the solve before the outcome was observed."""


def build_transitions(
    dataset: Dataset, form: str, reward_function: RewardFunction | None = None
) -> Transitions:
    """`reward_function` replaces the rewards of `form`."""
    builders: dict[str, Callable[[Episode], Transitions]] = {
        "sequence": _build_sequence_transitions,
        "tree": _build_tree_transitions,
        "weighted-tree": partial(_build_tree_transitions, weaker_weight=_WEAKER_CHILD_WEIGHT),
        "score": _build_score_transitions,
    }
    require(form in builders, f"transitions={form!r} must be one of {', '.join(builders)}")
    require(
        dataset.description["consecutive"],
        "this data skips decisions, so it has no rewards; collect with --behaviour vhb or fsb",
    )
    parts = [builders[form](episode) for episode in dataset.episodes]
    successors = [
        np.where(part.successors == NO_SUCCESSOR, NO_SUCCESSOR, part.successors + start)
        for part, start in zip(parts, dataset.starts, strict=False)
    ]
    is_observed = np.concatenate([part.is_observed for part in parts])
    if reward_function:
        reward = np.concatenate([_call_reward(reward_function, e) for e in dataset.episodes])
    elif form == "score":
        reward = _compute_score_rewards(dataset.episodes, is_observed)
    else:
        reward = np.nan_to_num(np.concatenate([part.reward for part in parts]), posinf=0, neginf=0)
        bounds = np.concatenate([episode.lp_bound for episode in dataset.episodes])
        reward[reward < _EPSILON * np.maximum(1, np.abs(bounds))] = 0
    return Transitions(reward, np.vstack(successors), is_observed)


def compute_subtree_sizes(episode: Episode) -> np.ndarray:
    """Return the node count of each decision's subtree. Every branching creates two nodes."""
    descendant_counts = np.full(len(episode), 2)
    for decision in reversed(range(len(episode))):
        if (parent := episode.parent[decision]) != NO_SUCCESSOR:
            descendant_counts[parent] += descendant_counts[decision]
    return descendant_counts + 1


def compute_child_gains(episode: Episode) -> tuple[np.ndarray, np.ndarray]:
    """Return the LP gains of each decision's two children, and its node's gap to the cutoff bound.

    A pruned child gains that gap. The cutoff bound is not recorded, but it exceeds the final bound
    and the LP bound of every node that is branched on later.
    """
    cutoffs = np.maximum.accumulate(episode.lp_bound[::-1])[::-1]
    if np.isfinite(final_bound := _get_final_bound(episode)):
        cutoffs = np.maximum(cutoffs, final_bound)
    children, gaps = _find_children(episode), cutoffs - episode.lp_bound
    gains = episode.lp_bound[children] - episode.lp_bound[:, None]
    gains = np.where(children == NO_SUCCESSOR, gaps[:, None], gains)
    gains[gains < _EPSILON * np.maximum(1, np.abs(episode.lp_bound[:, None]))] = 0
    return gains, gaps


def _compute_score_rewards(episodes: list[Episode], is_observed: np.ndarray) -> np.ndarray:
    """Return √(gain₁·gain₂), standardized among the decisions that have a similar gap.

    The gap limits both gains whatever the action, and no network sees it, so it is only noise.
    """
    episode_scores, episode_gaps = [], []
    for gains, gaps in map(compute_child_gains, episodes):
        unit = gains.mean() or 1.0
        episode_scores.append(np.sqrt(gains.prod(axis=1)) / unit)
        episode_gaps.append(gaps / unit)
    scores, gaps = np.concatenate(episode_scores), np.concatenate(episode_gaps)
    bin_count = min(_MAX_GAP_BIN_COUNT, len(gaps) // _MIN_GAP_BIN_SIZE)
    bins = np.searchsorted(np.quantile(gaps, np.linspace(0, 1, bin_count + 1)[1:-1]), gaps)
    rewards = np.zeros_like(scores)
    for bin_index in np.unique(bins[is_observed]):
        mask = is_observed & (bins == bin_index)
        rewards[mask] = (scores[mask] - scores[mask].mean()) / max(scores[mask].std(), 1e-3)
    return rewards


def _call_reward(function: RewardFunction, episode: Episode) -> np.ndarray:
    reward = np.asarray(function(episode), float)
    require(
        reward.shape == (len(episode),),
        f"{episode.path}: the reward function returned shape {reward.shape}, "
        f"expected ({len(episode)},): one reward for each decision",
    )
    require(np.isfinite(reward).all(), f"{episode.path}: the reward function returned NaN or inf")
    return reward


def _build_sequence_transitions(episode: Episode) -> Transitions:
    """Return the paper's form: the next decision in time, and the global dual bound's increase."""
    successors = np.append(np.arange(1, len(episode)), NO_SUCCESSOR)
    reward = np.abs(np.diff(episode.dual_bound, append=_get_final_bound(episode)))
    is_known = (successors != NO_SUCCESSOR) | episode.description["finished"]
    return Transitions(reward, successors[:, None], is_known)


def _build_score_transitions(episode: Episode) -> Transitions:
    """Return one-step transitions. Their rewards depend on the whole data set, so they are 0."""
    is_observed = _build_tree_transitions(episode).is_observed
    return Transitions(
        np.zeros(len(episode)), np.full((len(episode), 1), NO_SUCCESSOR), is_observed
    )


def _build_tree_transitions(episode: Episode, weaker_weight: float = 0.5) -> Transitions:
    """Return each node's children and their mean LP gain. A pruned child gains the entire gap."""
    children = _find_children(episode)
    pruned_bound = _get_final_bound(episode) if episode.description["finished"] else np.inf
    is_leaf = children == NO_SUCCESSOR
    bounds = np.minimum(np.where(is_leaf, pruned_bound, episode.lp_bound[children]), pruned_bound)
    gains = np.maximum(bounds - episode.lp_bound[:, None], 0)
    reward = weaker_weight * gains.min(axis=1) + (1 - weaker_weight) * gains.max(axis=1)
    return Transitions(reward, children, ~is_leaf.any(axis=1) | episode.description["finished"])


def _find_children(episode: Episode) -> np.ndarray:
    children = np.full((len(episode), 2), NO_SUCCESSOR)
    for child in np.flatnonzero(episode.parent != NO_SUCCESSOR):
        siblings = children[episode.parent[child]]
        siblings[int(siblings[0] != NO_SUCCESSOR)] = child
    return children


def _get_final_bound(episode: Episode) -> float:
    bound = episode.description["final_bound"]
    return np.inf if bound is None else bound
