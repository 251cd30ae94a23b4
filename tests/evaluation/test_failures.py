"""Crashes, wrong answers, timeouts and optimal warm starts in a comparison."""

import os
import shutil
import signal
import time
from dataclasses import replace

import pytest
from support import NO_CUTS, QUIET, build_knapsack

import branchwise
from branchwise.evaluation import runs
from branchwise.evaluation.consistency import find_wrong_runs
from branchwise.evaluation.runner import compare_solvers
from branchwise.evaluation.solver_config import SolverConfig, create_baseline
from branchwise.evaluation.verdict import NO_GAIN, compute_verdict
from branchwise.instances.discovery import find_instances
from branchwise.scip.solve_options import SolveOptions
from branchwise.workers.pool import open_pool

LOOSE = SolverConfig(
    "policy", parameters={f"numerics/{name}": 1e-3 for name in ("feastol", "epsilon", "sumepsilon")}
)


@pytest.fixture(scope="module")
def pool():
    with open_pool(1) as worker_pool:
        yield worker_pool


def test_crash_counts_against_its_solver(models, pool):
    def crash(state):
        os.kill(os.getpid(), signal.SIGKILL)

    solvers = [create_baseline("default"), SolverConfig("policy", rule=crash)]
    result = compare_solvers(
        find_instances(models)[:2], [0], solvers, SolveOptions(NO_CUTS), pool, limit=30
    )
    assert [run.status for run in result.get_runs("default")] == ["optimal"] * 2
    assert [(run.status, run.seconds) for run in result.get_runs("policy")] == [("failed", 30)] * 2
    verdict = compute_verdict(result)
    assert (verdict.outcome, verdict.rejects_policy, verdict.failed) == (NO_GAIN, True, (2, 0))
    assert "policy failed on k0.lp (seed 0): its worker crashed" in result.summary()


def test_wrong_answer_counts_against_its_solver(models, pool):
    solvers = [create_baseline("default"), LOOSE]
    result = compare_solvers(
        find_instances(models), [0], solvers, SolveOptions(), pool, limit=30, recheck=True
    )
    failures = [(run.contender, run.failure) for run in result.runs if run.failure]
    assert failures
    assert all(name == "policy" and "wrong answer" in text for name, text in failures)
    assert compute_verdict(result).rejects_policy


@pytest.mark.parametrize(("error", "expected"), [(-1, "was verified"), (1, "failed verification")])
def test_verification_finds_which_of_two_runs_is_wrong(models, pool, error, expected):
    instance, solver = find_instances(models)[0], create_baseline("default")
    correct = runs.run_solver(instance, 3, solver, SolveOptions())
    wrong = replace(
        correct, objective=correct.objective + error, dual_bound=correct.objective + error
    )
    ((run, evidence),) = find_wrong_runs(
        instance, [wrong, correct], lambda _: solver, SolveOptions(), pool
    )
    assert run is wrong
    assert expected in evidence


def test_min_trial_count_runs_past_deadline(models, pool):
    options = {"limit": 30, "seconds": 0, "min_trial_count": 5}
    result = compare_solvers(
        find_instances(models), [0], [create_baseline("default")], SolveOptions(), pool, **options
    )
    assert result.models == 5


def test_a_run_gets_its_limit_in_cpu_time_on_a_busy_machine(tmp_path):
    build_knapsack(items=200, rows=30).writeProblem(str(tmp_path / "hard.lp"), verbose=False)

    def wait_for_the_processor(state):
        time.sleep(0.01)
        return state.variables[:, 9]

    solver = SolverConfig("", parameters=NO_CUTS, rule=wait_for_the_processor)
    solver.load_rule(0)
    start_time = time.thread_time()
    run = runs.run_solver(find_instances(tmp_path)[0], 0, solver, SolveOptions(), limit=1)
    assert (run.status, run.seconds) == ("timelimit", 1)
    assert time.thread_time() - start_time >= 0.98


@pytest.mark.parametrize("has_header", [False, True])
def test_a_models_own_result_is_not_its_warm_start(models, tmp_path, has_header):
    def evaluate(**options):
        result = branchwise.evaluate(tmp_path, **options, **QUIET)
        return [(run.warm_start, run.nodes) for run in result.runs], result.summary()

    for name in "k0.lp", "k1.lp":
        shutil.copy(models / name, tmp_path)
    (cold, _), solution_path = evaluate(), tmp_path / "k0.sol"
    branchwise.solve(tmp_path / "k0.lp", solution=solution_path)
    if not has_header:
        solution_path.write_text(solution_path.read_text().partition("\n")[2])
    (tmp_path / "k1.sol").write_text("objective value: 0\nx0 0\n")
    actual, summary = evaluate()
    assert (actual[0], actual[1][0]) == (("ignored", cold[0][1]), "used")
    assert "ignored the .sol files of 1 models" in summary
    assert [start for start, _ in evaluate(starts="all")[0]] == ["used", "used"]
    assert evaluate(starts="none")[0] == cold
