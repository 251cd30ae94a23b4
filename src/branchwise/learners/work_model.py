"""How much work a subtree takes, which turns strong branching gains and trees into costs."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from branchwise.data.engine_decisions import EngineDecisions
from branchwise.data.transitions import NO_SUCCESSOR, Transitions

_DEPTH_OFFSET, _MIN_DEPTH, _MAX_DEPTH = 0.3, 0.5, 30.0
# A child that gains nearly the whole cutoff gap is pruned.
_PRUNED_FRACTION = 0.998
# The prior of both slopes, and its weight in pairs of siblings.
_PRIOR_SLOPES, _PRIOR_WEIGHT = np.array([1.0, 0.3]), 3.0
_MAX_ADVANTAGE = 2.0
MIN_COST = 1e-2


@dataclass(frozen=True)
class WorkModel:
    """log(work / a node's own work) = intercept + slopes · (log(depth + offset), depth)"""

    intercept: float
    slopes: np.ndarray

    def predict(self, depths: np.ndarray) -> np.ndarray:
        """Return a subtree's work, in units of one node's."""
        return np.exp(self.intercept + _expand(depths) @ self.slopes)

    def compute_costs(self, data: EngineDecisions) -> np.ndarray:
        """Return each candidate's work with that of its subtrees, in units of one node's."""
        own_work = data.lp_work / compute_mean_work(data)[:, None]
        return own_work + self.predict_children(data)

    def predict_children(self, data: EngineDecisions) -> np.ndarray:
        depths = np.maximum(data.depths, _MIN_DEPTH)[:, None, None]
        is_open = data.gains < _PRUNED_FRACTION * depths
        return (self.predict(depths - data.gains) * is_open).sum(2)

    def build_transitions(self, data: EngineDecisions) -> Transitions:
        """Return tree transitions whose cost is the work of the subtree.

        The reward is the logarithm of the work expected before the decision over that after it, so
        a return is the log ratio of a subtree's expected to its actual work.
        """
        own_work = data.select_actions(data.lp_work) / np.median(compute_mean_work(data))
        cost = own_work + data.select_actions(self.predict_children(data))
        reward = np.log(
            self.predict(np.maximum(data.depths, _MIN_DEPTH)) / np.maximum(cost, MIN_COST)
        )
        reward = np.clip(reward - np.median(reward), -_MAX_ADVANTAGE, _MAX_ADVANTAGE)
        return Transitions(reward, data.children, np.isfinite(data.subtree_work))


def fit_work_model(data: EngineDecisions) -> WorkModel:
    """Fit the slopes to siblings, which differ in their gains but not in instance or incumbent."""
    is_pair = (data.children != NO_SUCCESSOR).all(1) & np.isfinite(data.subtree_work)
    depths = data.depths[:, None] - data.select_actions(data.gains)
    is_pair &= (depths > 0).all(1)
    log_work = np.log(np.maximum(data.subtree_work, 1e-9))
    inputs = np.diff(_expand(depths[is_pair]), axis=1)[:, 0]
    targets = np.diff(log_work[data.children[is_pair]], axis=1)[:, 0]
    slopes, _ = nnls(
        np.vstack([inputs, _PRIOR_WEIGHT * np.eye(2)]),
        np.r_[targets, _PRIOR_WEIGHT * _PRIOR_SLOPES],
    )
    is_known = np.isfinite(log_work) & (data.depths > 0)
    residuals = (
        log_work - np.log(np.median(compute_mean_work(data))) - _expand(data.depths) @ slopes
    )
    return WorkModel(float(np.median(residuals[is_known])) if is_known.any() else 0.0, slopes)


def compute_mean_work(data: EngineDecisions) -> np.ndarray:
    """Return the mean work of the LPs of each decision's tried candidates."""
    return np.maximum(data.lp_work.sum(1) / np.maximum((data.lp_work > 0).sum(1), 1), 1e-9)


def _expand(depths: np.ndarray) -> np.ndarray:
    depths = np.clip(depths, 0, _MAX_DEPTH)
    return np.stack([np.log(depths + _DEPTH_OFFSET), depths], axis=-1)
