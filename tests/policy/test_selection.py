"""Which parts of a policy run under the user's parameters, and what is said about the others."""

import types
import warnings
from dataclasses import replace

import pyscipopt
import pytest
from support import NO_CUTS, build_knapsack, create_random_network

import branchwise
from branchwise import Policy, PolicyWarning
from branchwise.policy.parts.part_set import PartSet
from branchwise.scip.parameters import SUBTREES, get_defaults

ROOT_ROUNDS = "separating/maxroundsroot"
POLICY = Policy(NO_CUTS | {SUBTREES: 200, "branching/pscost/priority": 500_000})


@pytest.mark.parametrize("priority", [-100_001, get_defaults()["branching/random/priority"], 0])
def test_a_priority_that_chooses_no_rule_keeps_the_search(models, priority):
    settings = types.MappingProxyType({"branching/random/priority": priority})
    result = branchwise.solve(models / "k0.lp", POLICY, force=True, settings=settings)
    assert result.decisions > 0
    assert result.notice is None


def test_settings_file_of_all_defaults_keeps_search_and_reports_overrides(models, tmp_path):
    pyscipopt.Model().writeParams(str(tmp_path / "all.set"), onlychanged=False, verbose=False)
    result = branchwise.solve(models / "k0.lp", POLICY, force=True, settings=tmp_path / "all.set")
    assert result.decisions > 0
    assert result.notice == "your settings override 3 of the policy's 3 SCIP settings"


def test_settings_are_removed_and_restored_with_search():
    model = build_knapsack()
    attachment = POLICY.attach(model, force=True)
    model.setParam("branching/mostinf/priority", 10**6)
    with pytest.warns(PolicyWarning, match="search and its settings are not used"):
        model.optimize()
    assert (attachment.decisions, model.getParam(ROOT_ROUNDS)) == (0, -1)
    model.freeTransform()
    model.resetParam("branching/mostinf/priority")
    model.optimize()
    assert attachment.searched_nodes > 0
    assert (attachment.notice, model.getParam(ROOT_ROUNDS)) == (None, 0)


def test_a_parameter_reset_after_attaching_stays_reset():
    model = build_knapsack()
    POLICY.attach(model, force=True)
    model.resetParam(ROOT_ROUNDS)
    model.optimize()
    assert model.getParam(ROOT_ROUNDS) == -1


def test_disabled_network_selects_alternative_settings():
    model = build_knapsack()
    model.setParam("branching/mostinf/priority", 10**6)
    policy = Policy(
        NO_CUTS, create_random_network("local"), alternative=PartSet({"conflict/enable": False})
    )
    with pytest.warns(PolicyWarning, match="choose a branching rule"):
        policy.attach(model, force=True)
    assert (model.getParam(ROOT_ROUNDS), model.getParam("conflict/enable")) == (-1, False)


def test_reoptimisation_excludes_the_search():
    model = pyscipopt.Model()
    model.enableReoptimization()
    with pytest.warns(PolicyWarning, match="reoptimisation is on"):
        attachment = POLICY.attach(model, force=True)
    assert (attachment.search, model.getParam(ROOT_ROUNDS)) == (None, -1)


def test_a_warning_that_is_an_error_does_not_break_the_solve():
    model = build_knapsack()
    POLICY.attach(model, force=True)
    model.setParam("branching/mostinf/priority", 10**6)
    with warnings.catch_warnings(record=True, action="error") as caught:
        model.optimize()
    assert model.getStatus() == "optimal"
    assert [warning.category for warning in caught] == [PolicyWarning]


def test_model_copy_has_no_policy_until_attached(capfd):
    source = build_knapsack()
    policy = replace(POLICY, settings=POLICY.settings | {"timing/statistictiming": False})
    source_attachment = policy.attach(source, force=True)
    copy = pyscipopt.Model(sourceModel=source, origcopy=True)
    copy.hideOutput()
    assert copy.getParam(ROOT_ROUNDS) == -1
    for model, attachment in (copy, policy.attach(copy, force=True)), (source, source_attachment):
        model.optimize()
        assert attachment.searched_nodes > 0
        assert model.getParam(ROOT_ROUNDS) == 0
    assert "ERROR" not in capfd.readouterr().err


def test_concurrent_solve_warns_that_policy_is_not_applied():
    expected, model = build_knapsack(), build_knapsack()
    expected.optimize()
    attachment = POLICY.attach(model, force=True)
    model.setParam("parallel/maxnthreads", 2)
    with pytest.warns(PolicyWarning, match="solveConcurrent"):
        model.solveConcurrent()
    assert (attachment.applied, model.getParam(ROOT_ROUNDS)) == (False, -1)
    assert model.getObjVal() == pytest.approx(expected.getObjVal())


def test_policy_without_verdict_warns():
    with pytest.warns(PolicyWarning, match="no verdict"):
        Policy(NO_CUTS, provenance={"verdict": None}).attach(build_knapsack(), force=True)


def test_cardinality_constraints_keep_scips_own_path():
    plain, attached = models = build_knapsack(items=30), build_knapsack(items=30)
    for model in models:
        model.addConsCardinality(model.getVars()[:8], 2)
    plain.optimize()
    POLICY.attach(attached, force=True)
    with pytest.warns(PolicyWarning, match="cardinality"):
        attached.optimize()
    assert attached.getNLPIterations() == plain.getNLPIterations() > 0
