import json

import numpy as np
import pyscipopt
import pytest
from support import (
    FIXTURES,
    NO_CUTS,
    QUIET,
    NotBoth,
    build_knapsack,
    create_random_network,
    run_cli,
)

import branchwise
from branchwise import InputError, Policy, PolicyWarning
from branchwise.policy.parts import fallback
from branchwise.policy.parts.cuts import StructureCuts
from branchwise.policy.parts.fallback import Fallback
from branchwise.policy.parts.inference import Inference
from branchwise.policy.parts.lazy import LazyRows
from branchwise.policy.parts.part_set import PART_NAMES, PartSet
from branchwise.policy.parts.primal import Primal
from branchwise.policy.parts.search import SubtreeSearch
from branchwise.scip import presets
from branchwise.scip.copying import has_memory_for_copy
from tools.differential import structured
from tools.differential.scip_model import build_scip_model


def create_full_policy():
    keys, solutions = np.arange(3, dtype=np.uint32), np.ones((2, 3), np.float32)
    return Policy(
        {"conflict/enable": False},
        create_random_network("local"),
        alternative=PartSet(presets.PSEUDOCOST_RULE, search=SubtreeSearch(2000)),
        lazy=LazyRows(True, (5, 9)),
        cuts=StructureCuts(3),
        inference=Inference(0.0, 0.0),
        search=SubtreeSearch(200),
        primal=Primal(0.5, keys=keys, solutions=solutions),
        fallback=Fallback((10, 20), 1.5, ((0.5, 0.1),)),
    )


def build_model(build, seed=0):
    return build_scip_model(build(np.random.default_rng(seed)), False)[0]


def solve_model(model, policy=None, **parameters):
    attachment = policy.attach(model, force=True) if policy else None
    model.setParams(parameters)
    model.optimize()
    return attachment


def test_every_part_survives_saving_and_is_listed_by_show(tmp_path):
    policy = create_full_policy()
    policy.save(tmp_path / "p")
    loaded = branchwise.load(tmp_path / "p")
    assert loaded.compute_cache_key() == policy.compute_cache_key()
    assert (loaded.fallback, loaded.lazy, loaded.alternative.search) == (
        policy.fallback,
        policy.lazy,
        SubtreeSearch(2000),
    )
    description = branchwise.show(tmp_path / "p")
    assert tuple(description.as_json()["parts"]) == PART_NAMES
    assert all(f"  {name}:" in description.summary() for name in PART_NAMES)


@pytest.mark.parametrize("name", PART_NAMES)
def test_without_removes_only_that_part(name, models):
    result = branchwise.solve(models / "k0.lp", create_full_policy(), force=True, without=name)
    assert result.parts == [other for other in PART_NAMES if other != name]
    assert result.objective == pytest.approx(branchwise.solve(models / "k0.lp").objective)


def test_without_branching_uses_the_rule_that_won_without_it():
    assert (
        create_full_policy().without("branching").settings.items()
        >= presets.PSEUDOCOST_RULE.items()
    )


def test_without_accepts_an_absent_part_and_refuses_an_unknown_one(models):
    process = run_cli(
        "solve",
        models / "k0.lp",
        "--policy",
        "auction",
        "--force",
        "--json",
        "--without",
        "search,primal",
    )
    assert json.loads(process.stdout)["parts"] == ["settings", "fallback"]
    with pytest.raises(InputError, match="unknown part 'serach'"):
        branchwise.solve(models / "k0.lp", without=["serach"])


def test_evaluate_without_every_part_is_default_scip(models):
    result = branchwise.evaluate(
        models / "k0.lp", "auction", force=True, without=PART_NAMES, **QUIET
    )
    assert len({run.nodes for run in result.runs}) == 1


def test_released_parameters_switch_off_their_parts(models):
    params = {"branchwise/subtrees": 0, "branchwise/lazylinks": False}
    result = branchwise.solve(models / "k0.lp", "facility", force=True, params=params)
    assert set(branchwise.load("facility").parts) - set(result.parts) == {"search", "lazy"}


def test_inference_proves_an_optimum_without_an_lp():
    expected, actual = (build_model(structured.build_job_shop) for _ in range(2))
    solve_model(expected)
    solve_model(actual, Policy(inference=Inference(1, 1)))
    assert (actual.getStatus(), actual.getNLPIterations()) == ("optimal", 0)
    assert actual.getObjVal() == pytest.approx(expected.getObjVal(), abs=1e-4)


def test_inference_ends_the_solve_from_inside_the_tree():
    expected, actual = (build_model(structured.build_job_shop, 1) for _ in range(2))
    solve_model(expected, Policy(NO_CUTS))
    solve_model(actual, Policy(NO_CUTS, inference=Inference(0, 100)))
    assert 0 < actual.getNLPIterations() < expected.getNLPIterations()
    assert (actual.getStatus(), actual.getObjVal()) == (
        "optimal",
        pytest.approx(expected.getObjVal(), abs=1e-4),
    )


