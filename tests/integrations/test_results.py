"""What the adapters take and return beyond the tools' own interfaces."""

import subprocess
import sys

import numpy as np
import pulp
import pyomo.environ as pyo
import pytest
from lot_sizing import build_day
from support import NO_CUTS, QUIET

import branchwise

# Maximize 3 x + 2 y - w - on / 2 + 7, with x <= 4 on and x + y + w <= 6. At the optimum, x = 4 and
# y = 2, and a unit more of the first row is worth 1, and of the second 2.
OPTIMUM = 3 * 4 + 2 * 2 - 0.5 + 7


def build_pulp(sign=1, capacity=6):
    problem = pulp.LpProblem("p", pulp.LpMaximize if sign > 0 else pulp.LpMinimize)
    x, y, w = (problem.add_variable(name, 0) for name in "xyw")
    on = problem.add_variable("on", cat="Binary")
    problem += sign * (3 * x + 2 * y - w - 0.5 * on + 7)
    problem += x <= 4 * on, "link"
    problem += -x - y - w >= -capacity, "total"
    return problem


def build_pyomo(sign=1, capacity=6):
    m = pyo.ConcreteModel()
    m.x, m.y, m.w = (pyo.Var(within=pyo.NonNegativeReals) for _ in range(3))
    m.on = pyo.Var(within=pyo.Binary)
    m.gain = pyo.Objective(expr=sign * (3 * m.x + 2 * m.y - m.w - 0.5 * m.on + 7), sense=-sign)
    m.link = pyo.Constraint(expr=m.x <= 4 * m.on)
    m.total = pyo.Constraint(expr=-m.x - m.y - m.w >= -capacity)
    return m


def build_cvxpy(sign=1, capacity=6):
    cvxpy = pytest.importorskip("cvxpy")
    x, y, w = (cvxpy.Variable(name=name, nonneg=True) for name in "xyw")
    on = cvxpy.Variable(name="on", boolean=True)
    sense = cvxpy.Maximize if sign > 0 else cvxpy.Minimize
    rows = [(x <= 4 * on).set_label("link"), (x + y + w <= capacity).set_label("total")]
    return cvxpy.Problem(sense(sign * (3 * x + 2 * y - w - 0.5 * on + 7)), rows)


def solve_pulp(problem, parameters=(), **options):
    texts = [f"{name}={value}" for name, value in dict(parameters).items()]
    problem.solve(solver := branchwise.pulp_solver(msg=False, options=texts, **options))
    return solver


def solve_pyomo(model, parameters=(), **options):
    solver = pyo.SolverFactory("branchwise", **options)
    solver.solve(model, options=dict(parameters), load_solutions=False)
    return solver


def solve_cvxpy(problem, parameters=(), **options):
    problem.solve(solver=(solver := branchwise.cvxpy_solver(**options)), **dict(parameters))
    return solver


TOOLS = pytest.mark.parametrize(
    ("build", "solve"),
    [(build_pulp, solve_pulp), (build_pyomo, solve_pyomo), (build_cvxpy, solve_cvxpy)],
    ids=["pulp", "pyomo", "cvxpy"],
)
SIGNS = pytest.mark.parametrize("sign", [1, -1])


@TOOLS
@SIGNS
def test_an_adapter_gives_the_result_of_solving_the_saved_model(build, solve, sign, tmp_path):
    options = {"duals": True, "pool": True, "start": {"x": 9, "on": 1, "gone": 1}, "gap": "0%"}
    actual = solve(build(sign), **options).result
    expected = branchwise.solve(branchwise.save_model(build(sign), tmp_path), **options)
    for result in actual, expected, branchwise.solve(build(sign), **options):
        assert (result.status, result.start_status) == ("optimal", "repaired")
        assert result.objective == result.dual_bound == result.pool[0].objective == sign * OPTIMUM
        assert f"objective {sign * OPTIMUM};" in result.start_summary
        assert result.values == {"x": 4, "y": 2, "w": 0, "on": 1}
        assert (result.duals["link"], result.reduced_costs["w"]) == (sign, -3 * sign)


@SIGNS
def test_pulp_gets_duals_and_reduced_costs(sign):
    solve_pulp(problem := build_pulp(sign), duals=True)
    assert [row.pi for row in problem.constraints()] == [sign, -2 * sign]
    costs = {x.name: sign * x.dj for x in problem.variables()}
    assert costs == {"x": 0, "y": 0, "w": -3, "on": 3.5}


@SIGNS
def test_pyomo_suffixes_equal_those_of_highs_with_the_integers_fixed(sign):
    results = []
    for name in "branchwise", "highs":
        m = build_pyomo(sign)
        m.z = pyo.Var()
        m.swapped = pyo.Constraint(expr=2 * m.y - 3 + m.w <= m.z)
        m.ranged = pyo.Constraint(expr=(-5, m.z, 0.5))
        m.dual, m.rc = (pyo.Suffix(direction=pyo.Suffix.IMPORT) for _ in range(2))
        if name == "highs":
            m.on.domain, m.on.bounds = pyo.Reals, (1, 1)
        pyo.SolverFactory(name).solve(m)
        results.append({item.name: y for suffix in (m.dual, m.rc) for item, y in suffix.items()})
    assert results[0] == pytest.approx(results[1])
    assert results[0]["swapped"] == sign


@SIGNS
def test_cvxpy_gets_multipliers_in_its_own_convention(sign):
    solve_cvxpy(problem := build_cvxpy(sign), duals=True)
    assert [row.dual_value for row in problem.constraints] == [1, 2]


