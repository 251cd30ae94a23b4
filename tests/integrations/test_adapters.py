import copy
import os
import pickle

import numpy as np
import pulp
import pyomo.environ as pyo
import pytest
from instances import random_models
from support import NO_CUTS, build_knapsack, create_random_network

import branchwise
from branchwise.instances.discovery import find_instances
from branchwise.instances.fingerprint import compute_fingerprint
from branchwise.instances.reader import open_model
from branchwise.integrations.conversion import open_instance_directory

RNG = np.random.default_rng(0)
WEIGHTS = RNG.uniform(1, 100, (3, 22))
VALUES = WEIGHTS.mean(axis=0) + RNG.uniform(0, 20, 22)
ITEMS = range(22)
MODEL_COUNT = int(os.environ.get("BRANCHWISE_TEST_MODELS", "12"))


class PuLP:
    solver = staticmethod(
        lambda *policy, **options: branchwise.pulp_solver(
            *policy, msg=False, warmStart=True, **options
        )
    )

    def __init__(self, capacity_fraction=0.5):
        self.model = pulp.LpProblem("k", pulp.LpMaximize)
        self.x = [self.model.add_variable(f"x{j}", cat="Binary") for j in ITEMS]
        self.model += pulp.lpDot(VALUES.tolist(), self.x) + 5
        for row in WEIGHTS:
            self.model += pulp.lpDot(row.tolist(), self.x) <= capacity_fraction * row.sum()

    def set_start(self):
        self.x[3].setInitialValue(1)

    def solve(self, solver):
        status = self.model.solve(solver).status.name.lower()
        return status, pulp.value(self.model.objective), [x.varValue for x in self.x]


class Pyomo:
    solver = staticmethod(branchwise.pyomo_solver)

    def __init__(self, capacity_fraction=0.5):
        m = self.model = pyo.ConcreteModel()
        m.x, m.scale = pyo.Var(ITEMS, domain=pyo.Binary), pyo.Param(initialize=2, mutable=True)
        m.total = pyo.Objective(expr=sum(VALUES[j] * m.x[j] for j in ITEMS) + 5, sense=pyo.maximize)
        m.rows = pyo.ConstraintList()
        for row in WEIGHTS:
            m.rows.add(
                sum(m.scale * row[j] * m.x[j] for j in ITEMS)
                <= m.scale * capacity_fraction * row.sum()
            )

    def set_start(self):
        self.model.x.set_values({j: int(j == 3) for j in ITEMS})

    def solve(self, solver):
        solver.config.warmstart_discrete_vars = self.model.x[3].value is not None
        results = solver.solve(self.model, load_solutions=False)
        if not pyo.check_optimal_termination(results):
            return str(results.solver.termination_condition), None, None
        self.model.solutions.load_from(results)
        return "optimal", pyo.value(self.model.total), [self.model.x[j].value for j in ITEMS]


class CVXPY:
    @staticmethod
    def solver(*policy, **options):
        pytest.importorskip("cvxpy")
        return branchwise.cvxpy_solver(*policy, **options)

    def __init__(self, capacity_fraction=0.5):
        cvxpy = pytest.importorskip("cvxpy")
        self.x = cvxpy.Variable(22, boolean=True)
        self.model = cvxpy.Problem(
            cvxpy.Maximize(VALUES @ self.x + 5),
            [WEIGHTS @ self.x <= capacity_fraction * WEIGHTS.sum(axis=1)],
        )

    def set_start(self):
        self.x.value = np.eye(22)[3]

    def solve(self, solver):
        self.model.solve(solver=solver)
        return self.model.status, self.model.value, self.x.value


TOOLS = pytest.mark.parametrize("tool", [PuLP, Pyomo, CVXPY])


@pytest.fixture(scope="module")
def optimum():
    model = build_knapsack()
    model.optimize()
    return model.getObjVal()


@pytest.fixture(scope="module")
def policy():
    return branchwise.Policy(
        NO_CUTS, create_random_network("local"), [compute_fingerprint(build_knapsack())]
    )


@TOOLS
def test_a_policy_learned_from_files_applies_through_the_tool(tool, policy, optimum):
    solver = tool.solver(policy)
    status, objective, values = tool().solve(solver)
    assert (status, objective, VALUES @ values) == (
        "optimal",
        pytest.approx(optimum + 5),
        pytest.approx(optimum),
    )
    assert solver.adapter.attachment.decisions > 0


@TOOLS
@pytest.mark.filterwarnings("ignore::branchwise.PolicyWarning")
def test_infeasibility_is_reported_as_the_tools_status(tool, policy):
    assert tool(capacity_fraction=-1).solve(tool.solver(policy))[0] == "infeasible"


@TOOLS
def test_a_solved_model_is_saved_with_its_start(tool, tmp_path):
    problem = tool()
    problem.set_start()
    problem.solve(tool.solver(save_to=tmp_path))
    (path,) = tmp_path.glob("*.mps")
    assert path.with_suffix(".sol").exists()
    first = branchwise.solve(path, params={"limits/solutions": 1})
    assert first.objective == pytest.approx(VALUES[3] + 5)


