"""Solve a set cover model with the pretrained policy, from CVXPY."""

import cvxpy
import numpy as np

import branchwise

rng = np.random.default_rng(0)
covers, costs = rng.random((300, 600)) < 0.05, rng.integers(1, 101, 600)

selected = cvxpy.Variable(len(costs), boolean=True)
problem = cvxpy.Problem(cvxpy.Minimize(costs @ selected), [covers.astype(float) @ selected >= 1])

problem.solve(solver=branchwise.cvxpy_solver("setcover"))
print(problem.status, round(problem.value))