def test_cvxpy_multipliers_of_matrices_and_equations_equal_those_of_highs():
    cvxpy = pytest.importorskip("cvxpy")
    x, costs = cvxpy.Variable((2, 3)), np.array([[1, 5, 3], [8, 2, 7]])
    rows = [x >= 0, 0 * x[0, 0] <= 1, cvxpy.sum(x, axis=0) == [1, 2, 3]]
    problem = cvxpy.Problem(cvxpy.Maximize(cvxpy.sum(cvxpy.multiply(costs, x))), rows)
    problem.solve(solver="HIGHS")
    expected = [row.dual_value.copy() for row in rows[::2]]
    duals = solve_cvxpy(problem, duals=True).result.duals
    for row, values in zip(rows[::2], expected, strict=True):
        assert row.dual_value == pytest.approx(values)
    assert (duals["constraints[0][1,1]"], duals["constraints[2][0]"]) == (3, 8)


@TOOLS
def test_an_adapter_finds_an_iis(build, solve):
    result = solve(build(capacity=-1), iis=True).result
    assert (result.status, result.iis.rows) == ("infeasible", ["total"])
    assert result.iis.bounds == dict.fromkeys("xyw", (0, None))


@TOOLS
def test_an_adapter_takes_our_parameters(build, solve):
    policy = branchwise.Policy(NO_CUTS | {"branchwise/subtrees": 200})
    options = {"policy": policy, "force": True}
    solver = solve(build(), {"branchwise/subtrees": 0}, threads=2, **options)
    assert (solver.result.parts, solver.adapter.attachment.thread_count) == (["settings"], 2)
    assert solve(build(), without="search,settings", **options).result.parts == []
    with pytest.raises(branchwise.InputError, match="can only be switched off"):
        solve(build(), {"branchwise/subtrees": 5})


@TOOLS
def test_save_to_keeps_names_has_a_limit_and_never_ends_the_solve(build, solve, tmp_path, caplog):
    for _ in range(3):
        solve(build(), save_to=tmp_path, save_limit=2)
    paths = sorted(tmp_path.iterdir())
    assert len(paths) == 2
    assert branchwise.solve(paths[0], duals=True).duals.keys() == {"link", "total"}
    result = solve(build(), save_to=paths[0]).result
    assert result.objective == OPTIMUM
    assert caplog.messages == [result.notice]
    assert str(paths[0]) in result.notice


def test_solve_loads_the_solution_into_the_tools_model():
    problem, model = build_pulp(), build_pyomo()
    assert branchwise.solve(problem).objective == pulp.value(problem.objective) == OPTIMUM
    assert branchwise.solve(model).objective == pyo.value(model.gain) == OPTIMUM
    problem = build_cvxpy()
    assert branchwise.solve(problem).objective == problem.value == OPTIMUM


@TOOLS
def test_solve_returns_a_limit_without_a_solution_as_a_status(build, solve):
    result = branchwise.solve(build(), time_limit=1e-9, params={"heuristics/trivial/freq": -1})
    assert (result.status, result.objective) == ("timelimit", None)


def test_evaluate_takes_models_of_several_tools():
    result = branchwise.evaluate([build_pulp(), build_pyomo(-1, capacity=7)], gap="1%", **QUIET)
    assert sorted(run.objective for run in result.runs) == [-OPTIMUM - 2, OPTIMUM]


@pytest.mark.parametrize("model", [5, pyo.AbstractModel(), pulp.LpAffineExpression])
def test_an_object_that_is_no_model_is_an_error(model):
    with pytest.raises(branchwise.InputError):
        branchwise.solve(model)


def test_pyomo_takes_a_warm_start_a_log_file_and_our_options_for_one_call(tmp_path):
    solver, today = pyo.SolverFactory("branchwise"), build_day(1)
    solver.solve(yesterday := build_day(0))
    for key in set(today.setup) & set(yesterday.setup):
        today.setup[key] = round(yesterday.setup[key].value)
    solver.options["policy"] = branchwise.Policy(NO_CUTS)
    solver.solve(today, warmstart=True, logfile=tmp_path / "log", force=True, gap="1%")
    log = (tmp_path / "log").read_text()
    assert f"warm start: {solver.result.start_summary}" in log
    assert "active parts: settings" in log
    assert "SCIP Status" in log
    assert solver.result.start_status in ("completed", "repaired")
    with pytest.warns(branchwise.PolicyWarning, match="outside"):
        solver.solve(today)
    assert (solver.result.start_status, solver.result.status) == (None, "optimal")


def test_the_pyomo_factory_works_if_pyomo_is_imported_first():
    script = "import pyomo.opt as opt, branchwise; assert 'branchwise' in opt.SolverFactory"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_pyomo_rows_may_be_nonlinear_constant_or_free():
    m = pyo.ConcreteModel()
    m.x, m.p = pyo.Var(bounds=(0, 9)), pyo.Param(initialize=2, mutable=True)
    m.twice = pyo.Expression(expr=2 * m.p)
    m.rows = pyo.ConstraintList()
    for row in pyo.exp(m.x) <= m.twice, m.twice <= 5, m.x <= np.inf:
        m.rows.add(row)
    m.gain = pyo.Objective(expr=m.x, sense=pyo.maximize)
    assert branchwise.solve(m).objective == pytest.approx(np.log(4))
    m.p = 3
    assert branchwise.solve(m).status == "infeasible"
