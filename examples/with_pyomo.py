"""Solve a set cover model with the pretrained policy, from Pyomo."""

import numpy as np
import pyomo.environ as pyo

import branchwise

rng = np.random.default_rng(0)
covers, costs = rng.random((300, 600)) < 0.05, rng.integers(1, 101, 600)

model = pyo.ConcreteModel()
model.selected = pyo.Var(range(len(costs)), domain=pyo.Binary)
model.cost = pyo.Objective(expr=sum(cost * model.selected[j] for j, cost in enumerate(costs)))
model.covered = pyo.ConstraintList()
for row in covers:
    model.covered.add(sum(model.selected[j] for j in np.flatnonzero(row)) >= 1)

results = branchwise.pyomo_solver("setcover").solve(model)
print(results.solver.termination_condition, round(pyo.value(model.cost)))
