import ctypes
import gc
import signal
import subprocess
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pyscipopt
import pytest
from support import NO_CUTS, NotBoth, build_knapsack, create_random_policy

import branchwise
from branchwise import InputError, Policy, PolicyWarning
from branchwise.instances.fingerprint import compute_fingerprint
from branchwise.scip import library


@pytest.fixture(scope="module")
def optimum():
    model = build_knapsack()
    model.optimize()
    return pytest.approx(model.getObjVal())


class FirstCandidate(pyscipopt.Branchrule):
    calls = 0

    def branchexeclp(self, allowaddcons):
        self.calls += 1
        self.model.branchVar(self.model.getLPBranchCands()[0][0])
        return {"result": pyscipopt.SCIP_RESULT.BRANCHED}


class NoNewColumns(pyscipopt.Pricer):
    def pricerredcost(self):
        return {"result": pyscipopt.SCIP_RESULT.SUCCESS}

    pricerfarkas = pricerredcost


def test_user_parameters_take_precedence():
    model = build_knapsack()
    model.setParam("separating/maxroundsroot", 7)
    fix = library.get_function("SCIPfixParam", ctypes.c_int, ctypes.c_void_p, ctypes.c_char_p)
    fix(library.get_handle(model), b"conflict/enable")
    settings = NO_CUTS | {"conflict/enable": False, "lp/pricing": "q"}
    Policy(settings).attach(model, force=True, keep=["lp/pricing"])
    assert [model.getParam(name) for name in settings] == [0, 7, True, "l"]


@pytest.mark.parametrize("policy_first", [False, True])
def test_user_branching_rule_priority_takes_precedence(policy_first, optimum):
    model = build_knapsack()
    with pytest.warns(PolicyWarning, match="settings choose a branching rule"):
        if policy_first:
            attachment = create_random_policy().attach(model, force=True)
        model.setParam("branching/mostinf/priority", 99_999)
        if not policy_first:
            attachment = create_random_policy().attach(model, force=True)
        model.optimize()
    assert (attachment.decisions, model.getObjVal()) == (0, optimum)


def test_settings_given_to_solve_apply_even_at_their_default(models):
    plain = branchwise.solve(models / "k0.lp")
    undone = dict.fromkeys(NO_CUTS, -1)
    assert branchwise.solve(models / "k0.lp", Policy(NO_CUTS), force=True).nodes != plain.nodes
    assert (
        branchwise.solve(models / "k0.lp", Policy(NO_CUTS), force=True, params=undone).nodes
        == plain.nodes
    )


def test_second_attach_replaces_policy_and_applies_to_each_solve(optimum):
    model = build_knapsack()
    Policy({"conflict/enable": False}).attach(model, force=True)
    attachment = create_random_policy().attach(model, force=True)
    assert model.getParam("conflict/enable")
    for _ in range(2):
        before = attachment.decisions
        model.optimize()
        assert model.getObjVal() == optimum
        assert attachment.decisions > before
        model.freeTransform()


def test_python_exits_cleanly_while_a_library_still_holds_the_model():
    script = """
import pyscipopt, branchwise
model = pyscipopt.Model()
model.addVar(vtype="B", obj=1)
branchwise.Policy().attach(model, force=True)
model.optimize()
pyscipopt.scip.held = model
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_attach_to_solved_model_raises_input_error():
    model = build_knapsack()
    model.optimize()
    with pytest.raises(InputError, match="freeTransform"):
        create_random_policy().attach(model)


@pytest.mark.parametrize("policy_first", [False, True])
@pytest.mark.parametrize("plugin", ["branching rule", "pricer"])
def test_user_branching_rule_or_pricer_disables_policy(plugin, policy_first, optimum):
    model, rule = build_knapsack(), FirstCandidate()
    with pytest.warns(PolicyWarning, match=plugin):
        if policy_first:
            attachment = create_random_policy().attach(model, force=True)
        if plugin == "pricer":
            model.includePricer(NoNewColumns(), "mine", "")
        else:
            model.includeBranchrule(rule, "mine", "", 100_000, -1, 1.0)
        if not policy_first:
            attachment = create_random_policy().attach(model, force=True)
        model.optimize()
    assert (attachment.applied, attachment.decisions, model.getObjVal()) == (False, 0, optimum)
    assert model.getParam("separating/maxroundsroot") == -1
    assert plugin == "pricer" or rule.calls > 0


def test_user_constraint_handler_is_enforced():
    reference = build_knapsack()
    reference.optimize()
    pair = [j for j, x in enumerate(reference.getVars()) if reference.getVal(x) > 0.5][:2]
    reference.freeTransform()
    reference.addCons(pyscipopt.quicksum(reference.getVars()[j] for j in pair) <= 1)
    reference.optimize()
    model = build_knapsack()
    handler = NotBoth([model.getVars()[j] for j in pair])
    model.includeConshdlr(handler, "mine", "", enfopriority=-1, chckpriority=-1, needscons=False)
    attachment = create_random_policy().attach(model, force=True)
    model.optimize()
    assert attachment.decisions > 0
    assert model.getObjVal() == pytest.approx(reference.getObjVal())


def test_policy_error_falls_back_to_scip_rule(optimum):
    model = build_knapsack()
    create_random_policy().attach(model, force=True).decide = lambda scip: 1 / 0
    with pytest.warns(PolicyWarning, match="ZeroDivisionError"):
        model.optimize()
    assert (model.getStatus(), model.getObjVal()) == ("optimal", optimum)


def test_a_model_outside_the_family_gets_default_scip(models):
    result = branchwise.solve(models / "k0.lp", "setcover")
    assert not result.policy_applied
    assert "outside the policy's family" in result.notice
    assert result.nodes == branchwise.solve(models / "k0.lp").nodes


def test_an_unsupported_scip_still_solves_but_does_not_learn(models, tmp_path, monkeypatch):
    monkeypatch.setattr(library, "get_version", lambda: "11.0.0")
    policy = Policy(NO_CUTS, family=[compute_fingerprint(build_knapsack())])
    result = branchwise.solve(models / "k0.lp", policy)
    assert (result.status, result.policy_applied) == ("optimal", False)
    assert "SCIP 11.0.0" in result.notice
    with pytest.raises(branchwise.BranchwiseError, match="needs SCIP 10"):
        branchwise.learn(models, tmp_path / "p.policy")
    assert not branchwise.doctor().ok


def test_a_dropped_model_is_freed_without_the_cycle_collector():
    gc.disable()
    try:
        model = build_knapsack()
        attachment = branchwise.load("facility").attach(model, force=True)
        model.optimize()
        references = weakref.ref(model), weakref.ref(attachment.model)
        del model
        assert [reference() for reference in references] == [None, None]
        assert attachment.decisions > 0
    finally:
        gc.enable()


@pytest.mark.parametrize("use_attach", [False, True])
def test_ctrl_c_survives_overlapping_solves_in_threads(use_attach, tmp_path):
    path = tmp_path / "hard.lp"
    build_knapsack(items=200, rows=30).writeProblem(str(path), verbose=False)

    def solve(time_limit):
        if not use_attach:
            return branchwise.solve(path, time_limit=time_limit)
        model = build_knapsack(items=200, rows=30)
        model.setParam("limits/time", time_limit)
        Policy().attach(model, force=True)
        return model.optimizeNogil()

    with ThreadPoolExecutor(2) as executor:
        first = executor.submit(solve, 0.8)
        time.sleep(0.4)
        executor.submit(solve, 0.8).result()
        first.result()
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)
