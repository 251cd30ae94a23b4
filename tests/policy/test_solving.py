"""The plug-in, settings files and warm starts."""

import signal
import subprocess
import sys

import numpy as np
import pytest
from linear_problems import solve_with_highs, to_linear_problem
from support import INPUTS, NO_CUTS, build_knapsack, collect_at_nodes, create_random_policy

import branchwise
from branchwise import InputError
from branchwise.instances.reader import open_model
from branchwise.policy.allowlist import ALLOWED_VALUES
from branchwise.scip.parameters import filter_scip_parameters, read_settings, validate_parameters
from branchwise.tuning.hyperparameters import HYPERPARAMETERS
from tools.differential.families import build_general
from tools.differential.scip_model import build_scip_model
from tools.differential.structured import build_lot_sizing


def test_an_error_in_the_rule_is_raised_after_the_solve():
    before = signal.getsignal(signal.SIGINT)
    with pytest.raises(ZeroDivisionError):
        collect_at_nodes(build_knapsack(), lambda scip: 1 / 0)
    assert signal.getsignal(signal.SIGINT) == before
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


def test_ctrl_c_raises_keyboard_interrupt():
    with pytest.raises(KeyboardInterrupt):
        collect_at_nodes(
            build_knapsack(items=40), lambda scip: signal.raise_signal(signal.SIGINT), nodes=10**6
        )


def test_a_tiny_time_limit_is_a_normal_result(models):
    result = branchwise.solve(models / "k0.lp", create_random_policy(), force=True, time_limit=1e-9)
    assert result.status == "timelimit"


def test_branching_without_an_lp_is_left_to_scip(models):
    expected = branchwise.solve(INPUTS / "clean.lp").objective
    options = {"lp/solvefreq": -1, "presolving/maxrounds": 0}
    result = branchwise.solve(
        INPUTS / "clean.lp", create_random_policy(), force=True, params=options
    )
    assert (result.objective, result.decisions) == (expected, 0)


def test_settings_file_is_parsed_and_validated(tmp_path):
    path = tmp_path / "mine.set"
    path.write_bytes(
        b"\xef\xbb\xbf# mine\r\nlimits/gap = 0.5 # loose\r\nconflict/enable = TRUE\r\nlp/pricing = q\r\n"
    )
    assert read_settings(path) == {"limits/gap": 0.5, "conflict/enable": True, "lp/pricing": "q"}
    for text, cause in (
        ("limits/gaps = 1", "line 1.*no parameter"),
        ("limits/gap = -1", "SCIP rejects"),
        ("limits/gap = 0,5", "line 1"),
    ):
        path.write_text(text)
        with pytest.raises(InputError, match=f"mine.set.*{cause}"):
            read_settings(path)


def test_exported_settings_are_read_by_scip(tmp_path):
    settings = {
        k: v
        for hyperparameter in HYPERPARAMETERS.values()
        for choice in hyperparameter.choices.values()
        for k, v in choice.parameters.items()
    }
    path = tmp_path / "exported.set"
    path.write_text(branchwise.Policy(settings).settings_text())
    model = build_knapsack()
    model.readParams(str(path))
    assert {name: model.getParam(name) for name in settings} == validate_parameters("", settings)


@pytest.mark.parametrize("build", [build_general, build_lot_sizing])
def test_no_allowed_parameter_value_changes_an_optimum(build):
    problem, objectives = build(np.random.default_rng(3)), []
    for name, values in filter_scip_parameters(ALLOWED_VALUES).items():
        for value in values:
            model, _ = build_scip_model(problem, False)
            model.setParams({"separating/maxroundsroot": 2} | {name: value})
            model.optimize()
            objectives.append(model.getObjVal())
    assert objectives == pytest.approx(
        [solve_with_highs(to_linear_problem(problem)).fun] * len(objectives)
    )


