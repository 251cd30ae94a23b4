"""The subtree search gives the true optimum under SCIP's dynamic symmetry handling."""

import numpy as np
import pyscipopt
import pytest
from pyscipopt import quicksum
from support import FIXTURES, NO_CUTS

import branchwise
from branchwise.scip.parameters import SUBTREES

SYMMETRY = FIXTURES / "symmetry"
DYNAMIC = {"misc/usesymmetry": 7, "propagating/symmetry/usedynamicprop": True}


def build_cyclic_model(seed, product_count=9, period_count=3):
    """Products are made in a cycle of periods and share four budgets."""
    rng, model = np.random.default_rng(seed), pyscipopt.Model()
    model.hideOutput()
    weights = rng.integers(20, 200, (4, product_count, 2))
    profits = weights.sum(0) // 4 + rng.integers(0, 30, (product_count, 2))
    x = np.empty((product_count, 2, period_count), object)
    for index in np.ndindex(x.shape):
        x[index] = model.addVar(vtype="B", obj=-int(profits[index[:2]]))
    for u, v in x:
        for t in range(period_count):
            s, r = (t + 1) % period_count, (t + 2) % period_count
            model.addCons(3 * u[t] + 2 * u[s] + v[t] + 2 * v[s] + 3 * v[r] <= 7)
    for row in weights:
        activity = quicksum(int(row[index[:2]]) * x[index] for index in np.ndindex(x.shape))
        model.addCons(activity <= int(row.sum() * 0.6))
    return model


@pytest.mark.parametrize(("seed", "optimum"), [(2, -1502), (22, -1348), (33, -1388)])
def test_cyclic_symmetry(seed, optimum):
    model = build_cyclic_model(seed)
    policy = branchwise.Policy(NO_CUTS | {SUBTREES: 200})
    attachment = policy.attach(model, force=True, keep=DYNAMIC)
    model.optimize()
    assert (model.getStatus(), model.getObjVal()) == ("optimal", pytest.approx(optimum))
    assert attachment.searched_nodes > model.getNTotalNodes()


@pytest.mark.parametrize(("name", "optimum"), [("makespan_118", 118), ("makespan_153", 153)])
def test_stored_policies_on_identical_machines(name, optimum):
    model_path, policy_path = SYMMETRY / f"{name}.lp", SYMMETRY / f"{name}.policy"
    result = branchwise.solve(model_path, policy_path, force=True, params=DYNAMIC)
    assert (result.status, result.objective) == ("optimal", pytest.approx(optimum))
    assert result.decisions > 0