@pytest.mark.parametrize("policy", [Policy(inference=Inference(5, 1)), Policy(primal=Primal(5))])
def test_side_searches_obey_a_users_constraint_handler(policy):
    def build_integral_knapsack():
        model, rng = pyscipopt.Model(), np.random.default_rng(0)
        model.hideOutput()
        items = [
            model.addVar(vtype="B", obj=-value)
            for value in [500, 400, *rng.integers(9, 99, 12).tolist()]
        ]
        model.addCons(
            pyscipopt.quicksum(
                w * x for w, x in zip(rng.integers(9, 99, 14).tolist(), items, strict=True)
            )
            <= 300
        )
        return model, items[:2]

    (expected, pair), (actual, lazy_pair) = build_integral_knapsack(), build_integral_knapsack()
    expected.addCons(pair[0] + pair[1] <= 1)
    actual.includeConshdlr(
        NotBoth(lazy_pair), "user", "", enfopriority=-1, chckpriority=-1, needscons=False
    )
    solve_model(expected)
    solve_model(actual, policy)
    assert actual.getObjVal() == pytest.approx(expected.getObjVal())


def test_cuts_raise_the_root_bound():
    settings, bounds = presets.disable_plugins("separating", "gomory aggregation"), []
    for cuts in None, StructureCuts(0):
        model = build_model(structured.build_lot_sizing, 2)
        model.setHeuristics(pyscipopt.SCIP_PARAMSETTING.OFF)
        solve_model(
            model, Policy(settings | presets.PSEUDOCOST_RULE, cuts=cuts), **{"limits/nodes": 1}
        )
        bounds.append(model.getDualbound())
    assert bounds[1] > 1.05 * bounds[0]


def test_primal_finds_a_near_optimal_solution_at_the_root_and_repeats():
    def solve_root():
        model = build_knapsack(items=40, rows=5)
        model.setHeuristics(pyscipopt.SCIP_PARAMSETTING.OFF)
        solve_model(
            model,
            Policy(NO_CUTS | presets.PSEUDOCOST_RULE, primal=Primal(1)),
            **{"limits/nodes": 1},
        )
        return model.getPrimalbound(), model.getNSols()

    expected = build_knapsack(items=40, rows=5)
    solve_model(expected)
    assert solve_root() == solve_root()
    assert solve_root()[0] > 0.99 * expected.getObjVal()


def test_no_copy_is_made_beyond_half_of_the_memory_limit():
    model = build_knapsack()
    used_mib = (model.getMemTotal() + model.getMemExternEstim()) / 2**20
    for factor, expected in (3, True), (1.5, False):
        model.setParam("limits/memory", factor * used_mib)
        assert has_memory_for_copy(model) == expected


def build_large_lot_sizing():
    """Without cuts, its gap stays above 50% for minutes."""
    model, rng = pyscipopt.Model(), np.random.default_rng(0)
    model.hideOutput()
    for demands in rng.integers(20, 100, (12, 6)).tolist():
        stock = 0
        for demand in demands:
            made, setup, previous, stock = (
                model.addVar(),
                model.addVar(vtype="B", obj=200),
                stock,
                model.addVar(obj=2),
            )
            model.addCons(made <= 1000 * setup)
            model.addCons(previous + made - stock == demand)
    model.addCons(pyscipopt.quicksum(v for v in model.getVars() if v.vtype() == "BINARY") <= 60)
    return model


def test_fallback_returns_to_default_scip_and_says_so(monkeypatch):
    monkeypatch.setattr(fallback, "_FIRST_CHECK_SECONDS", 1.0)
    expected, actual = build_large_lot_sizing(), build_large_lot_sizing()
    solve_model(expected)
    settings = NO_CUTS | presets.NO_PROBING | {"presolving/maxrestarts": 0, "misc/usesymmetry": 0}
    with pytest.warns(PolicyWarning, match="returned to default SCIP.*216 variables"):
        attachment = solve_model(
            actual, Policy(settings, fallback=Fallback((10, 20), 0.1)), **{"limits/time": 100}
        )
    assert (actual.getStatus(), actual.getObjVal()) == (
        "optimal",
        pytest.approx(expected.getObjVal()),
    )
    assert (attachment.active.parts, actual.getParam("separating/maxroundsroot")) == ({}, -1)


@pytest.mark.parametrize(
    ("variable_count", "seconds", "gap", "expected"),
    [
        (110, 15, 0.015, None),
        (400, 3, 0.01, "400 variables"),
        (110, 30, 0.01, "took up to 10s"),
        (110, 9, 0.05, "larger gap"),
    ],
)
def test_fallback_names_how_a_solve_differs_from_the_measured_ones(
    variable_count, seconds, gap, expected
):
    anomaly = Fallback((100, 120), 10, ((2, 0.1), (4, 0.01))).find_anomaly(
        variable_count, seconds, gap
    )
    assert (anomaly is None) if expected is None else (expected in anomaly)


def test_a_format_1_policy_gets_a_fallback_for_large_gaps():
    part = branchwise.load(FIXTURES / "format-1" / "local.policy").fallback
    assert [bool(part.find_anomaly(1000, 5, gap)) for gap in (0.05, 0.5)] == [False, True]


def test_an_engine_network_goes_with_the_search():
    policy = branchwise.load("auction")
    assert set(policy.parts) - set(policy.without("search").parts) == {"search", "branching"}
