"""The overhead relative to a plain PySCIPOpt script and to each modelling tool's SCIP interface.

Usage: python benchmarks/overhead.py
"""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cvxpy
import numpy as np
import pulp
import pyomo.environ as pyo
from measuring import BRANCHWISE, measure_seconds

import branchwise

SCRIPT = "import pyscipopt, sys; m = pyscipopt.Model(); m.readProblem(sys.argv[1]); m.optimize()"
TINY_INSTANCE = Path(__file__).parents[1] / "tests" / "fixtures" / "inputs" / "clean.lp"
INSTANCE_COUNT = 3


def measure_startup() -> None:
    commands = {
        "plain PySCIPOpt": [sys.executable, "-c", SCRIPT, TINY_INSTANCE],
        "solve": [*BRANCHWISE, "solve", TINY_INSTANCE],
        "solve --policy": [*BRANCHWISE, "solve", TINY_INSTANCE, "--policy", "auction", "--force"],
        "--help": [*BRANCHWISE, "--help"],
    }
    rounds = [[measure_seconds(*command) for command in commands.values()] for _ in range(6)]
    for name, times in zip(commands, zip(*rounds, strict=True), strict=True):
        print(f"{name:<16}{statistics.median(times):.2f} s")


def build_pulp_solve(matrix: np.ndarray, costs: np.ndarray) -> Callable:
    problem = pulp.LpProblem("cover")
    x = [problem.add_variable(f"x{j}", cat="Binary") for j in range(len(costs))]
    problem += pulp.lpDot(costs.tolist(), x)
    for row in matrix:
        problem += pulp.lpSum(x[j] for j in np.flatnonzero(row)) >= 1
    return lambda policy: problem.solve(
        branchwise.pulp_solver(policy, msg=False) if policy else pulp.SCIP_PY(msg=False)
    )


def build_pyomo_solve(matrix: np.ndarray, costs: np.ndarray) -> Callable:
    model = pyo.ConcreteModel()
    model.x = pyo.Var(range(len(costs)), domain=pyo.Binary)
    model.cost = pyo.Objective(expr=sum(cost * model.x[j] for j, cost in enumerate(costs)))
    model.rows = pyo.ConstraintList()
    for row in matrix:
        model.rows.add(sum(model.x[j] for j in np.flatnonzero(row)) >= 1)

    def solve(policy: branchwise.Policy | None) -> None:
        solver = branchwise.pyomo_solver(policy) if policy else pyo.SolverFactory("scip_direct")
        solver.solve(model)

    return solve


def build_cvxpy_solve(matrix: np.ndarray, costs: np.ndarray) -> Callable:
    def solve(policy: branchwise.Policy | None) -> None:
        x = cvxpy.Variable(len(costs), boolean=True)
        problem = cvxpy.Problem(cvxpy.Minimize(costs @ x), [matrix.astype(float) @ x >= 1])
        problem.solve(solver=branchwise.cvxpy_solver(policy) if policy else "SCIP")

    return solve


def measure_adapters() -> None:
    """An empty policy does not change the search, so it measures the adapter's overhead."""
    policy = branchwise.load("setcover")
    empty_policy = replace(policy, settings={}, network=None)
    branchwise.solve(TINY_INSTANCE, policy, force=True)
    print("tool             native  empty policy  setcover policy   (CPU seconds in total)")
    builders = {"pulp": build_pulp_solve, "pyomo": build_pyomo_solve, "cvxpy": build_cvxpy_solve}
    for name, build in builders.items():
        totals = np.zeros(3)
        for seed in range(INSTANCE_COUNT):
            rng = np.random.default_rng(seed)
            solve = build(rng.random((400, 800)) < 0.05, rng.integers(1, 101, 800))
            for index in np.roll(range(3), seed):
                start_time = time.process_time()
                solve((None, empty_policy, policy)[index])
                totals[index] += time.process_time() - start_time
        print(f"{name:<10}" + "".join(f"{total:13.2f}" for total in totals), flush=True)


measure_startup()
measure_adapters()
