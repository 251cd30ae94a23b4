import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import custom_module
import numpy as np
import pytest
from custom_module import Messages
from inline_workers import InlineWorkers, use_inline_workers  # noqa: F401
from support import QUIET, run_cli

import branchwise
from branchwise import InputError
from branchwise.experiments import rcac, rcac_large, training
from branchwise.experiments.custom_methods import add_methods
from branchwise.experiments.reference_results import get_published_tables
from branchwise.experiments.runner import STUDIES
from branchwise.experiments.selection import select_experiments
from branchwise.experiments.spec import SCALES
from branchwise.learners.cql import CQL
from branchwise.pipeline.rollouts import SolveValidator


def read_runs(directory):
    return list(csv.DictReader((directory / "runs.csv").read_text().splitlines()))


def test_rcac_resumes_across_training_and_filtered_benchmarks(tmp_path):
    arguments = {"scale": "smoke", "families": "auction,item-placement", "seeds": [0], **QUIET}
    branchwise.reproduce("rcac", tmp_path, train_only=True, **arguments)
    assert not (tmp_path / "report.md").exists()
    # Benchmarking needs neither the training instances nor the data.
    for name in "data", "models":
        shutil.rmtree(tmp_path / "auction" / name)

    branchwise.reproduce("rcac", tmp_path, methods="rcac-h", **arguments)
    first_runs = read_runs(tmp_path)
    assert {run["contender"] for run in first_runs} == {"relpscost", "rcac-h"}
    result = branchwise.reproduce("rcac", tmp_path, **arguments)
    assert all(run in read_runs(tmp_path) for run in first_runs)
    assert len(read_runs(tmp_path)) == 16 + 9
    assert not (tmp_path / "auction" / "data").exists()

    report = result.report.read_text()
    for expected in "tmdp (untested", "3.22 s, 774.9 nodes", "ML4CO score", "Ablation of k":
        assert expected in report
    for plot in "seconds", "nodes", "rewards", "ablation-1", "dual-bounds":
        assert f"({plot}.svg)" in report
        assert b"<svg" in (tmp_path / f"{plot}.svg").read_bytes()
    assert {finding.verdict for finding in result.findings} == {"can't be told"}
    with pytest.raises(InputError, match=r"changed: .*scale"):
        branchwise.reproduce("rcac", tmp_path, families="auction", **QUIET)


def test_cambranch_through_the_cli(tmp_path):
    arguments = "cambranch", "--scale", "smoke", "--family", "auction", "--jobs", 1, "--json"
    arguments += "--add", f"{custom_module.__file__}:MESSAGES"
    result = json.loads(run_cli("reproduce", *arguments, cwd=tmp_path, check=True).stdout)
    training = result["families"]["auction"]["training"]
    assert len(training) == 8
    added = next(finding for finding in result["findings"] if "MESSAGES-" in finding["method"])
    assert added["rival"] == "gcnn"
    assert training[added["method"]]["samples"] == 8
    assert added["method"] in Path(result["report"]).read_text()
    directory = tmp_path / "cambranch-smoke" / "auction"
    table = branchwise.evaluate(
        directory / "data/test", list(directory.glob("policies/gcnn-seed*"))
    )
    per_seed = [accuracy.get_fractions() for accuracy in table.accuracy.values()]
    assert len(per_seed) == 2
    assert training["gcnn"]["accuracy"] == pytest.approx(np.mean(per_seed, axis=0))
    trials = {(run["model"], run["seed"]) for run in read_runs(tmp_path / "cambranch-smoke")}
    assert sorted(seed for _, seed in trials) == ["0", "1"]
    assert "Ablation of the extra losses" in (tmp_path / "cambranch-smoke/report.md").read_text()


