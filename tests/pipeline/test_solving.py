"""Duals, the pool, the IIS, output files and notices."""

import csv

import numpy as np
import pyomo.environ as pyo
import pyscipopt
import pytest
from lot_sizing import build_day
from scipy.optimize import linprog
from support import NO_CUTS, build_knapsack

import branchwise


def read_csv(path):
    return list(csv.reader(path.read_text().splitlines()))


@pytest.mark.parametrize("sense", ["minimize", "maximize"])
@pytest.mark.parametrize("seed", range(4))
def test_duals_equal_those_of_highs_on_the_fixed_lp(seed, sense):
    rng, sign = np.random.default_rng(seed), 1 if sense == "minimize" else -1
    matrix, sides, costs = rng.uniform(0.1, 1, (5, 9)), rng.uniform(4, 6, 5), -rng.uniform(1, 2, 9)
    matrix[0] = 4 * np.eye(9)[8]  # SCIP turns this row into a bound
    model = pyscipopt.Model()
    x = [model.addVar(f"x{j}", "I" if j < 3 else "C", ub=3) for j in range(9)]
    for i, (row, side) in enumerate(zip(matrix @ x, sides, strict=True)):
        model.addCons(-row >= -side if i % 2 else row <= side, f"r{i}")
    model.setObjective(sign * costs @ x, sense)
    result = branchwise.solve(model, duals=True)
    bounds = [(round(result.values[f"x{j}"]),) * 2 if j < 3 else (0, 3) for j in range(9)]
    y = linprog(costs, matrix, sides, bounds=bounds).ineqlin.marginals
    assert y.any()
    assert list(result.duals.values()) == pytest.approx(sign * y * [1, -1, 1, -1, 1])
    assert [result.reduced_costs[v.name] for v in x] == pytest.approx(sign * (costs - y @ matrix))


def test_duals_fix_the_choices_of_indicators_and_sets():
    model = pyscipopt.Model()
    x, y, z = (
        model.addVar(name, ub=10, obj=cost) for name, cost in zip("xyz", (3, 2, 1), strict=True)
    )
    on, off = model.addVar("on", "B", obj=100), model.addVar("off", "B", obj=-100)
    model.addConsIndicator(x <= 4, on, name="enabled")
    model.addConsIndicator(y <= 1, off, name="disabled")
    model.addConsSOS1([y, z], name="set")
    model.addCons(y + 0.1 * z <= 6, "shared")
    model.setMaximize()
    duals = branchwise.solve(model, duals=True).duals
    assert {name: value for name, value in duals.items() if value} == {"enabled": 3, "shared": 2}


def test_a_quadratic_model_is_solved_with_a_notice_for_its_duals(tmp_path):
    model = pyscipopt.Model()
    x = model.addVar("x", obj=-1)
    model.addCons(x * x <= 4, "disc")
    result = branchwise.solve(model, duals=tmp_path / "duals.csv")
    assert (result.objective, result.duals) == (pytest.approx(-2), None)
    assert "'disc' is quadratic" in result.notice
    assert not list(tmp_path.iterdir())


def test_csv_files_keep_names_as_text(tmp_path):
    model = pyscipopt.Model()
    model.addCons(model.addVar("=x,1", obj=-2) <= 3, "@row")
    branchwise.solve(model, duals=tmp_path / "duals.csv", pool=tmp_path / "pool.csv")
    expected = [["dual", "'@row", "-2.0"], ["reduced cost", "'=x,1", "0.0"]]
    assert read_csv(tmp_path / "duals.csv")[1:] == expected
    assert read_csv(tmp_path / "pool.csv")[1] == ["1", "-6.0", "'=x,1", "3.0"]


