import base64
import csv
import html.parser
import io
import itertools
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from support import NO_CUTS, PUBLIC, QUIET, build_knapsack, create_random_policy, needs_public_data

import branchwise
from branchwise import ContradictionError, InputError
from branchwise.evaluation import runner
from branchwise.evaluation.bound_trace import compute_dual_integral
from branchwise.evaluation.consistency import require_consistent
from branchwise.evaluation.results import Evaluation
from branchwise.evaluation.runs import Run
from branchwise.evaluation.statistics import compute_ratio, is_significant
from branchwise.evaluation.verdict import FASTER, NO_GAIN, TOO_LITTLE_EVIDENCE, compute_verdict
from branchwise.storage.journal import Journal
from branchwise.workers.resources import count_usable_cores

needs_two_cores = pytest.mark.skipif(count_usable_cores() < 2, reason="needs two cores")
RUN = Run("optimal", 10, 10, 0, 1, 1, False, 0, 0, "m", 0, "default", False, None, 1)


def create_runs(name, seconds, **changes):
    return [
        replace(RUN, model=f"m{n}", contender=name, seconds=s, **changes)
        for n, s in enumerate(seconds)
    ]


def test_summary_metrics_match_reference_values():
    slow = [
        *create_runs("default", [3], nodes=8),
        replace(RUN, model="m1", seconds=15, status="timelimit"),
    ]
    result = Evaluation(["default", "policy"], slow + create_runs("policy", [7, 1], nodes=99))
    default, policy = result.standings.values()
    assert (default.seconds, policy.seconds, policy.speedup.value) == pytest.approx((7, 3, 7 / 3))
    assert (default.nodes, policy.nodes) == pytest.approx((8, 99))
    assert (default.wins, policy.wins, default.solved) == (1, 1, 1)
    assert policy.worst_slowdown == pytest.approx(7 / 3)


@pytest.mark.parametrize("models", [5, 25])
@pytest.mark.parametrize(("speedup", "exponent"), [(3, 1), (80, 1.3)])
def test_interval_coverage_is_at_least_95_percent(models, speedup, exponent):
    """The second policy takes far less than the shift of 1 s, and its times are more skewed."""
    rng = np.random.default_rng(0)

    def draw(count):
        difficulty = rng.lognormal(1.5, 0.7, count)
        noise = rng.lognormal(0, 0.3, (2, count))
        return difficulty * noise[0], difficulty**exponent / speedup * noise[1]

    expected = np.divide(*(np.expm1(np.log1p(times).mean()) for times in draw(10**6)))
    ratios = [
        compute_ratio(*(create_runs("", times) for times in draw(models)), "seconds")
        for _ in range(1000)
    ]
    assert 0.945 <= np.mean([r.low <= expected <= r.high for r in ratios]) <= 0.99


@pytest.mark.parametrize(
    ("policy", "outcome"),
    [
        ([2, 3, 2, 3, 2], FASTER),
        ([0.1, 0.1, 0.1, 0.1, 0.1, 9.5], FASTER),
        ([0.1, 0.1, 9, 0.1, 9, 10.5], TOO_LITTLE_EVIDENCE),
        ([0.1, 0.1, 8, 0.1, 8, 8, 10.5], FASTER),
        ([0.1, 0.1, 8, 0.1, 8, 8, 20], TOO_LITTLE_EVIDENCE),
        ([2, 3, 2, 3], TOO_LITTLE_EVIDENCE),
        ([1, 30, 2, 20, 9], TOO_LITTLE_EVIDENCE),
        ([10, 10.1, 9.9, 10, 9.9], NO_GAIN),
        ([20, 21, 19, 20, 22], NO_GAIN),
    ],
)
def test_verdict_outcome_follows_interval(policy, outcome):
    result = Evaluation(
        ["default", "policy"],
        create_runs("default", [10] * len(policy)) + create_runs("policy", policy),
    )
    assert compute_verdict(result).outcome == outcome


@pytest.mark.parametrize("count", range(5, 12))
def test_the_permutation_test_passes_equal_solvers_under_once_in_forty(count):
    """Equal solvers give every pattern of signs with the same probability."""
    magnitudes = np.random.default_rng(0).lognormal(0, 2, count)
    patterns = itertools.product((-1, 1), repeat=count)
    rate = np.mean([is_significant(magnitudes * signs) for signs in patterns])
    assert (rate <= 0.025, rate > 0) == (True, count > 5)


