"""The nightly job. A stored speed-up of 1000 has always drifted, and one of 0.001 never has."""

import json
from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import create_autospec

import pytest
from support import NO_CUTS, build_knapsack
from typer.testing import CliRunner

import branchwise
from branchwise import InputError, Policy
from branchwise.cli.app import app
from branchwise.evaluation.results import Evaluation
from branchwise.evaluation.verdict import FASTER, Verdict
from branchwise.instances.discovery import collect_hashes, find_instances, validate_instances
from branchwise.instances.fingerprint import compute_fingerprint
from branchwise.pipeline import refreshing
from branchwise.pipeline.learn_result import LearnResult
from branchwise.progress import Progress
from branchwise.workers.pool import open_pool

JOB = {"limits/gap": 0.5, "limits/time": 30.0}
NEW_POLICY = Policy({"conflict/enable": False})


@pytest.fixture(scope="module")
def pool():
    with open_pool(1) as pool:
        yield pool


@pytest.fixture(autouse=True)
def learn(monkeypatch, pool, tmp_path):
    """Replace `learn`, which takes at least ten seconds, and share one worker among the tests."""
    verdict = Verdict(FASTER, "it is")
    result = LearnResult(NEW_POLICY, verdict, tmp_path, tmp_path, 1, Evaluation(["policy"], []))
    mock = create_autospec(refreshing.learn, return_value=result)
    monkeypatch.setattr(refreshing, "learn", mock)
    monkeypatch.setattr(refreshing, "open_pool", lambda *arguments: nullcontext(pool))
    return mock


@pytest.fixture
def save_policy(tmp_path):
    def save(speedup, family=None, **provenance):
        verdict = {"speedup": {"value": speedup}, "time_cap": 20}
        provenance = {"verdict": verdict, "job": JOB, "budget": 90} | provenance
        family = family or [compute_fingerprint(build_knapsack())]
        Policy(NO_CUTS, None, family, provenance=provenance).save(tmp_path / "mine.policy")
        return tmp_path / "mine.policy"

    return save


def run_refresh(models, path, *options):
    arguments = ["refresh", str(models), "--policy", str(path), "--json", *options]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    return result.exit_code, json.loads(result.stdout)


def test_a_gain_that_holds_is_checked_on_the_newest_models(models, save_policy, learn):
    code, result = run_refresh(models, save_policy(0.001), "--count", "5")
    assert (code, result["outcome"], learn.called) == (0, "holds", False)
    assert result["models"] == [f"k{index}.lp" for index in range(7, 12)]
    assert result["check"]["time_cap"] == JOB["limits/time"]
    assert (
        run_refresh(models, save_policy(0.001, job={"limits/gap": 0.5}))[1]["check"]["time_cap"]
        == 20
    )


def test_drift_replaces_the_policy_after_a_backup(models, save_policy, learn, tmp_path):
    stored_job = JOB | {"visual/vbcfilename": "x"}
    path = save_policy(1000, job=stored_job, without=["primal"], threads=2)
    expected = path.read_bytes()
    (tmp_path / "mine.policy.html").write_text("the old report")
    code, result = run_refresh(models, path)
    assert (code, branchwise.load(path).settings) == (3, NEW_POLICY.settings)
    (backup,) = tmp_path.glob("mine-*.policy")
    assert (str(backup), backup.read_bytes()) == (result["backup"], expected)
    assert backup.with_suffix(".policy.html").read_text() == "the old report"
    (training, _), options = learn.call_args
    assert [options[name] for name in ("settings", "budget", "without", "threads")] == [
        JOB,
        90,
        ["primal"],
        2,
    ]
    assert [file.stem for file in options["test"]] == ["k11", "k9", "k7", "k5", "k3", "k1"]
    assert [file.stem for file in training] == ["k0", "k2", "k4", "k6", "k8", "k10"]


def test_the_policy_is_unchanged_unless_a_better_one_is_learned(
    models, save_policy, learn, tmp_path
):
    path = save_policy(1000)
    expected = path.read_bytes()
    assert run_refresh(models, path, "--no-relearn")[0] == 5
    learn.return_value = replace(learn.return_value, kept_earlier=True)
    assert run_refresh(models, path)[0] == 4
    learn.side_effect = KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt):
        branchwise.refresh(models, path, progress=False)
    assert path.read_bytes() == expected
    assert [file for file in tmp_path.iterdir() if file.suffix != ".lock"] == [path]


def test_models_outside_the_family_are_drift(models, save_policy):
    _, result = run_refresh(models, save_policy(0.001, family=[{"row other": 1}]), "--no-relearn")
    assert "not applied to 10 of 10" in result["drift_reason"]


def test_training_models_do_not_count(models, save_policy, pool, tmp_path):
    instances, _ = validate_instances(find_instances(models)[4:], pool, Progress(False))
    path = save_policy(1000, trained_on=sorted(collect_hashes(instances)))
    code, result = run_refresh(models, path)
    assert (code, len(result["models"])) == (6, 4)


def test_a_policy_without_a_verdict_or_in_use_is_an_error(models, save_policy):
    path = save_policy(1, verdict=None)
    with pytest.raises(InputError, match=r"mine\.policy: has no measured gain"):
        branchwise.refresh(models, path)
    with refreshing._lock_policy(save_policy(1)), pytest.raises(InputError, match="locked"):
        branchwise.refresh(models, path)