@pytest.mark.parametrize(
    "text", ["x[1,1] 1\nx[0,1] 1\n", "objective value: 19\nx[1,1] 1 (obj:11)\nx[0,1] 1 (obj:8)\n"]
)
def test_a_start_is_used(tmp_path, text):
    (tmp_path / "start.sol").write_text(text)
    result = branchwise.solve(
        INPUTS / "bracket_names.lp", start=tmp_path / "start.sol", params={"limits/solutions": 1}
    )
    assert result.objective == 19


def test_a_partial_start_survives_every_heuristics_setting(tmp_path):
    (path,) = branchwise.generate(
        "unit-commitment", tmp_path, count=1, units=8, periods=6, progress=False
    ).files
    start = dict(line.split() for line in path.with_suffix(".sol").read_text().splitlines())
    settings = {
        name: -1
        for name in ALLOWED_VALUES
        if name.startswith("heuristics/") and name.endswith("/freq")
    }
    result = branchwise.solve(
        path, branchwise.Policy(settings), force=True, params={"limits/nodes": 0}
    )
    assert {name: result.values[name] for name in start} == pytest.approx(
        {k: float(v) for k, v in start.items()}
    )


def test_a_written_solution_is_read_back_by_scip(models, tmp_path):
    result = branchwise.solve(models / "k0.lp", solution=tmp_path / "k0.sol")
    model = build_knapsack(0)
    solution = model.readSolFile(str(tmp_path / "k0.sol"))
    assert model.checkSol(solution)
    assert model.getSolObjVal(solution) == pytest.approx(result.objective)
    with pytest.raises(InputError, match="exists"):
        branchwise.solve(models / "k0.lp", solution=tmp_path / "k0.sol")


def test_a_start_for_another_model_is_an_error(tmp_path):
    (tmp_path / "start.sol").write_text("zebra 1\n")
    with pytest.raises(InputError, match=r"start.sol: the model has none.*zebra"):
        branchwise.solve(INPUTS / "clean.lp", start=tmp_path / "start.sol")


def test_foreign_solution_sidecar_is_ignored_with_notice(tmp_path):
    (tmp_path / "m.lp").write_text((INPUTS / "clean.lp").read_text())
    (tmp_path / "m.sol").write_text("<?xml?>\n<CPLEXSolution/>\n")
    result = branchwise.solve(tmp_path / "m.lp")
    assert result.objective == 21
    assert "m.sol: line 1" in result.notice


def test_lazy_links_shrink_the_lp_and_keep_the_optimum(tmp_path):
    (path,) = branchwise.generate(
        "facility", tmp_path, count=1, customers=20, facilities=15, progress=False
    ).files
    results = []
    for settings in NO_CUTS, {"branchwise/lazylinks": True}:
        with open_model(path) as model:
            branchwise.Policy(settings).attach(model, force=True)
            model.setParam("limits/nodes", 1)
            model.setParam("separating/maxcutsroot", 20)
            model.setParam("separating/maxroundsroot", 1)
            model.optimize()
            rows = model.getNLPRows()
            model.setParam("limits/nodes", -1)
            model.optimize()
            assert model.checkSol(model.getBestSol(), original=True)
            results.append((rows, model.getObjVal()))
    assert results[1][0] < results[0][0] / 2
    assert results[1][1] == pytest.approx(results[0][1])


def test_memory_stays_flat_over_200_attached_solves(models):
    script = f"""
import gc, psutil, pyscipopt, branchwise
gc.disable()
policy, sizes = branchwise.load("auction"), []
for _ in range(220):
    model = pyscipopt.Model()
    model.hideOutput()
    model.readProblem({str(models / "k1.lp")!r})
    attachment = policy.attach(model, force=True)
    model.optimize()
    assert attachment.searched_nodes
    sizes.append(psutil.Process().memory_info().rss)
print(sizes[-1] - sizes[20])
"""
    growth = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert int(growth) < 20e6
