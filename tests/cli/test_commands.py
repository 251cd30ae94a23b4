import annotationlib
import inspect
import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from support import COMMAND, INPUTS, build_knapsack, create_random_policy, run_cli
from typer.testing import CliRunner

import branchwise
from branchwise.cli.app import app

SOLVE_FIELDS = {
    "status",
    "objective",
    "dual_bound",
    "gap",
    "nodes",
    "seconds",
    "policy_applied",
    "decisions",
    "decision_seconds",
}


def list_imports(*arguments):
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "branchwise", *map(str, arguments)],
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}


def test_commands_import_only_what_they_need(models):
    assert not list_imports("--help") & {"numpy", "pyscipopt", "rich"}
    assert not list_imports("solve", INPUTS / "clean.lp") & {"numba", "torch"}
    assert "torch" not in list_imports("solve", models / "k0.lp", "--policy", "auction", "--force")


@pytest.mark.parametrize("name", [command.callback.__name__ for command in app.registered_commands])
def test_every_help_has_an_example(name):
    assert f"Example: branchwise {name}" in CliRunner().invoke(app, [name, "--help"]).output


@pytest.mark.parametrize("callback", [command.callback for command in app.registered_commands])
def test_cli_defaults_equal_library_defaults(callback):
    library = inspect.signature(
        getattr(branchwise, callback.__name__), annotation_format=annotationlib.Format.STRING
    ).parameters
    for name, option in inspect.signature(callback).parameters.items():
        if name in library and inspect.Parameter.empty not in (
            option.default,
            library[name].default,
        ):
            actual, expected = (
                ",".join(v) if isinstance(v, tuple) else str(v or "")
                for v in (option.default, library[name].default)
            )
            assert option.default is None or actual == expected, name


def test_stdout_contains_only_json():
    process = run_cli("solve", INPUTS / "clean.lp", "--json", "--log", "--param", "limits/gap=0")
    assert json.loads(process.stdout).keys() >= SOLVE_FIELDS
    assert "SCIP Status" in process.stderr


def test_a_script_can_tell_that_there_is_no_solution(tmp_path):
    (tmp_path / "m.lp").write_text((INPUTS / "clean.lp").read_text().replace("<= 14", "<= -1"))
    arguments = ["solve", str(tmp_path / "m.lp"), "--solution", str(tmp_path / "plan.sol"), "--iis"]
    process = run_cli(*arguments, "--json", "--gap", "1%", "--threads", "2")
    result = json.loads(process.stdout)
    assert (process.returncode, result["status"], result["objective"]) == (0, "infeasible", None)
    assert (result["solution"], len(result["iis"]["rows"])) == (None, 1)
    assert not (tmp_path / "plan.sol").exists()
    assert CliRunner().invoke(app, [*arguments, "--require-solution"]).exit_code == 3


@pytest.mark.parametrize(
    ("arguments", "expected_name"),
    [
        ("solve missing.lp", "missing.lp"),
        ("solve broken/empty.lp", "empty.lp"),
        ("solve broken", "broken"),
        ("solve clean.lp --policy clean.lp", "clean.lp"),
        ("solve clean.lp --policy missing", "missing"),
        ("solve clean.lp --settings missing.set", "missing.set"),
        ("solve clean.lp --time-limit soon", "soon"),
        ("solve clean.lp --param limits/gap=-3", "limits/gap"),
        ("solve clean.lp --gap 5", "5% or 500%"),
        ("refresh broken --policy clean.lp", "clean.lp"),
        ("learn missing -o p", "missing"),
        ("learn nothing -o p", "nothing"),
        ("learn broken -o p", "empty.lp"),
        ("evaluate broken", "empty.lp"),
        ("collect broken -o d", "empty.lp"),
        ("train nothing -o p", "nothing"),
        ("show nothing", "nothing"),
        ("generate sudoku -o d", "sudoku"),
    ],
)
def test_bad_input_gives_one_line_and_exit_code_2(arguments, expected_name, tmp_path):
    for directory in "nothing", "broken":
        (tmp_path / directory).mkdir()
    shutil.copy(INPUTS / "empty.lp", tmp_path / "broken")
    shutil.copy(INPUTS / "clean.lp", tmp_path)
    process = run_cli(*arguments.split(), cwd=tmp_path)
    assert (process.returncode, process.stdout, len(process.stderr.splitlines())) == (2, "", 1)
    assert expected_name in process.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["broken", "clean.lp", "nothing"]


def test_ctrl_c_in_a_solve_exits_with_130(tmp_path):
    build_knapsack(items=200, rows=30).writeProblem(str(tmp_path / "hard.lp"), verbose=False)
    process = subprocess.Popen(
        [*COMMAND, "solve", tmp_path / "hard.lp", "--log"], stdout=subprocess.PIPE, text=True
    )
    next(line for line in process.stdout if "dualbound" in line)
    process.send_signal(signal.SIGINT)
    assert "status:" not in process.communicate()[0]
    assert process.returncode == 130


def test_research_commands_run_in_sequence(tmp_path):
    steps = [
        "generate auction --count 3 --param items=50 --param bids=200 -o models",
        "collect models -o data --behaviour vhb --samples 30 --protocol paper --jobs 1",
        "show data",
        "train data -o a --method ranker --epochs 1 --option batches=2 --validate none",
        "show a",
        "evaluate models --policy a auction --against pscost --settings s.set --jobs 1",
    ]
    (tmp_path / "s.set").write_text("separating/maxroundsroot = 0\n")
    results = [
        json.loads(run_cli(*step.split(), "--json", cwd=tmp_path, check=True).stdout)
        for step in steps
    ]
    assert results[2]["decisions"] >= 30
    assert list(results[5]["standings"]) == ["pscost", "a", "auction"]
    assert results[5]["standings"]["a"]["policy_applied"] == 3


def test_solving_works_where_no_cache_can_be_written(models, tmp_path):
    (tmp_path / "file").touch()
    environment = os.environ | {"BRANCHWISE_CACHE": str(tmp_path / "file" / "cache")}
    create_random_policy().save(tmp_path / "local.policy")
    arguments = "--policy", tmp_path / "local.policy", "--force", "--json"
    process = run_cli("solve", models / "k0.lp", *arguments, env=environment)
    assert json.loads(process.stdout)["decisions"] > 0


def test_doctor_passes_all_checks():
    process = run_cli("doctor", "--compile", "--json")
    assert (process.returncode, json.loads(process.stdout)["ok"]) == (0, True)
