"""The snapshot and the commit, against SCIP's LP and pseudocosts."""

import numpy as np
import pytest
from engine.references import get_matrix, solve_relaxation
from pyscipopt import SCIP_BRANCHDIR
from search.builders import build_mixed_model
from support import NO_CUTS, build_knapsack, collect_at_nodes, disable_preprocessing

from branchwise.engine.lp import AT_LOWER, AT_UPPER, BASIC
from branchwise.engine.pseudocosts import ALL_COLUMNS, update_pseudocost
from branchwise.scip.branchrule import CallbackBranchrule, optimize_model
from branchwise.search.snapshot import take_snapshot
from branchwise.search.subtree import create_subtree_search


def get_variables(model, snapshot):
    by_handle = {variable.ptr(): variable for variable in model.getVars(transformed=True)}
    return [by_handle[handle] for handle in snapshot.scip_handles[: len(snapshot.lp.costs)]]


@pytest.mark.parametrize("seed", range(5))
def test_the_snapshot_is_scips_lp_with_its_optimal_basis(seed):
    model = disable_preprocessing(build_mixed_model(seed))
    priorities = {f"t_{x.name}": index % 3 for index, x in enumerate(model.getVars()[:14])}
    for variable in model.getVars()[:14]:
        model.chgVarBranchPriority(variable, priorities[f"t_{variable.name}"])

    def compare_snapshot(scip):
        lp, start, _, scale_factors, _ = snapshot = take_snapshot(scip)
        n, matrix, variables = len(lp.costs), get_matrix(lp), get_variables(model, snapshot)
        assert solve_relaxation(lp, lp.lower, lp.upper) == pytest.approx(model.getLPObjVal())
        assert start.values[:n] * scale_factors == pytest.approx([x.getLPSol() for x in variables])
        assert lp.priorities.tolist() == [priorities.get(x.name, 0) for x in variables]
        assert lp.steps[:n].tolist() == [x.vtype() != "CONTINUOUS" for x in variables]
        assert start.values[n:] == pytest.approx(matrix @ start.values[:n])
        reduced_costs = lp.costs - start.reduced_costs[n:] @ matrix
        tolerance = 1e-6 * abs(lp.costs).max()
        assert (abs(reduced_costs[start.statuses[:n] == BASIC]) < tolerance).all()
        assert (reduced_costs * start.statuses[:n] > -tolerance).all()
        assert (start.statuses == BASIC).sum() == len(matrix)
        for status, bounds in (AT_LOWER, lp.lower), (AT_UPPER, lp.upper):
            mask = start.statuses == status
            assert start.values[mask] == pytest.approx(bounds[mask], abs=1e-6)
        return n < model.getNLPCols()

    has_fixed_columns = collect_at_nodes(model, compare_snapshot, 12)
    assert any(has_fixed_columns)


def test_engine_pseudocosts_follow_the_same_updates_as_scips():
    model, rng = disable_preprocessing(build_knapsack()), np.random.default_rng(0)

    def compare_updates(scip):
        snapshot = take_snapshot(scip)
        variables = get_variables(model, snapshot)
        for change in -0.7, 0.02, 0.4, -0.05, 0.9:
            column, gain = int(rng.integers(3)), rng.uniform(0, 0.01)
            update_pseudocost(snapshot.pseudocosts, column, change, gain)
            model.updateVarPseudocost(variables[column], change, gain, 1)
        directions = SCIP_BRANCHDIR.DOWNWARDS, SCIP_BRANCHDIR.UPWARDS
        expected = np.array([[model.getVarPseudocost(x, d) for d in directions] for x in variables])
        means, counts, _ = snapshot.pseudocosts
        assert np.where(counts, means, means[ALL_COLUMNS])[:-1] == pytest.approx(expected, rel=1e-9)

    assert len(collect_at_nodes(model, compare_updates, 5)) == 5


def test_a_search_commits_its_pseudocost_updates():
    model, branchrule, counts = build_knapsack(items=40), CallbackBranchrule(None), []
    search = create_subtree_search(None, 20, branchrule)

    def search_and_count(scip):
        before = take_snapshot(scip).pseudocosts.counts[-1].sum()
        branching_count = search(scip)
        counts.append((branching_count, take_snapshot(scip).pseudocosts.counts[-1].sum() - before))
        return branching_count

    branchrule.search = search_and_count
    branchrule.include_in(model)
    model.setParams(NO_CUTS | {"limits/totalnodes": 100})
    optimize_model(model, branchrule)
    branching_counts, update_counts = np.transpose(counts)
    assert branching_counts.max() == 10
    assert (update_counts >= branching_counts).all()
