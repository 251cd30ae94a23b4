"""Helpers that several test files use."""

import csv
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyscipopt
import pytest

from branchwise.networks.weights import Network, get_weight_shapes
from branchwise.policy.policy import Policy
from branchwise.scip.branchrule import CallbackBranchrule, optimize_model
from branchwise.tuning.hyperparameters import HYPERPARAMETERS

FIXTURES = Path(__file__).parent / "fixtures"
INPUTS = FIXTURES / "inputs"
PUBLIC = Path(__file__).parents[2] / "shared" / "data"
COMMAND = [sys.executable, "-m", "branchwise"]
NO_CUTS = HYPERPARAMETERS["cuts"].choices["off"].parameters
QUIET = {"progress": False, "jobs": 1}

needs_public_data = pytest.mark.skipif(not PUBLIC.is_dir(), reason="needs the public test data")


def run_cli(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options
    )


def read_published_optima(directory):
    path = PUBLIC / directory / "optima.csv"
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


def create_random_network(network_type, seed=0):
    rng = np.random.default_rng(seed)
    weights = {
        name: rng.uniform(0.2, 0.6, shape) if name.endswith("scale") else rng.normal(0, 0.15, shape)
        for name, shape in get_weight_shapes(network_type).items()
    }
    return Network(
        network_type, {name: array.astype(np.float32) for name, array in weights.items()}
    )


def create_random_policy(network_type="local", seed=0, settings=NO_CUTS):
    return Policy(dict(settings), create_random_network(network_type, seed))


def build_knapsack(seed=0, items=22, rows=3, row_scale=1.0, negate=False, order=None):
    """A multi-dimensional knapsack that SCIP has to branch on."""
    rng = np.random.default_rng(seed)
    weights = rng.uniform(1, 100, (rows, items))
    values = weights.mean(axis=0) + rng.uniform(0, 20, items)
    model = pyscipopt.Model()
    model.hideOutput()
    x = {j: model.addVar(f"x{j}", vtype="B") for j in (range(items) if order is None else order)}
    for i, row in enumerate(weights):
        scale = row_scale if i == 0 else 1
        model.addCons(pyscipopt.quicksum(scale * row[j] * x[j] for j in x) <= scale * row.sum() / 2)
    total = pyscipopt.quicksum(values[j] * x[j] for j in x)
    model.setObjective(-total if negate else total, "minimize" if negate else "maximize")
    return model


class NotBoth(pyscipopt.Conshdlr):
    """Forbids two given items together, as a lazy constraint."""

    def __init__(self, pair):
        self.pair = pair

    def is_violated(self, solution):
        return sum(self.model.getSolVal(solution, x) for x in self.pair) > 1.5

    def conscheck(self, constraints, solution, *flags):
        result = pyscipopt.SCIP_RESULT
        return {"result": result.INFEASIBLE if self.is_violated(solution) else result.FEASIBLE}

    def consenfolp(self, *arguments):
        if not self.is_violated(None):
            return {"result": pyscipopt.SCIP_RESULT.FEASIBLE}
        self.model.addCons(self.pair[0] + self.pair[1] <= 1)
        return {"result": pyscipopt.SCIP_RESULT.CONSADDED}

    def conslock(self, constraint, locktype, positive, negative):
        for x in self.pair:
            self.model.addVarLocksType(
                self.model.getTransformedVar(x), locktype, negative, positive
            )


def disable_preprocessing(model):
    """Turn off everything that would change the LP before the first branching."""
    for switch in model.setPresolve, model.setSeparating, model.setHeuristics:
        switch(pyscipopt.SCIP_PARAMSETTING.OFF)
    model.disablePropagation()
    model.setParams({"misc/usesymmetry": 0, "conflict/enable": False, "misc/scaleobj": False})
    return model


def collect_at_nodes(model, callback, nodes=20):
    """Return what `callback(scip)` returns at the first nodes at which SCIP's pseudocost rule branches."""
    results = []

    def decide(scip):
        results.append(callback(scip))
        if len(results) >= nodes:
            model.setParam("limits/totalnodes", 1)
        return False

    branchrule = CallbackBranchrule(decide)
    branchrule.include_in(model)
    model.setParam("branching/pscost/priority", 500_000)
    optimize_model(model, branchrule)
    assert results
    return results


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
