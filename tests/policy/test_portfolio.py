"""Solves with several threads, through `attach` and the user's own `optimize()`."""

import ctypes
import itertools
import os
import signal
import threading
import weakref

import numpy as np
import pyscipopt
import pytest
from support import NO_CUTS, NotBoth, build_knapsack

import branchwise
from branchwise import Policy, PolicyWarning
from branchwise.policy import coordinator
from branchwise.policy.exchange import Exchange
from branchwise.policy.parts.inference import Inference
from branchwise.policy.parts.part_set import PartSet
from branchwise.policy.parts.primal import Primal
from branchwise.policy.parts.search import SubtreeSearch
from branchwise.policy.portfolio import Portfolio, count_required_helpers
from branchwise.policy.portfolio_solver import PortfolioSolver
from branchwise.scip import library, presets
from branchwise.workers import resources

LEAN = NO_CUTS | presets.PSEUDOCOST_RULE | presets.NO_NEIGHBORHOODS | presets.NO_DIVES


@pytest.fixture(autouse=True)
def provide_four_cores(monkeypatch):
    monkeypatch.setattr(resources, "count_usable_cores", lambda: 4)
    yield
    assert "branchwise-portfolio" not in {thread.name for thread in threading.enumerate()}


@pytest.fixture(scope="module")
def optimum():
    model = build_knapsack()
    model.optimize()
    return pytest.approx(model.getObjVal())


def build_hard_knapsack():
    """No solver proves its optimum within hours."""
    return build_knapsack(items=250, rows=30)


def solve_model(model, policy=None, threads=2, **parameters):
    attachment = (policy or Policy(LEAN)).attach(model, force=True, threads=threads)
    model.setParams({f"limits/{name}": value for name, value in parameters.items()})
    model.optimize()
    return attachment


def get_solvers(attachment):
    return attachment.plugins[coordinator.Coordinator].solvers


@pytest.mark.parametrize("threads", [2, 4])
def test_the_users_model_has_the_optimum_and_its_proof(threads, optimum):
    model = build_knapsack()
    attachment = solve_model(model, Policy(LEAN, search=SubtreeSearch(10)), threads)
    assert (model.getStatus(), model.getObjVal(), model.getDualbound()) == (
        "optimal",
        optimum,
        optimum,
    )
    assert model.checkSol(model.getBestSol(), original=True)
    assert model.getNLPIterations() == 0 < attachment.searched_nodes
    assert (attachment.applied, list(attachment.active.parts)) == (True, ["settings", "search"])


def test_a_helpers_proof_ends_the_solve():
    """Without an LP, the leader would enumerate about 2 ** 45 solutions."""
    expected, actual = (build_knapsack(items=45, rows=1) for _ in range(2))
    expected.optimize()
    portfolio = Portfolio((PartSet(LEAN),))
    attachment = solve_model(actual, Policy({"lp/solvefreq": -1}, portfolio=portfolio), time=60)
    assert (actual.getStatus(), actual.getObjVal()) == (
        "optimal",
        pytest.approx(expected.getObjVal()),
    )
    assert [solver.has_proof for solver in get_solvers(attachment)] == [False, True]


def test_a_gap_holds_and_the_solve_resumes_to_a_smaller_one(optimum):
    model = build_knapsack()
    solve_model(model, gap=0.2)
    assert (model.getStatus(), model.getDualbound() > optimum.expected) == ("gaplimit", True)
    assert 0 < model.getGap() <= 0.2
    model.setParam("limits/gap", 0)
    model.optimize()
    assert (model.getStatus(), model.getObjVal()) == ("optimal", optimum)


def test_a_time_limit_stops_every_thread():
    model = build_hard_knapsack()
    solve_model(model, time=0.3)
    assert model.getStatus() == "timelimit"


def test_a_memory_limit_gives_scips_own_status():
    model = build_hard_knapsack()
    solve_model(model, memory=3, time=15)
    assert model.getStatus() == "memlimit"


def test_the_users_model_takes_over_when_the_leader_exceeds_its_memory(optimum, monkeypatch):
    monkeypatch.setattr(coordinator, "get_free_memory", lambda scip: 2**20)
    model = build_knapsack()
    solve_model(model)
    assert (model.getStatus(), model.getObjVal()) == ("optimal", optimum)
    assert model.getNLPIterations() > 0


@pytest.mark.parametrize("is_caught_by_scip", [True, False])
def test_ctrl_c_stops_every_thread(is_caught_by_scip, monkeypatch):
    publish, calls = Exchange.publish, itertools.count()

    def publish_and_interrupt(self, copy):
        if next(calls) == 5:
            os.kill(os.getpid(), signal.SIGINT)
        return publish(self, copy)

    monkeypatch.setattr(Exchange, "publish", publish_and_interrupt)
    model = build_hard_knapsack()
    model.setParam("misc/catchctrlc", is_caught_by_scip)
    attachment = solve_model(model, time=100)
    assert model.getStatus() == "userinterrupt"
    assert isinstance(attachment.error, KeyboardInterrupt) != is_caught_by_scip


def test_an_objective_limit_beyond_the_optimum_is_infeasible(optimum):
    model = build_knapsack()
    model.setObjlimit(optimum.expected + 1)
    solve_model(model)
    assert model.getStatus() == "infeasible"


