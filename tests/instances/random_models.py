"""Random bounded and feasible MILPs, and the same model in each modelling tool.

As a script, it writes them with a tool's own writers: random_models.py TOOL DIRECTORY COUNT
"""

import math
import random
import sys
from dataclasses import dataclass
from pathlib import Path

INF = math.inf
NAME_TEMPLATES = [
    "x{}", "x_{}", "x[{},a]", "x({},b)", "flow_a-{}b", "{}_x", "s_0{}:00", "e{}", "größe{}",
    "x[a[{}]]", "km/h{}", "a+b{}", "$x{}", "v" * 200 + "{}",
]  # fmt: skip
KEYWORDS = ["max", "min", "gen", "bin", "end", "st", "bounds", "int", "sos", "free", "RHS", "S1"]


@dataclass
class Variable:
    name: str
    is_integer: bool
    lower: float
    upper: float
    cost: float


@dataclass
class Row:
    coefficients: dict[int, float]
    lhs: float
    rhs: float


@dataclass
class RandomModel:
    variables: list[Variable]
    rows: list[Row]
    is_maximization: bool
    constant: float
    feasible_point: list[float]

    def compute_optimum(self) -> float:
        """Solve with SciPy, which shares no code with SCIP or with the readers."""
        from scipy import optimize

        sign = -1 if self.is_maximization else 1
        indices = range(len(self.variables))
        result = optimize.milp(
            [sign * x.cost for x in self.variables],
            integrality=[x.is_integer for x in self.variables],
            bounds=([x.lower for x in self.variables], [x.upper for x in self.variables]),
            constraints=[
                ([[row.coefficients.get(j, 0) for j in indices]], row.lhs, row.rhs)
                for row in self.rows
            ],
            options={"mip_rel_gap": 0},
        )
        assert result.success, result.message
        return sign * result.fun + self.constant

    def build_constraints(self, handles, total=sum):
        """Yield the rows as one-sided or equality constraints on a tool's variables."""
        for row in self.rows:
            expression = total(value * handles[j] for j, value in row.coefficients.items())
            if row.lhs == row.rhs:
                yield expression == row.rhs
                continue
            if row.lhs > -INF:
                yield expression >= row.lhs
            if row.rhs < INF:
                yield expression <= row.rhs

    def build_objective(self, handles):
        costs = (x.cost * handle for x, handle in zip(self.variables, handles, strict=True))
        return sum(costs) + self.constant


def generate_model(seed: int, has_plain_names: bool = False) -> RandomModel:
    rng = random.Random(seed)
    variables, point, rows = [], [], []
    keywords = rng.sample(KEYWORDS, len(KEYWORDS))
    for index in range(rng.randint(2, 7)):
        name = keywords.pop() if rng.random() < 0.15 else rng.choice(NAME_TEMPLATES).format(index)
        lower, upper = rng.choice(
            [(0, 1), (0, 1), (0, INF), (-INF, INF), (-INF, 4), (-INF, -2), (-7, -3), (-3, 5),
             (2, INF), (0, 9), (3, 3), (1, 1)]
        )  # fmt: skip
        cost = (
            rng.choice([0, 1, -1, rng.randint(-9, 9), round(rng.uniform(-9, 9), 4)]) or index == 0
        )
        name = f"x{index}" if has_plain_names or seed % 2 else name
        variables.append(Variable(name, rng.random() < 0.6, lower, upper, float(cost)))
        point.append(rng.randint(max(lower, -8), min(upper, 8)))
        rows.append(Row({index: 2.0}, -41.0, 45.0))
    for _ in range(rng.randint(1, 5)):
        columns = rng.sample(range(len(variables)), rng.randint(1, len(variables)))
        coefficients = {j: rng.choice([1.0, -1.0, rng.randint(1, 40) / 4]) for j in columns}
        activity = sum(value * point[j] for j, value in coefficients.items())
        below, above = rng.choice([(INF, 2.5), (1.25, INF), (0, 0), (3, 0.75)])
        rows.append(Row(coefficients, activity - below, activity + above))
    return RandomModel(variables, rows, rng.random() < 0.5, rng.choice([0, 5, -2.5]), point)


def get_bounds(variable):
    return [None if abs(bound) == INF else bound for bound in (variable.lower, variable.upper)]


def build_pyscipopt(spec):
    import pyscipopt

    model = pyscipopt.Model()
    model.hideOutput()
    x = []
    for variable in spec.variables:
        is_binary = variable.lower >= 0 and variable.upper <= 1
        variable_type = ("B" if is_binary else "I") if variable.is_integer else "C"
        x.append(model.addVar(variable.name, variable_type, *get_bounds(variable)))
    for row in spec.rows:
        expression = pyscipopt.quicksum(value * x[j] for j, value in row.coefficients.items())
        sides = [None if abs(side) == INF else side for side in (row.lhs, row.rhs)]
        model.addCons(pyscipopt.ExprCons(expression, *sides))
    model.setObjective(spec.build_objective(x), "maximize" if spec.is_maximization else "minimize")
    return model, x


