"""What the side solves of `primal` reuse and skip, and when they run."""

from unittest import mock

import numpy as np
import pyscipopt
import pytest
from support import NO_CUTS, build_knapsack

from branchwise import Policy
from branchwise.cuts import buffer
from branchwise.policy import side_search
from branchwise.policy.parts import cuts, primal
from branchwise.policy.parts.primal import Primal
from branchwise.scip import presets
from tools.differential import structured
from tools.differential.scip_model import build_scip_model


def count_calls(owner, name, model, policy):
    """Return the number of calls of `owner.name`, and of side solves."""
    model.setHeuristics(pyscipopt.SCIP_PARAMSETTING.OFF)
    attachment = policy.attach(model, force=True)
    with (
        mock.patch.object(owner, name, wraps=getattr(owner, name)) as function,
        mock.patch.object(side_search, "open_copy", wraps=side_search.open_copy) as open_copy,
    ):
        model.optimize()
    assert not attachment.error
    return function.call_count, open_copy.call_count


def test_side_solves_reuse_the_structures_of_cuts():
    settings = presets.disable_plugins("separating", "gomory aggregation")
    policy = Policy(settings, cuts=cuts.StructureCuts(0), primal=Primal(5))
    with mock.patch.object(buffer, "create_buffer", wraps=buffer.create_buffer) as create_buffer:
        for seed in range(4):
            problem = structured.build_lot_sizing(np.random.default_rng(seed))
            model, _ = build_scip_model(problem, False)
            model.setParams({"separating/maxroundsroot": 1, "presolving/maxrestarts": 0})
            assert count_calls(cuts, "find_separators", model, policy)[0] == 1
    assert create_buffer.call_count > 4, "no side solve separated"


@pytest.mark.parametrize("is_rejected", [False, True])
def test_side_solves_enforce_big_m_rows_only_after_a_rejection(is_rejected, monkeypatch):
    submit = side_search.submit_solution
    monkeypatch.setattr(
        side_search, "submit_solution", lambda *arguments: (submit(*arguments), not is_rejected)[1]
    )
    policy = Policy(NO_CUTS, primal=Primal(5))
    count, solve_count = count_calls(side_search, "enforce_big_m_rows", build_knapsack(), policy)
    assert solve_count > 1
    assert bool(count) == is_rejected


@pytest.mark.parametrize(("min_seconds", "expected_count"), [(0, 2), (1e6, 1)])
def test_a_long_root_gets_a_search_before_its_cuts_end(min_seconds, expected_count, monkeypatch):
    monkeypatch.setattr(primal, "_EARLY_SECONDS", min_seconds)
    monkeypatch.setattr(primal, "_EARLY_ROUND_COUNT", 1)
    monkeypatch.setattr(primal, "_SMALL_GAP", 0)
    baseline, model = build_knapsack(), build_knapsack()
    baseline.optimize()
    policy = Policy({"presolving/maxrestarts": 0}, primal=Primal(0.15))
    assert count_calls(side_search, "SideSearch", model, policy)[0] == expected_count
    assert model.getObjVal() == pytest.approx(baseline.getObjVal())
