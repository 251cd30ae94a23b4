"""Solve a set cover model with the pretrained policy, from PuLP."""

import numpy as np
import pulp

import branchwise

rng = np.random.default_rng(0)
covers, costs = rng.random((300, 600)) < 0.05, rng.integers(1, 101, 600)

problem = pulp.LpProblem("cover")
selected = [problem.add_variable(f"x{j}", cat="Binary") for j in range(len(costs))]
problem += pulp.lpDot(costs.tolist(), selected)
for row in covers:
    problem += pulp.lpSum(selected[j] for j in np.flatnonzero(row)) >= 1

problem.solve(branchwise.pulp_solver("setcover", msg=False))
print(problem.solverModel.getStatus(), round(pulp.value(problem.objective)))
