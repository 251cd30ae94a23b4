"""Recording in the engine, and training its network."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from support import create_random_network

import branchwise
from branchwise.data.engine_decisions import build_decisions, load_decisions
from branchwise.data.engine_recorder import record_searches
from branchwise.data.transitions import NO_SUCCESSOR
from branchwise.engine.network import compute_scores
from branchwise.engine.schema import DOWN_WORK, HEADER, MAX_CANDIDATES, Feature, Header
from branchwise.learners.engine_trainer import EngineBatch, EngineModule, shift_features
from branchwise.learners.search_controls import fit_order
from branchwise.networks.engine_mlp import get_engine_network
from branchwise.pipeline.recipes import ENGINE_OPTIONS, train_engine_candidate
from branchwise.policy.parts.search import SubtreeSearch
from branchwise.scip.solve_options import SolveOptions


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """Return models to test on, and the paths of decisions from others."""
    directory = tmp_path_factory.mktemp("engine")
    branchwise.generate("auction", directory / "models", count=10, seed=5, progress=False)
    models, policy = sorted((directory / "models").glob("*.lp")), load_auction_policy()
    for index, path in enumerate(models[:5]):
        record_searches(path, policy, SolveOptions(), 0, 1.0, 60, directory / f"{index}.decisions")
    return models[5:], sorted(directory.glob("*.decisions"))


def load_auction_policy():
    policy = branchwise.load("auction").without("branching,fallback")
    return replace(policy, search=SubtreeSearch(2_000_000))


def test_the_engine_scores_as_torch_does():
    network, module = create_random_network("engine"), EngineModule()
    module.load_state_dict({name: torch.tensor(array) for name, array in network.weights.items()})
    features = np.random.default_rng(0).normal(size=(HEADER + 1, MAX_CANDIDATES)).astype("f")
    inputs, mask = torch.tensor(features[: len(Feature)].T), torch.ones(MAX_CANDIDATES, dtype=bool)
    expected = module(EngineBatch(inputs[None], mask[None], None, None))[0].detach()
    actual = compute_scores(get_engine_network(network), features)
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-3)


def test_a_decision_has_its_children_its_subtrees_work_and_the_solutions_side():
    """The root has the children 0 and 1. Below 0 are 4 and 5, and below 1 are 2 and 3."""
    records = np.zeros((3, HEADER + 1, MAX_CANDIDATES), np.float32)
    header = records[:, HEADER]
    header[:, Header.BRANCH_INDEX], header[:, Header.CHILD_INDEX] = [-1, 1, 0], [0, 2, 4]
    header[:, Header.CUTOFF], header[:, Header.DEPTH_ESTIMATE] = [9, 9, 5], [4.5, 3, 1]
    header[:, Header.TYPICAL_GAIN], records[:, DOWN_WORK : DOWN_WORK + 2, 0] = 2, [[1], [10], [100]]
    branches = np.array([[parent, 0, is_up, 0] for parent in (-1, 1, 0) for is_up in (0, 1)], float)
    closed = build_decisions(list(records), branches, np.empty((0, 2)), solution_index=2)
    assert closed.children.tolist() == [[2, 1], [NO_SUCCESSOR] * 2, [NO_SUCCESSOR] * 2]
    assert closed.subtree_work.tolist() == [222, 20, 200]
    assert closed.solution_sides.tolist() == [1, 0, -1]
    assert closed.depths.tolist() == [2.5, 1, 1]
    truncated = build_decisions(list(records), branches, np.array([[5, 0.0]]), solution_index=-1)
    assert np.isnan(truncated.subtree_work).tolist() == [True, False, True]


def test_a_labeled_decision_takes_the_candidate_with_the_best_gains(recordings):
    data = load_decisions(recordings[1])
    assert data.is_labeled.all() and np.isfinite(data.features).all()
    assert (data.gains[~data.mask] == 0).all()
    products = data.gains.prod(2)
    assert np.median(data.select_actions(products) / products.max(1)) == 1


def test_the_order_follows_the_side_that_holds_the_solution(recordings):
    data, defaults = load_decisions(recordings[1]), np.array([0.3, 0, 0])
    down, up = (
        fit_order(replace(data, solution_sides=np.full(len(data), side)), defaults)[1]
        for side in (0, 1)
    )
    assert down < -1 and up > 1


def test_a_shift_changes_only_the_value_and_the_type():
    features = torch.ones(1, 2, len(Feature))
    difference = shift_features(features, torch.tensor([[0, 2]])) - features
    assert difference.abs().sum() == 3
    assert difference[0, 1, [Feature.VALUE, Feature.IS_BINARY]].tolist() == [2, -1]


@pytest.mark.parametrize("method", ENGINE_OPTIONS)
def test_each_method_needs_fewer_nodes_than_the_heuristic(recordings, method, tmp_path):
    (models, paths), policy = recordings, load_auction_policy()
    train_engine_candidate(method, paths, tmp_path / "n.policy", 600, 0)
    learned = replace(policy, network=branchwise.load(tmp_path / "n.policy").network)
    results = [[branchwise.solve(path, p) for path in models] for p in (policy, learned)]
    assert [r.objective for r in results[1]] == pytest.approx([r.objective for r in results[0]])
    assert sum(r.nodes for r in results[1]) < sum(r.nodes for r in results[0])