@pytest.mark.parametrize(("seconds", "rejected"), [(9.5, True), (5, False)])
def test_unproven_policy_is_kept_only_above_minimum_gain(seconds, rejected):
    result = Evaluation(
        ["default", "policy"],
        create_runs("default", [10] * 3) + create_runs("policy", [seconds] * 3),
    )
    assert compute_verdict(result).rejects_policy == rejected


def test_more_timeouts_at_user_limit_reject_policy():
    policy = create_runs("policy", [1] * 19 + [12])
    policy[-1] = replace(policy[-1], status="timelimit")
    verdict = compute_verdict(
        Evaluation(["default", "policy"], create_runs("default", [10] * 20) + policy),
        is_user_limit=True,
    )
    assert verdict.rejects_policy
    assert verdict.unfinished == (1, 0)


def test_an_unproven_policy_is_rejected_if_one_model_took_over_twice_as_long():
    result = Evaluation(
        ["default", "policy"], create_runs("default", [10] * 3) + create_runs("policy", [1, 1, 25])
    )
    verdict = compute_verdict(result)
    assert (verdict.speedup.value > 2, verdict.rejects_policy) == (True, True)


@pytest.mark.parametrize(("final_primal", "expected"), [(104, 5), (109.5, 1)])
def test_unfinished_runs_are_timed_to_a_common_gap(final_primal, expected):
    traces = {"default": [[1, 110, 100]], "policy": [[1, 120, 100], [2, final_primal, 100]]}
    runs = [
        run
        for name, bounds in traces.items()
        for run in create_runs(name, [10] * 6, status="timelimit", bounds=bounds)
    ]
    verdict = compute_verdict(Evaluation(list(traces), runs))
    assert verdict.speedup.value == pytest.approx(expected)
    assert verdict.outcome == (FASTER if expected > 1 else NO_GAIN)


def test_a_concurrent_baseline_without_a_trace_is_credited_for_its_smaller_gap():
    unfinished = {"status": "timelimit", "threads": 2, "dual_bound": 100}
    runs = create_runs("default", [10] * 6, objective=104.5, **unfinished)
    runs += create_runs("policy", [10] * 6, bounds=[[1, 110, 100]], **unfinished)
    verdict = compute_verdict(Evaluation(["default", "policy"], runs))
    assert verdict.speedup.value == pytest.approx(0.5)


@needs_two_cores
def test_threads_are_limited_to_the_cores_and_timed_by_the_wall_clock(models, capsys):
    result = branchwise.evaluate(
        models / "k0.lp", branchwise.Policy(NO_CUTS), force=True, threads=2, jobs=10**6
    )
    assert f"jobs={count_usable_cores() // 2} with threads=2" in capsys.readouterr().err
    assert "wall-clock seconds on 2 threads" in result.summary()
    assert result.build_table()[0][1:3] == ["seconds", "CPU seconds"]
    assert [(r.status, r.threads, r.seconds != r.cpu_seconds) for r in result.runs] == [
        ("optimal", 2, True)
    ] * 2
    with pytest.raises(InputError, match="needs threads=1"):
        branchwise.evaluate(models, protocol="paper", threads=2)


def test_an_empty_policy_does_the_same_work_as_default_scip(models):
    result = branchwise.evaluate(models, branchwise.Policy(), force=True, **QUIET)
    default, policy = ([run.nodes for run in result.get_runs(name)] for name in result.contenders)
    assert default == policy
    timed_by_nodes = [replace(run, seconds=run.nodes) for run in result.runs]
    assert compute_verdict(Evaluation(result.contenders, timed_by_nodes)).outcome == NO_GAIN


@pytest.mark.parametrize(
    "wrong",
    [
        {"objective": 9, "dual_bound": 9},
        {"objective": 11, "dual_bound": 11},
        {"status": "infeasible", "objective": None},
        {"status": "unbounded"},
    ],
)
def test_contradiction_raises_error(wrong):
    require_consistent([RUN, replace(RUN, status="timelimit", objective=12, dual_bound=8)])
    with pytest.raises(ContradictionError):
        require_consistent([RUN, replace(RUN, **wrong)])


def test_a_policy_that_changes_the_answer_stops_the_evaluation(models):
    loose = branchwise.Policy(
        {"numerics/feastol": 1e-3, "numerics/epsilon": 1e-3, "numerics/sumepsilon": 1e-3}
    )
    with pytest.raises(ContradictionError, match=r"k\d+\.lp"):
        branchwise.evaluate(models, loose, force=True, **QUIET)


