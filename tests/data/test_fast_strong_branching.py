"""The engine's strong branching gains against SCIP's."""

import numpy as np
import pyscipopt
import pytest
from support import collect_at_nodes, disable_preprocessing

import branchwise
from branchwise.data import fast_strong_branching
from branchwise.data.decision import TIE_TOLERANCE
from branchwise.features import node

FAMILIES = {
    "auction": {"items": 40, "bids": 200},
    "setcover": {"rows": 150, "columns": 150, "density": 0.08, "max_cost": 3},
    "indset": {"nodes": 100, "affinity": 12},
    "facility": {"customers": 20, "facilities": 15},
}


def compare_gains(directory, family, has_heuristics):
    """Return, for each node, SCIP's gains, the fast gains and the engine's possible errors."""
    branchwise.generate(family, directory, count=1, progress=False, **FAMILIES[family])
    model = pyscipopt.Model()
    model.hideOutput()
    model.readProblem(str(next(directory.glob("*.lp"))))
    disable_preprocessing(model)
    if has_heuristics:
        model.setHeuristics(pyscipopt.SCIP_PARAMSETTING.FAST)

    def compute_gains(scip):
        variables = node.get_candidates(scip)
        return (
            node.compute_strong_branching_gains(scip, variables, node.NO_ITERATION_LIMIT),
            fast_strong_branching.compute_full_gains(scip, variables),
            fast_strong_branching._estimate_gains(scip, variables)[1],
        )

    return collect_at_nodes(model, compute_gains, nodes=6 if has_heuristics else 1)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_engine_gives_the_gains_and_the_best_candidates_of_scip(tmp_path, family):
    for expected, actual, errors in compare_gains(tmp_path, family, has_heuristics=True):
        assert np.isfinite(errors).all()
        assert (abs(actual - expected) <= errors + 1e-7).all()
        scores = np.array([expected, actual]).prod(axis=2)
        np.testing.assert_array_equal(*(scores >= TIE_TOLERANCE * scores.max(1, keepdims=True)))


def test_scip_solves_every_child_if_there_is_no_incumbent(tmp_path):
    ((expected, actual, errors),) = compare_gains(tmp_path, "auction", has_heuristics=False)
    assert np.isinf(errors).all()
    np.testing.assert_allclose(actual, expected)
