"""The subtree search counts against SCIP's node and memory limits."""

import pytest
from support import NO_CUTS, build_knapsack

import branchwise
from branchwise.scip.parameters import SUBTREES
from branchwise.search import engine_host

POLICY = branchwise.Policy(NO_CUTS | {SUBTREES: 2000, "presolving/maxrestarts": 0})


def solve_knapsack(parameters, presolve_first=False):
    model = build_knapsack(items=45, rows=5)
    attachment = POLICY.attach(model, force=True)
    if presolve_first:
        model.presolve()
    model.setParams(parameters)
    model.optimize()
    return model, attachment


@pytest.mark.parametrize("presolve_first", [False, True])
@pytest.mark.parametrize("limit", [3, 50, 333])
@pytest.mark.parametrize("name", ["nodes", "totalnodes"])
def test_a_node_limit_covers_searched_nodes(name, limit, presolve_first):
    model, attachment = solve_knapsack({f"limits/{name}": limit}, presolve_first)
    assert model.getStatus() == f"{name[:-1]}limit"
    assert model.getNTotalNodes() + attachment.searched_nodes == limit
    assert attachment.decisions > 0
    assert model.getParam(f"limits/{name}") == limit


def test_a_stall_limit_covers_searched_nodes():
    model, attachment = solve_knapsack({"limits/stallnodes": 20})
    assert model.getStatus() == "stallnodelimit"
    assert attachment.decisions > 0


def test_a_limit_that_is_not_reached_changes_nothing():
    counts = [
        (model.getNTotalNodes(), attachment.searched_nodes)
        for model, attachment in (solve_knapsack({}), solve_knapsack({"limits/nodes": 10**7}))
    ]
    assert counts[0] == counts[1]
    assert counts[0][1] > 333


def test_the_search_runs_again_after_a_limited_solve():
    expected, _ = solve_knapsack({})
    model, attachment = solve_knapsack({"limits/nodes": 1})
    model.freeTransform()
    model.resetParam("limits/nodes")
    model.optimize()
    assert attachment.searched_nodes > 0
    assert model.getObjVal() == pytest.approx(expected.getObjVal())


def test_the_search_stays_within_the_remaining_memory(monkeypatch):
    budgets, get_memory_budget = [], engine_host.get_memory_budget

    def record_budget(scip):
        budgets.append(get_memory_budget(scip))
        return budgets[-1]

    monkeypatch.setattr(engine_host, "get_memory_budget", record_budget)
    expected, unconstrained = solve_knapsack({"limits/memory": 40})
    assert 0 < max(budgets) < 20 << 20

    # This is enough for the bases of a few nodes only.
    monkeypatch.setattr(engine_host, "get_memory_budget", lambda scip: 10_000)
    model, constrained = solve_knapsack({})
    assert constrained.searched_nodes > 0
    assert model.getNTotalNodes() > 3 * expected.getNTotalNodes()
    assert model.getObjVal() == pytest.approx(expected.getObjVal())
    assert unconstrained.searched_nodes > 0
