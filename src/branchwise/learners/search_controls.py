"""Learning which child the engine visits first, and when strong branching pays."""

import itertools

import numpy as np
from scipy.optimize import minimize

from branchwise.data.engine_decisions import EngineDecisions
from branchwise.engine.schema import (
    DEFAULT_CONTROLS,
    HEADER,
    MAX_TRY_COUNT,
    MAX_TRY_DEPTH,
    Control,
    Header,
)
from branchwise.learners.work_model import WorkModel, compute_mean_work

_TRY_DEPTHS, _TRY_DEFICITS = (2, 4, 6, 8, 10, 13, MAX_TRY_DEPTH), (0, 2, 5, 10)
# A good candidate that a node misses is often taken just below it, so only part of a saving lasts.
_LASTING_FRACTION = 0.2
_ORDER_CONTROLS = [Control.FRACTIONALITY, Control.DOWN_CHILD, Control.DISTANCE]
# The penalty on each weight's squared distance from its default.
_ORDER_PENALTIES = np.array([20.0, 1.0, 1.0])


def fit_controls(data: EngineDecisions, model: WorkModel, scores: np.ndarray) -> np.ndarray:
    """`scores` are the network's, by decision and candidate."""
    controls = np.array(DEFAULT_CONTROLS, np.float32)
    controls[_ORDER_CONTROLS] = fit_order(data, controls[_ORDER_CONTROLS].astype(float))
    if data.is_labeled.any():
        controls[[Control.TRY_DEPTH, Control.TRY_DEFICIT]] = fit_tries(data, model, scores)
    return controls


def fit_order(data: EngineDecisions, defaults: np.ndarray) -> np.ndarray:
    """Fit a logit model of which of two open siblings holds the best solution, by priority."""
    start = Header.DOWN_FRACTIONALITY
    fractionality = data.records[:, HEADER, start : start + 2]
    is_down = np.broadcast_to([1.0, 0.0], fractionality.shape)
    terms = [data.select_actions(data.gains), fractionality, is_down, data.get_distances()]
    is_pair = (data.solution_sides >= 0) & (fractionality > 0).all(1)
    differences = np.diff(np.stack(terms, axis=-1)[is_pair], axis=1)[:, 0]
    differences *= (2 * data.solution_sides[is_pair] - 1)[:, None]

    def compute_loss(parameters: np.ndarray) -> float:
        log_slope, weights = parameters[0], parameters[1:]
        logits = np.exp(log_slope) * (differences @ np.r_[1, weights])
        penalty = _ORDER_PENALTIES @ (weights - defaults) ** 2 + log_slope**2
        return np.logaddexp(0, logits).sum() + penalty

    return minimize(compute_loss, np.r_[0, defaults]).x[1:]


def fit_tries(data: EngineDecisions, model: WorkModel, scores: np.ndarray) -> tuple[float, float]:
    """Replay each rule on the labeled decisions, and return the one with the least work."""
    rows = np.flatnonzero(data.is_labeled)[:, None]
    ranking = np.argsort(-np.where(data.mask, scores, -np.inf)[rows[:, 0]])[:, :MAX_TRY_COUNT]
    exists, products = data.mask[rows, ranking], data.products[rows, ranking]
    depths = np.maximum.accumulate(products, axis=1) ** -0.5
    deficits = scores[rows, ranking[:, :1]] - scores[rows, ranking]
    own_work = (data.lp_work / compute_mean_work(data)[:, None])[rows, ranking]
    child_work = _LASTING_FRACTION * model.predict_children(data)[rows, ranking]

    def compute_work(rule: tuple[float, float]) -> float:
        min_depths = rule[0] + rule[1] * deficits[:, 1:] + np.arange(1, MAX_TRY_COUNT)
        is_due = (min_depths < depths[:, :-1]) & (depths[:, :-1] < MAX_TRY_DEPTH)
        is_tried = np.c_[exists[:, 0], is_due & exists[:, 1:]].cumprod(1)
        chosen = (products * is_tried).argmax(1)[:, None]
        total = (own_work * is_tried).sum(1) + np.take_along_axis(child_work, chosen, 1)[:, 0]
        return float(total.sum())

    return min(itertools.product(_TRY_DEPTHS, _TRY_DEFICITS), key=compute_work)