def test_an_unbounded_model_is_reported_so():
    model = build_knapsack()
    x, y = model.addVar(vtype="I", obj=2), model.addVar(vtype="I", obj=-1)
    model.addCons(3 * x - 2 * y <= 1)
    solve_model(model)
    assert model.getStatus() in ("unbounded", "inforunbd")


def test_a_users_constraint_handler_keeps_the_solve_on_one_thread():
    expected, actual = build_knapsack(), build_knapsack()
    expected.optimize()
    indices = np.flatnonzero([expected.getVal(x) > 0.5 for x in expected.getVars()])[:2]
    pair = [actual.getVars()[index] for index in indices]
    actual.includeConshdlr(
        NotBoth(pair), "user", "", enfopriority=-1, chckpriority=-1, needscons=False
    )
    with pytest.warns(PolicyWarning, match="one thread.*plug-ins of its own"):
        solve_model(actual)
    assert sum(map(actual.getVal, pair)) < 1.5


def test_a_constraint_that_is_added_after_presolving_holds(optimum):
    model = build_knapsack()
    Policy(LEAN).attach(model, force=True, threads=2)
    model.presolve()
    model.addCons(pyscipopt.quicksum(model.getVars()) <= 3)
    model.optimize()
    assert sum(map(model.getVal, model.getVars())) == pytest.approx(3)


def test_copies_get_the_users_parameters_and_priorities():
    model = build_knapsack()
    model.setParam("separating/maxroundsroot", 7)
    model.chgVarBranchPriority(model.getVars()[3], 5)
    copy = get_solvers(solve_model(model))[0].copy.model
    assert [copy.getParam(f"separating/{name}") for name in ("maxroundsroot", "maxrounds")] == [
        7,
        0,
    ]
    get_priority = library.get_function("SCIPvarGetBranchPriority", ctypes.c_int, ctypes.c_void_p)
    assert {x.name: p for x in copy.getVars() if (p := get_priority(x.ptr()))} == {"x3": 5}


def test_copies_get_the_warm_start(optimum):
    solved, model = build_knapsack(), build_knapsack()
    solved.optimize()
    start = model.createSol()
    for source, target in zip(solved.getVars(), model.getVars(), strict=True):
        model.setSolVal(start, target, solved.getVal(source))
    model.addSol(start)
    model.setHeuristics(pyscipopt.SCIP_PARAMSETTING.OFF)
    solvers = get_solvers(solve_model(model, Policy(LEAN).without("primal")))
    copy = next(solver.copy.model for solver in solvers if solver.has_proof)
    assert (copy.getPrimalbound(), copy.getNBestSolsFound()) == (optimum, 1)


def test_scip_finishes_the_solve_after_an_error_in_a_thread(optimum, monkeypatch):
    monkeypatch.setattr(PortfolioSolver, "_solve", lambda *arguments: 1 / 0)
    model = build_knapsack()
    with pytest.warns(PolicyWarning, match="ZeroDivisionError"):
        solve_model(model)
    assert (model.getStatus(), model.getObjVal()) == ("optimal", optimum)


def test_dropping_the_model_frees_its_copies():
    model = build_knapsack()
    reference = weakref.ref(get_solvers(solve_model(model))[0].copy.model)
    assert reference()
    del model
    assert reference() is None


def test_attach_lowers_the_thread_count_to_the_cores():
    assert Policy().attach(build_knapsack(), force=True, threads=64).thread_count == 4


def test_helpers_take_inference_then_primal_then_the_stored_configurations():
    stored = PartSet(NO_CUTS, primal=Primal(1))
    primal = Primal(1, keys=np.arange(2, dtype=np.uint32), solutions=np.ones((1, 2), np.float32))
    policy = Policy(LEAN, inference=Inference(1, 3), primal=primal, portfolio=Portfolio((stored,)))
    configurations = policy.portfolio.select_configurations(policy, 5)
    assert [bool(parts.inference) for parts in configurations] == [False, True, False, False, False]
    assert [c.primal and c.primal.time_ratio for c in configurations] == [1, None, 20, 1, 20]
    assert (configurations[3].settings, len(configurations[3].primal.solutions)) == (NO_CUTS, 1)
    assert count_required_helpers(configurations) == 1


def test_a_short_turn_of_inference_moves_to_the_first_helper():
    policy = Policy(LEAN, inference=Inference(0.1, 0), primal=Primal(1))
    leader, first, second = policy.portfolio.select_configurations(policy, 3)
    assert (leader.inference, first.inference, second.inference) == (None, policy.inference, None)
    assert first.primal


def test_only_copies_keep_shared_objects():
    attachment = solve_model(model := build_knapsack())
    assert model.getStatus() == "optimal"
    leader = get_solvers(attachment)[0].host
    assert leader.get_shared("key", object) is leader.get_shared("key", object)
    assert attachment.get_shared("key", object) is not attachment.get_shared("key", object)


def test_a_stored_portfolio_keeps_its_configurations_and_excluded_parts(tmp_path):
    portfolio = Portfolio((PartSet(NO_CUTS, search=SubtreeSearch(200), primal=Primal(1)),))
    Policy(portfolio=portfolio).without("primal").save(tmp_path / "p")
    policy = branchwise.load(tmp_path / "p")
    helpers = policy.portfolio.select_configurations(policy, 3)[1:]
    assert [list(parts.parts) for parts in helpers] == [["settings", "search"]] * 2
    assert policy.compute_cache_key() != Policy().compute_cache_key()
