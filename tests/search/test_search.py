"""The subtree search processes most of the tree, and never changes the answer."""

import re
from contextlib import nullcontext

import pyscipopt
import pytest
from search.builders import build_mixed_model, build_symmetric_model, build_wide_model
from support import NO_CUTS, NotBoth, build_knapsack, create_random_network

import branchwise
from branchwise import PolicyWarning
from branchwise.engine import runner
from branchwise.errors import InputError
from branchwise.policy.parts.search import SubtreeSearch
from branchwise.scip.parameters import SUBTREES
from branchwise.scip.solutions import get_objective_sign
from branchwise.search import engine_host, subtree

TREE_NODE_LIMIT = 2_000_000
SEARCH_POLICY = branchwise.Policy(NO_CUTS | {SUBTREES: 2000})
TREE_POLICY = branchwise.Policy(NO_CUTS | {SUBTREES: TREE_NODE_LIMIT})
DEEPENING_POLICY = branchwise.Policy(NO_CUTS, search=SubtreeSearch(TREE_NODE_LIMIT, True))


def solve_model(model, policy=None, parameters=None):
    attachment = policy and policy.attach(model, force=True)
    model.setParams(parameters or {})
    model.optimize()
    assert not (attachment and attachment.error)
    return attachment


@pytest.mark.parametrize("build", [build_mixed_model, build_symmetric_model])
def test_the_optimum_matches_default_scip_for_any_search_node_limit(build):
    searched_count = 0
    for seed in range(24):
        model, baseline = build(seed), build(seed)
        network = (
            create_random_network(("local", "engine")[seed % 3 - 1], seed) if seed % 3 else None
        )
        policy = branchwise.Policy(
            NO_CUTS | {SUBTREES: (2, 6, 20, 2000, TREE_NODE_LIMIT)[seed % 5]}, network
        )
        searched_count += solve_model(model, policy).searched_nodes > 0
        solve_model(baseline, parameters=NO_CUTS)
        assert model.getObjVal() == pytest.approx(baseline.getObjVal(), rel=1e-7)
        assert model.checkSol(model.getBestSol(), original=True)
    assert searched_count >= 12


def test_a_wide_lp_is_searched():
    model, baseline = build_wide_model(1), build_wide_model(1)
    searched_nodes = solve_model(model, SEARCH_POLICY).searched_nodes
    solve_model(baseline, parameters=NO_CUTS)
    assert searched_nodes > model.getNTotalNodes()
    assert model.getObjVal() == pytest.approx(baseline.getObjVal(), rel=1e-7)


def test_scip_processes_few_nodes_and_the_result_counts_searched_nodes(tmp_path):
    build_knapsack(items=40).writeProblem(str(tmp_path / "k.lp"), verbose=False)
    model = build_knapsack(items=40)
    searched_nodes = solve_model(model, SEARCH_POLICY).searched_nodes
    assert searched_nodes > 10 * model.getNTotalNodes()
    result = branchwise.solve(tmp_path / "k.lp", SEARCH_POLICY, force=True)
    assert result.nodes > result.decisions > 10 * model.getNTotalNodes()


@pytest.mark.parametrize("limit", [{"limits/gap": 0.004}, {"limits/solutions": 6}])
@pytest.mark.parametrize("policy", [SEARCH_POLICY, TREE_POLICY, DEEPENING_POLICY])
def test_a_solve_that_stops_inside_a_search_has_valid_bounds_and_can_resume(limit, policy):
    baseline, model = build_knapsack(items=45), build_knapsack(items=45)
    solve_model(baseline)
    attachment = solve_model(model, policy, limit | {"presolving/maxrestarts": 0})
    assert model.getStatus() != "optimal"
    assert model.getDualbound() >= baseline.getObjVal() - 1e-6
    model.setParams({"limits/gap": 0, "limits/solutions": -1})
    model.optimize()
    assert attachment.searched_nodes
    assert model.getObjVal() == pytest.approx(baseline.getObjVal())


def test_a_users_constraint_handler_can_reject_submitted_solutions():
    baseline, model = build_knapsack(items=30), build_knapsack(items=30)
    solve_model(baseline)
    unconstrained_optimum = baseline.getObjVal()
    pair = [j for j, x in enumerate(baseline.getVars()) if baseline.getVal(x) > 0.5][:2]
    baseline.freeTransform()
    baseline.addCons(pyscipopt.quicksum(baseline.getVars()[j] for j in pair) <= 1)
    solve_model(baseline)
    handler = NotBoth([model.getVars()[j] for j in pair])
    model.includeConshdlr(handler, "pair", "", enfopriority=-1, chckpriority=-1, needscons=False)
    assert solve_model(model, SEARCH_POLICY).searched_nodes
    assert model.getObjVal() == pytest.approx(baseline.getObjVal()) != unconstrained_optimum


def test_counting_finds_every_solution():
    counts = []
    for policy in None, SEARCH_POLICY:
        model = build_knapsack(items=12)
        model.setParamsCountsols()
        model.resetParam("branching/inference/priority")
        if policy:
            policy.attach(model, force=True)
        with pytest.warns(PolicyWarning, match="being counted") if policy else nullcontext():
            model.count()
        counts.append(model.getNCountedSols())
    assert counts[0] == counts[1] > 100