def test_evaluate_runs_every_baseline_and_a_scoring_function(models):
    def most_fractional(state):
        return -np.abs(state.variables[:, 9] - 0.5)

    result = branchwise.evaluate(
        models / "k0.lp", [create_random_policy(), most_fractional], against="relpscost,pscost,vhb,fsb,settings",
        protocol="paper", seeds=2, force=True, **QUIET,
    )  # fmt: skip
    assert [summary.solved for summary in result.standings.values()] == [2] * 7
    deciding = {name for name in result.contenders if result.get_runs(name)[0].decisions}
    assert deciding == {"vhb", "fsb", "policy", "most_fractional 2"}
    assert (
        result.standings["settings"].nodes
        == result.standings["relpscost"].nodes
        != result.standings["pscost"].nodes
    )
    with pytest.raises(InputError, match="unknown baseline"):
        branchwise.evaluate(models, against="gurobi")


def test_interrupted_evaluation_resumes(models, monkeypatch, tmp_path):
    monkeypatch.setenv("BRANCHWISE_CACHE", str(tmp_path))
    append, recorded = Journal.append, []

    def append_and_interrupt(self, entry):
        append(self, entry)
        recorded.append(entry["runs"][0]["seconds"])
        if len(recorded) == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(runner.Journal, "append", append_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        branchwise.evaluate(models, settings=NO_CUTS, **QUIET)
    result = branchwise.evaluate(models, settings=NO_CUTS, **QUIET)
    assert [run.seconds for run in result.runs] == recorded
    assert len(recorded) == 12


def test_dual_integral_matches_reference_values():
    points = [[0, None, None], [1, None, 2], [4, None, 5], [6, None, 7]]
    assert compute_dual_integral(points, 3, 10, 4, maximise=False) == 1 * 4 + 2 * 5 + 7 * 7
    assert compute_dual_integral(points, 3, 2, None, maximise=False) == 1 * 2 + 1 * 5
    assert compute_dual_integral([[0, None, 9], [2, None, 6]], 1, 3, 8, maximise=True) == -(
        1 * 8 + 2 * 6
    )
    assert compute_dual_integral(points, None, 10, 4, maximise=False) == 0


@needs_public_data
def test_the_ml4co_protocol_on_an_official_model():
    path = PUBLIC / "families" / "ml4co" / "item_placement_0.mps.gz"
    result = branchwise.evaluate(
        path,
        create_random_policy(),
        against="pscost",
        protocol="ml4co",
        time_limit=1,
        force=True,
        **QUIET,
    )
    for run in result.runs:
        assert run.nodes > 1
        assert 0.36438 <= run.dual_integral <= run.dual_bound + 1e-9
    assert result.get_runs("policy")[0].decisions > 0


def test_names_are_escaped_in_html_and_csv(tmp_path):
    names = ["<img src=x onerror=alert(1)>.lp", "=2+3.lp", "$\\frac$.lp"]
    (tmp_path / "m").mkdir()
    for seed, name in enumerate(names):
        build_knapsack(seed, items=80, rows=10).writeProblem(str(tmp_path / "k.lp"), verbose=False)
        shutil.move(tmp_path / "k.lp", tmp_path / "m" / name)
    branchwise.evaluate(
        tmp_path / "m", {"<b>$\\x$": create_random_policy()}, time_limit=0.3, force=True,
        report=tmp_path / "r.html", csv=tmp_path / "r.csv", **QUIET,
    )  # fmt: skip
    page, texts, sources = (tmp_path / "r.html").read_text(), [], []
    parser = html.parser.HTMLParser()
    parser.handle_data = texts.append
    parser.handle_starttag = lambda tag, attributes: sources.extend(
        v for k, v in attributes if k in ("src", "href")
    )
    parser.feed(page)
    assert {*names, "<b>$\\x$"} <= set(texts)
    assert len(sources) == 5
    assert all(source.startswith("data:") for source in sources)
    embedded = base64.b64decode(re.search(r"text/csv;base64,([^\"]+)", page)[1]).decode("utf-8-sig")
    for text in embedded, (tmp_path / "r.csv").read_text():
        assert {row["model"] for row in csv.DictReader(io.StringIO(text))} == {
            names[0],
            "'=2+3.lp",
            names[2],
        }