def build_pulp(spec):
    import pulp

    problem = pulp.LpProblem("p", pulp.LpMaximize if spec.is_maximization else pulp.LpMinimize)
    x = [
        problem.add_variable(v.name, *get_bounds(v), "Integer" if v.is_integer else "Continuous")
        for v in spec.variables
    ]
    problem += spec.build_objective(x)
    for constraint in spec.build_constraints(x):
        problem += constraint
    return problem


def build_pyomo(spec):
    import pyomo.environ as pyo

    model = pyo.ConcreteModel()
    model.x = pyo.Var([variable.name for variable in spec.variables])
    x = list(model.x.values())
    for variable, handle in zip(spec.variables, x, strict=True):
        handle.domain = pyo.Integers if variable.is_integer else pyo.Reals
        handle.bounds = tuple(get_bounds(variable))
    sense = pyo.maximize if spec.is_maximization else pyo.minimize
    model.total = pyo.Objective(expr=spec.build_objective(x), sense=sense)
    model.rows = pyo.ConstraintList()
    for constraint in spec.build_constraints(x):
        model.rows.add(constraint)
    return model


def build_cvxpy(spec):
    import cvxpy

    x = [
        cvxpy.Variable(name=v.name, integer=v.is_integer, bounds=[v.lower, v.upper])
        for v in spec.variables
    ]
    objective = (cvxpy.Maximize if spec.is_maximization else cvxpy.Minimize)(
        spec.build_objective(x)
    )
    return cvxpy.Problem(objective, list(spec.build_constraints(x)))


def write_pyscipopt(spec, stem):
    model, _ = build_pyscipopt(spec)
    for extension in ".lp", ".mps":
        model.writeProblem(stem + extension, verbose=False)


def write_pulp(spec, stem):
    problem = build_pulp(spec)
    problem.writeLP(stem + ".lp", max_length=300)
    problem.writeMPS(stem + ".mps")
    problem.writeMPS(stem + ".objsense.mps", with_objsense=True)


def write_pyomo(spec, stem):
    model = build_pyomo(spec)
    for extension in ".lp", ".mps":
        model.write(stem + extension)
        model.write(f"{stem}.named{extension}", io_options={"symbolic_solver_labels": True})


def write_highspy(spec, stem):
    import highspy

    model = highspy.Highs()
    model.silent()
    x = [
        (model.addIntegral if v.is_integer else model.addVariable)(
            v.lower, v.upper, v.cost, name=v.name
        )
        for v in spec.variables
    ]
    for row in spec.rows:
        indices = [x[j].index for j in row.coefficients]
        model.addRow(row.lhs, row.rhs, len(indices), indices, list(row.coefficients.values()))
    model.changeObjectiveOffset(spec.constant)
    if spec.is_maximization:
        model.changeObjectiveSense(highspy.ObjSense.kMaximize)
    for extension in ".lp", ".mps":
        model.writeModel(stem + extension)


def write_mip(spec, stem):
    import mip

    model = mip.Model(solver_name="CBC")
    model.verbose = 0
    x = [
        model.add_var(v.name, v.lower, v.upper, var_type="I" if v.is_integer else "C")
        for v in spec.variables
    ]
    model.objective = mip.minimize(spec.build_objective(x))
    for constraint in spec.build_constraints(x, mip.xsum):
        model += constraint
    for extension in ".lp", ".mps":
        model.write(stem + extension)


def write_ortools(spec, stem):
    from ortools.linear_solver import pywraplp

    model = pywraplp.Solver.CreateSolver("SCIP")
    x = [model.Var(v.lower, v.upper, v.is_integer, v.name) for v in spec.variables]
    for row in spec.rows:
        constraint = model.Constraint(row.lhs, row.rhs)
        for j, value in row.coefficients.items():
            constraint.SetCoefficient(x[j], value)
    (model.Maximize if spec.is_maximization else model.Minimize)(spec.build_objective(x))
    Path(stem + ".lp").write_text(model.ExportModelAsLpFormat(False))
    Path(stem + ".mps").write_text(model.ExportModelAsMpsFormat(False, False))


def write_linopy(spec, stem):
    import linopy

    model = linopy.Model()
    x = [model.add_variables(v.lower, v.upper, integer=v.is_integer) for v in spec.variables]
    for constraint in spec.build_constraints(x):
        model.add_constraints(constraint)
    objective = sum(v.cost * handle for v, handle in zip(spec.variables, x, strict=True))
    model.add_objective(objective, sense="max" if spec.is_maximization else "min")
    for extension in ".lp", ".mps":
        model.to_file(Path(stem + extension))


def generate_for_writer(tool: str, seed: int) -> RandomModel:
    """Return a random model without the parts that the files of `tool` leave out."""
    spec = generate_model(seed)
    if tool in ("pulp", "mip", "linopy"):
        spec.constant = 0
    if tool == "mip":
        spec.is_maximization = False
    return spec


if __name__ == "__main__":
    tool, directory, count = sys.argv[1:]
    for seed in range(int(count)):
        globals()[f"write_{tool}"](generate_for_writer(tool, seed), f"{directory}/{seed}")
