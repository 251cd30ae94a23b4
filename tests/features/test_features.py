import numpy as np
import pyscipopt
import pytest
from support import build_knapsack, collect_at_nodes, disable_preprocessing

import branchwise
from branchwise.features import node
from branchwise.features.bipartite import extract_bipartite_state
from branchwise.features.observation import ConstraintFeature, VariableFeature
from branchwise.features.schema import CandidateFeature, TableauFeature
from branchwise.instances.reader import open_model


def extract_all_features(scip):
    variables = node.get_candidates(scip)
    state = extract_bipartite_state(scip, variables)
    return (
        node.extract_candidate_features(scip, variables),
        node.extract_tableau_features(scip, variables),
        state,
    )


def test_features_match_manually_computed_values():
    """min −3x − 4y with 1 ≤ 3x + 4y ≤ 99 and 4x + 3y ≤ 5: the LP optimum is x = 1/2, y = 1."""
    model = disable_preprocessing(pyscipopt.Model())
    model.hideOutput()
    x, y = model.addVar(vtype="B", obj=-3), model.addVar(vtype="C", ub=1, obj=-4)
    model.addCons(1 <= (3 * x + 4 * y <= 99))  # noqa: SIM300
    model.addCons(4 * x + 3 * y <= 5)
    local, _, state = collect_at_nodes(model, extract_all_features, nodes=1)[0]
    expected = np.zeros((2, len(VariableFeature)))
    expected[:, [VariableFeature.HAS_LOWER_BOUND, VariableFeature.HAS_UPPER_BOUND]] = 1
    expected[:, VariableFeature.OBJECTIVE] = -0.6, -0.8
    expected[:, VariableFeature.VALUE] = 0.5, 1
    expected[
        0, [VariableFeature.IS_BINARY, VariableFeature.BASIS_BASIC, VariableFeature.FRACTION]
    ] = 1, 1, 0.5
    expected[
        1,
        [
            VariableFeature.IS_CONTINUOUS,
            VariableFeature.BASIS_UPPER,
            VariableFeature.AT_UPPER_BOUND,
        ],
    ] = 1
    expected[1, VariableFeature.REDUCED_COST] = (-4 + 3 * 0.75) / 5
    assert state.variables == pytest.approx(expected)
    assert state.constraints[:, : ConstraintFeature.AGE] == pytest.approx(
        np.array([[-0.2, 1, 0, 0], [19.8, -1, 0, 0], [1, -0.96, 1, -0.75 / 25]])
    )
    assert state.constraints[:, ConstraintFeature.AGE] == pytest.approx([1 / 6, 1 / 6, 0])
    matrix = np.zeros((3, 2))
    matrix[tuple(state.edge_index())] = state.edge_values
    assert matrix == pytest.approx(np.array([[-0.6, -0.8], [0.6, 0.8], [0.8, 0.6]]))
    assert state.candidates.tolist() == [0]
    assert local[
        0,
        [
            CandidateFeature.FRACTION,
            CandidateFeature.DUAL_AGAINST_DOWN,
            CandidateFeature.DUAL_AGAINST_UP,
        ],
    ] == pytest.approx([0.5, 0, 0.5])


@pytest.mark.parametrize("change", [{"row_scale": 64.0}, {"negate": True}])
def test_scaling_a_row_or_negating_the_objective_changes_nothing(change):
    (local, tableau, state), (actual_local, actual_tableau, actual_state) = (
        collect_at_nodes(
            disable_preprocessing(build_knapsack(**options)), extract_all_features, nodes=1
        )[0]
        for options in ({}, change)
    )
    assert actual_local == pytest.approx(local, abs=1e-5)
    assert actual_tableau == pytest.approx(tableau, abs=1e-4)
    assert actual_state.variables == pytest.approx(state.variables, abs=1e-5)
    assert actual_state.edge_values == pytest.approx(state.edge_values, abs=1e-5)
    # The published dual feature divides by the row's norm, so only it depends on the scale.
    invariant = [feature for feature in ConstraintFeature if feature != ConstraintFeature.DUAL]
    assert actual_state.constraints[:, invariant] == pytest.approx(
        state.constraints[:, invariant], abs=1e-5
    )


def test_the_first_pivot_feature_matches_one_simplex_iteration():
    model = disable_preprocessing(build_knapsack(rows=5, items=30))

    def compute_ratios(scip):
        variables = node.get_candidates(scip)
        features = node.extract_tableau_features(scip, variables)
        estimates = np.exp(features[:, : TableauFeature.FIRST_PIVOT_UP + 1]) - 0.01
        return estimates / node.compute_strong_branching_gains(scip, variables, 1)

    # The features are in one unit per node, so their ratio to the true gains is constant,
    # except where the iteration flips a bound and so gains more than one pivot.
    (ratios,) = collect_at_nodes(model, compute_ratios, nodes=1)
    assert np.isclose(ratios, ratios.max(), rtol=1e-3).mean() >= 0.7


def test_features_are_finite_without_an_objective_or_a_solution():
    model = disable_preprocessing(pyscipopt.Model())
    model.hideOutput()
    x = [model.addVar(vtype="I", lb=None) for _ in range(3)]
    model.addCons(2 * x[0] + 4 * x[1] - 6 * x[2] == 1)
    model.addCons(0 * x[0] <= 1)

    def extract_arrays(scip):
        local, tableau, state = extract_all_features(scip)
        return (
            local,
            tableau,
            *state,
            node.compute_strong_branching_gains(scip, node.get_candidates(scip), 99),
        )

    for node_arrays in collect_at_nodes(model, extract_arrays, nodes=5):
        assert all(np.isfinite(array).all() and np.abs(array).max() < 1e6 for array in node_arrays)


def test_the_graph_follows_the_lp_through_cuts_and_restarts(tmp_path):
    (path,) = branchwise.generate(
        "auction", tmp_path, count=1, items=60, bids=250, progress=False
    ).files
    with open_model(path) as model:
        model.setParams({"limits/autorestartnodes": 6, "separating/maxroundsroot": 3})

        def compare_edges(scip):
            state = extract_bipartite_state(scip, node.get_candidates(scip))
            expected = []
            for row in model.getLPRowsData():
                dense = np.zeros(model.getNLPCols())
                dense[[column.getLPPos() for column in row.getCols()]] = row.getVals()
                sides = (-1, row.getLhs()), (1, row.getRhs())
                expected += [
                    sign * dense / row.getNorm() for sign, side in sides if abs(side) < 1e20
                ]
            matrix = np.zeros((len(state.constraints), len(state.variables)))
            matrix[tuple(state.edge_index())] = state.edge_values
            np.testing.assert_allclose(matrix, expected, atol=1e-6)
            return len(expected), model.getNTotalNodes() - model.getNNodes()

        row_counts, earlier_run_nodes = zip(
            *collect_at_nodes(model, compare_edges, nodes=15), strict=True
        )
    assert len(set(row_counts)) > 1
    assert len(set(earlier_run_nodes)) > 1
