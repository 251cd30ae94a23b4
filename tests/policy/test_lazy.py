import numpy as np
import pyscipopt
import pytest

import branchwise
from branchwise import PolicyWarning
from branchwise.policy.parts.lazy import LazyRows, classify_rows
from branchwise.scip.matrix import read_original_problem


def build_facility_model(**link_flags):
    rng, model = np.random.default_rng(1), pyscipopt.Model()
    model.hideOutput()
    is_open = [model.addVar(vtype="B", obj=cost) for cost in rng.integers(50, 100, 6).tolist()]
    for _ in range(12):
        served = [model.addVar(ub=1, obj=cost) for cost in rng.integers(1, 60, 6).tolist()]
        model.addCons(pyscipopt.quicksum(served) == 1)
        for x, y in zip(served, is_open, strict=True):
            model.addCons(x <= y, **link_flags)
    return model


@pytest.mark.parametrize(
    "flags", [{}, {"separate": False}, {"enforce": False}, {"separate": False, "enforce": False}]
)
def test_only_links_that_scip_separates_and_enforces_become_lazy(flags):
    model = build_facility_model(**flags)
    branchwise.load("facility").attach(model, force=True)
    model.optimize()
    assert model.getObjVal() == pytest.approx(334)
    links = [c for c in model.getConss() if c.getConshdlrName() == "varbound"]
    assert links
    assert any(not link.isInitial() for link in links) == (not flags)


def test_limited_separation_drops_lazy_links_and_their_settings():
    model = build_facility_model()
    model.setParam("separating/maxrounds", 2)
    with pytest.warns(PolicyWarning, match="lazy rows and their settings are not used"):
        branchwise.load("facility").attach(model, force=True)
    assert model.getParam("separating/maxstallrounds") == 1
    assert model.getParam("lp/pricing") == "s"


def test_rows_of_a_lazy_class_start_outside_the_lp_and_keep_the_optimum():
    row_counts = []
    for is_lazy in False, True:
        model = build_facility_model()
        classes = tuple(set(classify_rows(read_original_problem(model).problem).tolist()) - {0})
        branchwise.Policy(lazy=LazyRows(False, classes if is_lazy else ())).attach(
            model, force=True
        )
        model.presolve()
        row_counts.append(sum(constraint.isInitial() for constraint in model.getConss()))
        model.optimize()
        assert model.getObjVal() == pytest.approx(334)
    assert row_counts == [84, 12]