def test_an_added_method_is_named_by_its_code_and_options():
    selection = select_experiments(rcac.STUDY, "smoke", "auction", "cql-h", None, None)[0]
    addition = {"method": CQL(epochs=7), "network": Messages(False), "data": "s", "alpha": 0.5}
    *others, added = add_methods(selection, {"mine": addition}).methods
    assert [method.name for method in others] == ["relpscost", "cql-h", "gcnn-s"]
    assert (added.data, added.options["batches"], added.options["alpha"]) == ("s", 2, 0.5)
    assert "epochs" not in added.options

    def get_row_name(**changes):
        return add_methods(selection, {"mine": addition | changes}).methods[-1].name

    assert get_row_name(network=Messages(False)) == added.name != get_row_name(alpha=0.6)
    with pytest.raises(InputError, match="data='x' must be one of"):
        get_row_name(data="x")


@pytest.mark.parametrize("shares_cores", [False, True])
def test_the_paper_scale_selects_the_ranker_by_validation_solves(
    tmp_path, monkeypatch, shares_cores
):
    if shares_cores:
        monkeypatch.setattr(InlineWorkers, "size", 2)
        monkeypatch.setattr(training, "_TrainingWorkers", lambda size: InlineWorkers(size, 1))

    def build_experiment(family, scale):
        short_options = {"epochs": 1, "batches": 2}
        methods = rcac.STUDY.build_experiment(family, "paper").methods
        shortened = [replace(method, options=method.options | short_options) for method in methods]
        return replace(rcac.STUDY.build_experiment(family, "smoke"), methods=shortened)

    validations = iter([3.0, 1.0, 2.0, 5.0])
    monkeypatch.setitem(STUDIES, "rcac", replace(rcac.STUDY, build_experiment=build_experiment))
    monkeypatch.setattr(SolveValidator, "__call__", lambda self, module: next(validations))
    filters = {"families": "auction", "methods": "rcac-s", "seeds": 0, "train_only": True}
    result = branchwise.reproduce("rcac", tmp_path, scale="paper", **filters, **QUIET)
    assert result.results[0].training["ranker-s"].selected == [{"bonus": "5.0", "epoch": 1}]
    ranker, actor = map(branchwise.load, sorted((tmp_path / "auction" / "policies").iterdir()))
    assert ranker.provenance["method"]["bonus"] == "5.0"
    assert actor.provenance["curves"]["actor"][0]["validation"] == 5.0


@pytest.mark.parametrize(
    "filters",
    [
        {"families": "auction,x"},
        {"methods": "gcnn"},
        {"sizes": "hard"},
        {"seeds": 3},
        {"seeds": []},
    ],
)
def test_an_unknown_name_is_refused_before_any_work(tmp_path, filters):
    with pytest.raises(InputError, match="choose from"):
        branchwise.reproduce("rcac", tmp_path / "out", **filters)
    assert not (tmp_path / "out").exists()


def test_an_existing_report_is_not_overwritten(tmp_path):
    (tmp_path / "report.md").write_text("mine")
    with pytest.raises(InputError, match=r"report\.md: exists"):
        branchwise.reproduce("rcac", tmp_path, scale="smoke")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("study", STUDIES.values(), ids=STUDIES)
def test_every_claim_and_published_row_has_its_method(study):
    for family in study.families:
        experiment = study.build_experiment(family, "paper")
        for size in experiment.test_models:
            benchmarked = {method.name for method in experiment.methods if size in method.sizes}
            for table in get_published_tables(study.name, family, size).values():
                assert set(table) <= benchmarked
    claimed = {name for claim in study.claims for pair in claim.pairs for name in pair}
    experiments = [study.build_experiment("auction", scale) for scale in SCALES]
    names = [{method.name for method in experiment.methods} for experiment in experiments]
    assert claimed <= set.union(*names)
    # Only some scales afford the selection by solving, and the rows on what the gain depends on.
    optional = {name for claim in rcac_large.CLAIMS for pair in claim.pairs for name in pair}
    required = claimed - (optional - {"rcac-h"}) - {"gcnn-solving-h"}
    for scale, scale_names in zip(SCALES, names, strict=True):
        assert scale == "large" or required <= scale_names
