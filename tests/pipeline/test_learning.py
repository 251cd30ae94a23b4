import json
import math
import os
import shutil
import signal
import subprocess
from functools import partial
from pathlib import Path

import psutil
import pytest
from support import (
    COMMAND,
    INPUTS,
    PUBLIC,
    QUIET,
    build_knapsack,
    needs_public_data,
    run_cli,
    wait_until,
)

import branchwise
from branchwise import InputError
from branchwise.evaluation.verdict import FASTER, TOO_LITTLE_EVIDENCE
from branchwise.instances.discovery import Instance
from branchwise.pipeline import budget, split
from branchwise.pipeline.budget import Budget
from branchwise.pipeline.context import LearnContext
from branchwise.pipeline.plan import plan_stages
from branchwise.policy.allowlist import ALLOWED_VALUES
from branchwise.scip.parameters import PART_SWITCHES, get_defaults
from branchwise.tuning.history import StageEnd
from branchwise.workers.resources import count_usable_cores


@pytest.fixture(scope="module")
def learned(models, tmp_path_factory):
    directory = tmp_path_factory.mktemp("learned")
    shutil.copytree(models, directory / "models")
    shutil.copy(INPUTS / "prose.lp", directory / "models")
    return branchwise.learn(
        directory / "models", directory / "p.policy", budget=25, gap=1e-4, holdout="last", **QUIET
    )


def test_learn_writes_policy_and_report(learned):
    policy = branchwise.load(learned.path)
    assert policy.provenance["job"] == {"limits/gap": 1e-4}
    assert policy.provenance["verdict"]["outcome"] == learned.verdict.outcome
    assert len(policy.provenance["trained_on"]) == 2 * 5
    assert "time cap:" in learned.summary()
    assert "prose.lp" in learned.summary()
    assert {run.model for run in learned.evaluation.runs} == {f"k{n}.lp" for n in range(5, 12)}
    assert "prose.lp" in learned.skipped[0]
    assert learned.verdict.outcome.capitalize() in learned.report.read_text()
    assert sorted(path.name for path in learned.path.parent.iterdir()) == [
        "models",
        "p.policy",
        "p.policy.html",
    ]
    assert json.loads(json.dumps(learned.as_json(), allow_nan=False))["verdict"]["lines"]


def test_an_existing_or_unwritable_output_fails_first(learned, models):
    with pytest.raises(InputError, match="exists"):
        branchwise.learn(models, learned.path, budget="1h")
    with pytest.raises(InputError, match="can't be written"):
        branchwise.learn(models, learned.path / "p", budget="1h")


def test_from_policy_excludes_its_training_set_from_holdout(learned, models, tmp_path):
    improved = branchwise.learn(
        models, tmp_path / "p", from_policy=learned.path, budget=10, **QUIET
    )
    assert {run.model for run in improved.evaluation.runs} == {f"k{n}.lp" for n in range(5, 12)}
    assert "the earlier policy" in improved.summary()
    if improved.kept_earlier:
        assert improved.path.read_bytes() == learned.path.read_bytes()


def test_fully_pinned_parameters_give_no_settings(models, tmp_path):
    pinned = {name: (get_defaults() | PART_SWITCHES)[name] for name in ALLOWED_VALUES}
    result = branchwise.learn(
        models, tmp_path / "p", settings=pinned, network=False, budget=10, **QUIET
    )
    assert result.evaluation.runs
    assert result.policy.settings == {}


def test_too_few_models_give_too_little_evidence(tmp_path):
    learned = branchwise.learn(
        build_knapsack, tmp_path / "p", count=3, budget=10, network=False, **QUIET
    )
    assert learned.policy.network is None
    assert learned.verdict.outcome == TOO_LITTLE_EVIDENCE


def test_one_model_is_judged_across_seeds_even_if_the_budget_ran_out(models, tmp_path, monkeypatch):
    def exhaust_budget(*arguments):
        monkeypatch.setattr(Budget, "remaining_seconds", 0.0)

    monkeypatch.setattr("branchwise.pipeline.learning.run_stages", exhaust_budget)
    learned = branchwise.learn(models / "k0.lp", tmp_path / "p", budget=20, **QUIET)
    assert "this one model" in learned.verdict.format_sentence()


@pytest.mark.skipif(count_usable_cores() < 2, reason="needs two cores")
def test_only_the_verdict_has_threads_and_a_resume_keeps_their_count(tmp_path, monkeypatch):
    def interrupt(context):
        assert (context.options.threads, context.pool.size, context.verdict_pool.size) == (1, 2, 1)
        context.history.append(StageEnd(0))
        raise KeyboardInterrupt

    learn = partial(
        branchwise.learn, INPUTS / "clean.lp", tmp_path / "p", budget=10, progress=False
    )
    monkeypatch.setattr("branchwise.pipeline.learning.run_stages", interrupt)
    with pytest.raises(KeyboardInterrupt):
        learn(threads=2, jobs=1)
    with pytest.raises(InputError, match="threads=1 differs"):
        learn(jobs=2)
    monkeypatch.setattr("branchwise.pipeline.learning.run_stages", lambda *arguments: None)
    learned = learn(threads=2, jobs=1)
    assert {run.threads for run in learned.evaluation.runs} == {2}
    assert "2 for each solve, timed by the wall clock" in learned.summary()