def test_the_pool_has_distinct_feasible_solutions_from_the_best_down(models):
    result = branchwise.solve(models / "k0.lp", pool=True, pool_size=4)
    objectives = [solution.objective for solution in result.pool]
    assert objectives == sorted(objectives, reverse=True) == result.as_json()["pool"]
    assert result.pool[0] == (result.objective, result.values)
    assert len({tuple(solution.values.values()) for solution in result.pool}) == 4
    for objective, values in result.pool:
        model = build_knapsack()
        solution = model.createSol()
        for variable in model.getVars():
            solution[variable] = values[variable.name]
        assert model.checkSol(solution, original=True)
        assert model.getSolObjVal(solution) == pytest.approx(objective)


def test_an_iis_has_the_users_names_and_is_irreducible():
    model = build_day(0, capacity=50)
    iis = branchwise.solve(model, iis=True).iis
    assert iis.is_irreducible
    assert any(name.startswith("capacity[") for name in iis.rows)
    for component in model.balance, model.link, model.capacity:
        component.deactivate()
    rows = list(map(model.find_component, iis.rows))
    for row in rows:
        row.activate()
    for variable in *model.made.values(), *model.stock.values():
        variable.domain = pyo.Reals
        variable.bounds = iis.bounds.get(variable.name, (None, None))
    model.cost.expr = 0
    assert branchwise.solve(model).status == "infeasible"
    for row in rows:
        row.deactivate()
        assert branchwise.solve(model).status == "optimal"
        row.activate()


def test_an_iis_names_unnamed_rows_and_needs_integrality(tmp_path):
    (tmp_path / "m.lp").write_text(
        "Minimize\n x\nSubject To\n x + y <= 5e6\n 2 x - 2 y = 1\nGenerals\n x y\nEnd\n"
    )
    assert branchwise.solve(tmp_path / "m.lp", iis=True).iis.rows == ["row#2"]


def test_an_earlier_plan_is_renamed_if_there_is_no_solution_and_still_starts_a_solve(tmp_path):
    plan = tmp_path / "plan.sol"
    assert branchwise.solve(build_day(0), solution=plan).solution == str(plan)
    expected, options = plan.read_text(), {"start": plan, "solution": plan, "overwrite": True}
    for _ in range(2):
        result = branchwise.solve(build_day(1, capacity=1), **options)
        assert (result.status, result.solution, plan.exists()) == ("infeasible", None, False)
        assert (tmp_path / "plan.sol.stale").read_text() == expected
    result = branchwise.solve(build_day(1), **options)
    assert (result.start, result.start_status, plan.exists()) == (f"{plan}.stale", "repaired", True)


@pytest.mark.parametrize(("gap", "has_notice"), [(None, True), ("0.1%", True), ("1%", False)])
def test_a_solve_without_the_learned_gap_has_a_notice(models, gap, has_notice):
    policy = branchwise.Policy(NO_CUTS, provenance={"job": {"limits/gap": 0.01}})
    result = branchwise.solve(models / "k0.lp", policy, force=True, gap=gap)
    assert ("--gap 1%" in (result.notice or "")) == has_notice


def test_the_log_names_the_active_parts(models, capfd):
    policy = branchwise.Policy(NO_CUTS | {"branchwise/lazylinks": True})
    branchwise.solve(models / "k0.lp", policy, force=True, without="lazy", log=True)
    assert "branchwise: active parts: settings\n" in capfd.readouterr().out
    branchwise.solve(models / "k0.lp", policy, force=True)
    assert capfd.readouterr().out == ""


def test_a_pyscipopt_model_gets_the_solution_and_keeps_its_parameters():
    model = build_knapsack()
    expected = {name: model.getParam(name) for name in ("limits/gap", *NO_CUTS)}
    result = branchwise.solve(model, branchwise.Policy(NO_CUTS), force=True, gap="5%")
    assert (result.parts, model.getObjVal()) == (["settings"], result.objective)
    assert model.getParams().items() >= expected.items()
    result = branchwise.solve(model)
    assert (result.status, result.parts) == ("optimal", [])
