"""A policy may change how long a solve takes, never its answer."""

import csv
import itertools
import os
from dataclasses import replace

import numpy as np
import pyscipopt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import (
    NO_CUTS,
    PUBLIC,
    build_knapsack,
    create_random_network,
    disable_preprocessing,
    needs_public_data,
    read_published_optima,
)

import branchwise
from branchwise.instances.reader import open_model
from branchwise.policy.parts.inference import Inference
from tools.differential.seeds import draw_policy

# Raise it to cover the MIPLIB instances that take longer.
MIPLIB_SECONDS = float(os.environ.get("BRANCHWISE_MIPLIB_SECONDS", "1"))


def create_any_policy(seed):
    network = create_random_network("graph" if seed % 3 == 0 else "local", seed)
    return replace(draw_policy(np.random.default_rng(seed)), network=network)


@pytest.mark.filterwarnings("ignore:lazy rows and their settings are not used")
@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 10**6), st.booleans())
def test_small_random_models_against_brute_force(seed, is_plain):
    rng = np.random.default_rng(seed)
    lower, width = rng.integers(-2, 1, 6), rng.integers(1, 4, 6)
    matrix = rng.integers(-9, 10, (5, 6)) * (rng.random((5, 6)) < 0.7)
    rhs, slack = rng.integers(-3, 15, 5), rng.choice([3, 20, 1000], 5)
    costs = rng.integers(-9, 10, 6)
    points = np.array(list(itertools.product(*map(range, lower, lower + width + 1, strict=True))))
    activity = points @ matrix.T
    feasible = points[((activity <= rhs) & (activity >= rhs - slack)).all(axis=1)]

    model = disable_preprocessing(pyscipopt.Model()) if is_plain else pyscipopt.Model()
    model.hideOutput()
    x = [
        model.addVar(vtype="I", lb=lo, ub=lo + w, obj=c)
        for lo, w, c in zip(lower, width, costs, strict=True)
    ]
    for row, side, row_range in zip(matrix.tolist(), rhs.tolist(), slack.tolist(), strict=True):
        model.addCons(
            side - row_range
            <= (pyscipopt.quicksum(a * y for a, y in zip(row, x, strict=True)) <= side)
        )
    attachment = create_any_policy(seed).attach(model, force=True)
    model.optimize()
    assert attachment.error is None
    if len(feasible):
        assert model.getObjVal() == pytest.approx((feasible @ costs).min())
    else:
        assert model.getStatus() == "infeasible"
    model.free()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("part", ["sos", "indicator", "semicontinuous", "quadratic"])
def test_models_with_other_constraint_types(part, seed, tmp_path):
    model = build_knapsack(seed, items=16)
    x, extra = model.getVars(), model.addVar("extra", ub=3, obj=9)
    if part == "sos":
        model.addConsSOS1([extra, *x[:4]])
    elif part == "indicator":
        model.addConsIndicator(extra + x[1] + x[2] <= 1, x[0])
    elif part == "quadratic":
        model.addCons(extra * extra + 3 * x[0] * x[1] + 2 * extra * x[2] <= 4)
    else:
        model.addCons(extra + x[0] + x[1] <= 2.5)
    path = tmp_path / "m.lp"
    model.writeProblem(str(path), verbose=False)
    if part == "semicontinuous":
        text = path.read_text().replace("0 <= extra", "2 <= extra")
        path.write_text(text.replace("End", "Semi-continuous\n extra\nEnd"))
    policy = replace(
        create_any_policy(seed), settings=NO_CUTS, inference=None, primal=None, lazy=None
    )
    result = branchwise.solve(path, policy, force=True)
    assert result.decisions > 0
    assert result.objective == pytest.approx(branchwise.solve(path).objective, rel=1e-6)


@needs_public_data
@pytest.mark.parametrize(
    ("seed", "row"),
    list(enumerate(read_published_optima("miplib"))),
    ids=lambda v: v["file"] if isinstance(v, dict) else "",
)
def test_miplib_under_random_policies(seed, row):
    with open_model(PUBLIC / "miplib" / row["file"]) as model:
        model.setParam("limits/time", MIPLIB_SECONDS)
        attachment = create_any_policy(seed).attach(model, force=True)
        model.optimize()
        assert attachment.error is None
        assert model.getStatus() in (row["status"], "timelimit")
        if model.getNSols():
            assert model.checkSol(model.getBestSol(), original=True)
        if row["status"] == "optimal":
            sign, optimum = -1 if row["sense"] == "max" else 1, float(row["objective"])
            slack = 1e-5 * max(1, abs(optimum))
            assert (
                sign * model.getDualbound() - slack
                <= sign * optimum
                <= sign * model.getPrimalbound() + slack
            )


@needs_public_data
@pytest.mark.parametrize(
    ("family", "policy", "rows"),
    [
        ("setcover", "setcover", slice(1, 4)),
        ("mknap", "auction", slice(0, 5)),
        ("holmberg", "facility", slice(0, 24, 2)),
    ],
)
def test_the_subtree_search_finds_the_published_optima(family, policy, rows):
    searched = 0
    for row in read_published_optima(f"families/{family}")[rows]:
        with open_model(PUBLIC / "families" / family / row["file"]) as model:
            attachment = branchwise.load(policy).attach(model, force=True)
            model.optimize()
            assert model.getStatus() == "optimal"
            assert model.getObjVal() == pytest.approx(float(row["objective"]))
            searched += attachment.searched_nodes
    assert searched


def test_a_shipped_policy_needs_a_fraction_of_default_scips_lp_iterations(tmp_path):
    """This policy has no subtree search, so SCIP counts all of its iterations."""
    (path,) = branchwise.generate("indset", tmp_path, count=1, seed=7, progress=False).files
    results = []
    for policy in branchwise.Policy(), branchwise.load("indset"):
        with open_model(path) as model:
            policy.attach(model, force=True)
            model.optimize()
            iterations = model.getNLPIterations() + model.getNStrongbranchLPIterations()
            results.append((model.getObjVal(), iterations))
    (expected, default_iterations), (actual, policy_iterations) = results
    assert actual == pytest.approx(expected)
    assert 2 * policy_iterations < default_iterations


@needs_public_data
def test_inference_finds_the_published_optima_of_project_schedules():
    directory, policy = PUBLIC / "families" / "psplib", branchwise.Policy(inference=Inference(5, 1))
    for row in list(csv.DictReader((directory / "values.csv").read_text().splitlines()))[::3]:
        result = branchwise.solve(directory / f"{row['model']}.mps.gz", policy, force=True)
        assert (result.status, result.objective) == ("optimal", float(row["value"]))