@TOOLS
def test_models_convert_to_instances_with_the_same_fingerprint(tool, tmp_path):
    with open_instance_directory(
        lambda index: tool(0.3 + index / 10).model, 3, tmp_path / "p"
    ) as directory:
        files = find_instances(directory)
        assert len(files) == 3
        with open_model(files[2].path) as model:
            assert compute_fingerprint(model) == compute_fingerprint(build_knapsack())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("tool", "name"), [(PuLP, "pulp"), (Pyomo, "pyomo"), (CVXPY, "cvxpy")])
def test_random_models_are_saved_with_their_optimum_and_names(tool, name, tmp_path):
    solver = tool.solver(save_to=tmp_path / "saved")
    for seed in range(MODEL_COUNT):
        spec = random_models.generate_model(seed)
        expected = pytest.approx(spec.compute_optimum(), abs=1e-4)
        model = getattr(random_models, f"build_{name}")(spec)
        with open_instance_directory([model], 1, tmp_path / "p") as directory:
            converted = branchwise.solve(find_instances(directory)[0].path)
        if tool is Pyomo:
            solver.solve(model)
            in_memory, names = pyo.value(model.total), [x.name for x in model.x.values()]
        elif tool is PuLP:
            in_memory, names = model.solve(solver).objective, [x.name for x in model.variables()]
        else:
            in_memory, names = model.solve(solver=solver), [x.name() for x in model.variables()]
        saved = branchwise.solve(max((tmp_path / "saved").glob("*.mps")))
        assert (in_memory, converted.objective, saved.objective) == (expected,) * 3, seed
        assert converted.values.keys() == saved.values.keys() == set(names), seed


def test_a_function_of_pyomo_parameters_is_a_coefficient(tmp_path):
    m = pyo.ConcreteModel()
    m.x, m.p = pyo.Var(domain=pyo.Integers, bounds=(0, 10)), pyo.Param(initialize=4, mutable=True)
    m.twice = pyo.Expression(expr=2 * m.p)
    m.total = pyo.Objective(expr=pyo.exp(m.p - 4) * 3 * m.x, sense=pyo.maximize)
    m.row = pyo.Constraint(expr=pyo.sqrt(m.twice / 2) * m.x <= 7)
    branchwise.pyomo_solver(save_to=tmp_path).solve(m)
    (path,) = tmp_path.iterdir()
    assert branchwise.solve(path).objective == pyo.value(m.total) == 9
    with open_model(path) as model:
        assert [(row.name, model.getValsLinear(row)) for row in model.getConss()] == [
            ("row", {"x": 2})
        ]


def test_one_cvxpy_solver_saves_each_problem_with_its_objective_sense(tmp_path):
    cvxpy = pytest.importorskip("cvxpy")
    solver, limit = branchwise.cvxpy_solver(save_to=tmp_path), cvxpy.Parameter(value=2.0)
    x = cvxpy.Variable((2, 3), name="x", integer=True)
    rows = [x >= 1, x <= limit + np.arange(6).reshape(2, 3)]
    problems = [
        cvxpy.Problem(sense(cvxpy.sum(x) + limit), rows)
        for sense in (cvxpy.Maximize, cvxpy.Minimize)
    ]
    for limit.value in 2.0, 3.0:
        for problem in problems:
            expected = problem.solve(solver=solver, warm_start=False)
            saved = branchwise.solve(max(tmp_path.glob("*.mps")))
            assert saved.objective == pytest.approx(expected)
            assert saved.values["x[0,2]"] == x.value[0, 2]


def test_cvxpy_names_the_solver_and_switches_between_two(tmp_path):
    cvxpy = pytest.importorskip("cvxpy")
    x = cvxpy.Variable(integer=True)
    with pytest.raises(cvxpy.SolverError, match="solver BRANCHWISE cannot"):
        cvxpy.Problem(cvxpy.Minimize(cvxpy.exp(x))).solve(solver=branchwise.cvxpy_solver())
    problem = cvxpy.Problem(cvxpy.Minimize(x), [x >= 1])
    for name in "first", "second":
        problem.solve(solver=branchwise.cvxpy_solver(save_to=tmp_path / name))
        assert len(list((tmp_path / name).glob("*.mps"))) == 1


def test_converting_a_pulp_problem_preserves_resolve(tmp_path):
    class Resolving(pulp.SCIP_PY):
        def actualResolve(self, lp, **options):
            return lp.solverModel

    problem = PuLP().model
    problem.solve(solver := Resolving(msg=False))
    expected = problem.solverModel
    with open_instance_directory([problem], 1, tmp_path / "p"):
        assert problem.resolve(solver) is expected


@pytest.mark.parametrize(
    "clone",
    [
        lambda solver: solver.copy(),
        copy.deepcopy,
        lambda solver: pickle.loads(pickle.dumps(solver)),
    ],
)
def test_a_copy_of_a_used_pulp_solver_keeps_its_policy(clone, policy, optimum):
    solver = branchwise.pulp_solver(policy, msg=False, timeLimit=99)
    PuLP().solve(solver)
    cloned = clone(solver)
    assert (cloned.adapter.attachment, cloned.timeLimit) == (None, 99)
    assert PuLP().solve(cloned)[1] == pytest.approx(optimum + 5)
    assert cloned.adapter.attachment.decisions > 0


def test_a_pulp_solver_is_not_restored_without_its_policy(policy):
    with pytest.raises(pulp.PulpSolverError, match=r"branchwise\.pulp_solver"):
        pulp.getSolverFromDict(branchwise.pulp_solver(policy).toDict())
