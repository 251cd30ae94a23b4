import numpy as np

from branchwise.primal.neighborhoods import select_start_fixings
from branchwise.primal.prediction import RootLp, align_history, fit_predictor, predict_stability


def create_root(rng, keys):
    features = np.column_stack([np.ones(len(keys)), rng.random((len(keys), 5))])
    return RootLp(keys, np.zeros(len(keys)), features)


def test_names_identify_the_variables_that_change_in_any_order():
    rng, keys = np.random.default_rng(0), np.arange(200, dtype=np.uint32)
    orders = [rng.permutation(keys) for _ in range(7)]
    roots = [create_root(rng, order) for order in orders]
    history, weights = fit_predictor(roots[1:], [1.0 * (order < 30) for order in orders[1:]])
    stability = predict_stability(roots[0], history, weights)
    assert stability[orders[0] < 30].max() < 0.1 < 0.9 < stability[orders[0] >= 30].min()


def test_features_predict_where_names_do_not_persist():
    rng = np.random.default_rng(0)
    roots = [create_root(rng, np.arange(200 * k, 200 * k + 200, dtype=np.uint32)) for k in range(7)]
    changes = [root.features[:, 1] > 0.7 for root in roots]
    history, weights = fit_predictor(roots[1:], [1.0 * is_changed for is_changed in changes[1:]])
    assert len(align_history(roots[0], history)) == 0
    assert ((predict_stability(roots[0], history, weights) < 0.5) == changes[0]).mean() > 0.9


def test_a_solution_does_not_predict_itself():
    rng, keys = np.random.default_rng(0), np.arange(400, dtype=np.uint32)
    roots, solutions = [create_root(rng, keys) for _ in range(3)], rng.integers(0, 2, (3, 400))
    history, weights = fit_predictor(roots, list(solutions))
    assert abs(predict_stability(roots[0], history, weights) - 0.5).mean() < 0.1


def test_starts_free_the_fractional_and_least_stable_variables_and_repair_the_nearest_solution():
    values, stability = np.array([0.5] * 4 + [1.0] * 36), np.linspace(1, 0, 40)
    past = np.array([[1.0] * 20 + [0.0] * 20])
    first, repair, *larger = (
        np.flatnonzero(np.isnan(f)).tolist() for f in select_start_fixings(values, stability, past)
    )
    assert first == [0, 1, 2, 3, 39]
    assert repair == [0, 1, 2, 3, *range(20, 40)]
    assert [len(free) for free in larger] == [10, 24]
