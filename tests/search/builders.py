"""Random models that exercise the search."""

import numpy as np
import pyscipopt


def build_mixed_model(seed):
    """General integers, big-M links, equations, and rows and costs of very different sizes."""
    rng, model = np.random.default_rng(seed), pyscipopt.Model()
    model.hideOutput()
    lower = rng.integers(-2, 1, 14) * (seed % 2)
    upper = lower + rng.choice([1, 1, 1, 2, 6], 14)
    x = [model.addVar(vtype="I", lb=lo, ub=hi) for lo, hi in zip(lower, upper, strict=True)]
    point = [*rng.integers(lower, upper + 1), 0, 0, 0]
    for link in range(3):
        x.append(model.addVar(ub=None if link else 2.5))
        model.addCons(x[-1] <= rng.choice([2, 1e3, 1e5]) * (x[link] - int(lower[link])))
    for row_index in range(rng.integers(3, 7)):
        row = (
            rng.integers(-8, 40, len(x)) * (rng.random(len(x)) < 0.8) * 10.0 ** rng.integers(-2, 4)
        )
        activity, side = pyscipopt.quicksum(row * x), row @ point
        model.addCons(
            activity == side if row_index == seed % 9 else activity <= side + abs(row).mean()
        )
    costs = rng.integers(5, 60, len(x)) + rng.random(len(x)) * (seed % 3 == 0)
    model.setObjective(pyscipopt.quicksum(costs * x) * 10.0 ** rng.integers(-2, 6) + 7, "maximize")
    return model


def build_symmetric_model(seed):
    """Jobs on three machines that are identical."""
    rng, model = np.random.default_rng(seed), pyscipopt.Model()
    model.hideOutput()
    sizes = rng.integers(10, 60, 10)
    x = np.array([[model.addVar(vtype="B") for _ in sizes] for _ in range(3)])
    for machine in x:
        model.addCons(pyscipopt.quicksum(sizes * machine) <= sizes.sum() // 4)
    for job in x.T:
        model.addCons(pyscipopt.quicksum(job) <= 1)
    values = sizes + rng.integers(0, 9, len(sizes))
    model.setObjective(pyscipopt.quicksum((values * x).flat), "maximize")
    return model


def build_wide_model(seed):
    """Many columns, most of which add capacity at a high reduced cost."""
    rng, model = np.random.default_rng(seed), pyscipopt.Model()
    model.hideOutput()
    model.setPresolve(pyscipopt.SCIP_PARAMSETTING.OFF)
    model.setHeuristics(pyscipopt.SCIP_PARAMSETTING.FAST)
    x = [model.addVar(vtype="B", obj=-value) for value in rng.uniform(30, 60, 16)]
    for _ in range(120):
        extra_capacity = [model.addVar(ub=1, obj=cost) for cost in rng.uniform(1, 3000, 190)]
        load = pyscipopt.quicksum(rng.uniform(1, 20, len(x)) * x)
        model.addCons(load <= 70 + 4 * pyscipopt.quicksum(extra_capacity))
    return model