def test_rejected_policy_is_saved_empty(models, tmp_path, monkeypatch):
    monkeypatch.setattr("branchwise.pipeline.learning.run_stages", lambda *arguments: None)
    monkeypatch.setattr(
        LearnContext,
        "create_best_policy",
        lambda self: branchwise.Policy({"lp/solvefreq": -1}, family=self.family),
    )
    learned = branchwise.learn(models, tmp_path / "p", budget=20, time_limit=1, **QUIET)
    assert branchwise.load(tmp_path / "p").settings == {}
    assert "leaves SCIP as it is" in learned.summary()


def test_holdout_is_a_quarter_but_at_least_ten_and_at_most_half():
    for count, expected in (2, 1), (10, 5), (30, 10), (100, 25):
        files = [Instance(Path(str(n)), str(n), content_hash=str(n)) for n in range(count)]
        training, holdout = split.split_instances(files, (), 0)
        assert (len(holdout), {*training, *holdout}, len(training)) == (
            expected,
            set(files),
            count - expected,
        )


def test_insufficient_budget_reports_required_budget():
    assert "--budget 2h" in budget.describe_shortfall(600, 2, 360)
    assert budget.describe_shortfall(600, 2, 20) is None


def test_the_time_cap_lets_the_required_trials_fit():
    # 25 s and a grace period of 5 s make 10 s for each of 3 rounds.
    assert budget.compute_verdict_cap(100, 25, 3, [math.inf, math.inf]) == 5
    assert budget.compute_verdict_cap(100, 25, 3, [math.inf, 1, 2]) == 7
    assert budget.compute_verdict_cap(100, 25, 3, [6, 3]) == math.inf


def test_large_budgets_include_paper_methods():
    def has_papers(core_seconds, has_network=True):
        return any(getattr(s, "with_papers", False) for s in plan_stages(core_seconds, has_network))

    assert [has_papers(1200), has_papers(9600), has_papers(9600, False)] == [False, True, False]
    assert len(plan_stages(72_000, True)) > len(plan_stages(7200, True))


@needs_public_data
def test_learn_finds_and_credits_the_part_that_suits_a_real_family(tmp_path):
    """Default SCIP needs 10 s or more for each of these, and clause learning under 0.2 s."""
    paths = sorted((PUBLIC / "families" / "psplib").glob("*.gz"))[::3]
    result = branchwise.learn(paths, tmp_path / "p", budget=25, jobs=2, progress=False)
    assert result.verdict.outcome == FASTER
    assert set(result.verdict.credits) == set(result.policy.parts) - {"fallback"}
    assert (
        max(result.verdict.credits.items(), key=lambda item: item[1].ratio.value)[0] == "inference"
    )


def test_learn_resumes_after_sigint_sigterm_and_sigkill(models, tmp_path):
    output, journal = tmp_path / "p", tmp_path / "p.work" / "race.jsonl"
    # Each start is charged to the budget, which must outlast three of them on a slow machine.
    arguments = ["learn", str(models), "-o", str(output), "--budget", "90s", "--jobs", "1"]
    finished = ""
    for stop in signal.SIGINT, signal.SIGTERM, signal.SIGKILL:
        process = subprocess.Popen(
            [*COMMAND, *arguments], start_new_session=True, stderr=subprocess.PIPE, text=True
        )
        trials = finished.count("costs")
        wait_until(lambda: journal.exists() and journal.read_text().count("costs") > trials)  # noqa: B023
        workers = psutil.Process(process.pid).children(recursive=True)
        if stop == signal.SIGINT:
            with pytest.raises(InputError, match="another run"):
                branchwise.learn(models, output, budget=90, **QUIET)
            os.killpg(process.pid, stop)
            assert "Traceback" not in process.communicate()[1]
            assert process.returncode == 130
            assert branchwise.load(journal.with_name("best.policy")).provenance["verdict"] is None
            assert not output.exists()
        else:
            process.send_signal(stop)
            process.communicate()
        wait_until(lambda: not any(w.is_running() and w.status() != "zombie" for w in workers), 30)  # noqa: B023
        assert journal.read_text().startswith(finished)
        finished = journal.read_text()
    assert "seed=1 differs" in run_cli(*arguments, "--seed", 1).stderr
    journal.with_name("spent").write_text("85")  # skips most of the race
    process = run_cli(*arguments)
    assert "resuming after 1m" in process.stderr
    assert branchwise.load(output).provenance["verdict"]["outcome"].capitalize() in process.stdout