@pytest.mark.parametrize("policy", [SEARCH_POLICY, DEEPENING_POLICY])
def test_the_search_finds_the_first_solution_without_heuristics(policy):
    model = build_knapsack()
    model.setHeuristics(pyscipopt.SCIP_PARAMSETTING.OFF)
    solve_model(model, policy, {"limits/solutions": 1})
    assert (model.getStatus(), model.getNTotalNodes()) == ("sollimit", 1)


@pytest.mark.parametrize("build", [build_mixed_model, build_knapsack])
def test_deepening_proves_only_valid_bounds_and_ends_at_the_optimum(build, monkeypatch):
    """The objective of a knapsack is integral, so its bounds are rounded."""
    raise_bound, bounds = subtree.raise_node_bound, []

    def record_bound(scip, bound):
        raise_bound(scip, bound)
        bounds.append(model.getDualbound())

    for module in engine_host, subtree:
        monkeypatch.setattr(module, "raise_node_bound", record_bound)
    bound_count = 0
    for seed in range(12):
        model, baseline = build(seed), build(seed)
        model.setHeuristics(pyscipopt.SCIP_PARAMSETTING.OFF)
        solve_model(model, DEEPENING_POLICY)
        solve_model(baseline, parameters=NO_CUTS)
        optimum, sign = baseline.getObjVal(), get_objective_sign(baseline)
        assert model.getObjVal() == pytest.approx(optimum, rel=1e-7)
        assert all(sign * (bound - optimum) <= 1e-6 * abs(optimum) for bound in bounds)
        bound_count += len(set(bounds))
        bounds.clear()
    assert bound_count > 24


def test_a_parameter_can_disable_the_search_but_not_enable_it(tmp_path):
    path = tmp_path / "k.lp"
    build_knapsack(items=30).writeProblem(str(path), verbose=False)
    assert branchwise.solve(path, SEARCH_POLICY, force=True).decisions
    assert branchwise.solve(path, SEARCH_POLICY, force=True, params={SUBTREES: 0}).decisions == 0
    with pytest.raises(InputError, match="subtrees can only be switched off"):
        branchwise.solve(path, params={SUBTREES: 200})


def test_a_search_that_fails_between_two_children_loses_no_solution():
    baseline, model = build_knapsack(), build_knapsack()
    solve_model(baseline)
    attachment = SEARCH_POLICY.attach(model, force=True)

    def fail_after_one_child(scip):
        child = model.createChild(0, 0)
        for variable in model.getPseudoBranchCands()[0]:
            model.chgVarUbNode(child, variable, 0)
        raise MemoryError

    attachment.search = fail_after_one_child
    model.setHeuristics(pyscipopt.SCIP_PARAMSETTING.OFF)
    with pytest.warns(branchwise.PolicyWarning, match="failed"):
        model.optimize()
    assert model.getObjVal() == pytest.approx(baseline.getObjVal())


def test_a_gap_limit_prunes_the_search():
    node_counts = []
    for gap in 0, 0.004:
        model = build_knapsack(items=45)
        node_counts.append(solve_model(model, TREE_POLICY, {"limits/gap": gap}).searched_nodes)
        assert model.getGap() <= gap
    assert (model.getStatus(), model.getNTotalNodes()) == ("gaplimit", 1)
    assert 0 < node_counts[1] < node_counts[0] / 2


@pytest.mark.parametrize("thread_count", [2, 4])
@pytest.mark.parametrize("policy", [SEARCH_POLICY, TREE_POLICY])
def test_threads_share_a_search(policy, thread_count, monkeypatch):
    threads, process_nodes = set(), runner.process_nodes

    def record_thread(search, thread, seconds):
        threads.add(thread)
        return process_nodes(search, thread, seconds)

    baseline, model = build_knapsack(items=45), build_knapsack(items=45)
    solve_model(baseline, policy)
    monkeypatch.setattr(runner, "process_nodes", record_thread)
    policy.attach(model, force=True).thread_count = thread_count
    model.optimize()
    assert model.getObjVal() == pytest.approx(baseline.getObjVal())
    assert threads == set(range(thread_count))


def test_the_log_shows_the_searchs_nodes_and_bounds(capsys):
    """`redirectOutput` also makes SCIP call Python for each solution that the search submits."""
    model = build_knapsack(items=45)
    model.redirectOutput()
    model.hideOutput(False)
    solve_model(model, TREE_POLICY)
    pattern = r"search at \S+ s: (\d+) nodes, \d+ open, dual bound (\S+), primal bound (\S+),"
    node_count, dual_bound, primal_bound = re.search(pattern, capsys.readouterr().out).groups()
    assert int(node_count) > model.getNTotalNodes()
    assert float(primal_bound) <= model.getObjVal() <= float(dual_bound)


def test_the_search_backs_off_where_it_is_slower_than_scip(monkeypatch):
    baseline, model = build_knapsack(items=30), build_knapsack(items=30)
    solve_model(baseline)
    monkeypatch.setattr(engine_host, "is_slower_than_scip", lambda model, progress: True)
    attachment = solve_model(model, branchwise.Policy(NO_CUTS | {SUBTREES: 2}))
    assert 0 < attachment.decisions < model.getNTotalNodes() / 8
    assert model.getObjVal() == pytest.approx(baseline.getObjVal())
