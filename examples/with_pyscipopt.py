"""Solve a set cover model with the pretrained policy, from PySCIPOpt."""

import numpy as np
import pyscipopt

import branchwise

rng = np.random.default_rng(0)
covers, costs = rng.random((300, 600)) < 0.05, rng.integers(1, 101, 600)

model = pyscipopt.Model()
model.hideOutput()
selected = [model.addVar(vtype="B", obj=cost) for cost in costs]
for row in covers:
    model.addCons(pyscipopt.quicksum(selected[j] for j in np.flatnonzero(row)) >= 1)

branchwise.load("setcover").attach(model)
model.optimize()
print(model.getStatus(), round(model.getObjVal()))
