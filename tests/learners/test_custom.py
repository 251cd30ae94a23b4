"""A user's own network, features, reward and learner."""

import csv
import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from custom_module import Messages
from support import QUIET, build_knapsack, create_random_policy
from typer.testing import CliRunner

import branchwise
from branchwise import InputError
from branchwise.cli.app import app
from branchwise.learners import training_loop
from branchwise.learners.trainer import Trainer
from branchwise.user_code import resolve_reference

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_method.py"
SHORT_RUN = QUIET | {"epochs": 2, "batches": 2, "batch_size": 4, "validate": False, "device": "cpu"}


class Normalized(Messages):
    """Its state has buffers, one of them an integer without a dimension."""

    def __init__(self):
        super().__init__(False)
        self.out = torch.nn.Sequential(torch.nn.BatchNorm1d(8), torch.nn.Linear(8, 1))


class Transformed(Messages):
    def __init__(self, transform):
        super().__init__(True)
        self.transform = transform

    def forward(self, *inputs):
        return self.transform(*super().forward(*inputs))


def score_fraction(state):
    return -abs(state.variables[:, 9] - 0.5)


@pytest.fixture(autouse=True)
def restore_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    path = tmp_path_factory.mktemp("custom") / "own.policy"
    return branchwise.train(data, path, network=Normalized, **SHORT_RUN)


def test_a_reloaded_module_builds_the_same_tree_in_solve_and_attach(trained, models):
    policy = branchwise.load(trained.path, network=Normalized)
    expected, actual = (branchwise.solve(models / "k0.lp", p) for p in (trained.policy, policy))
    assert actual.policy_applied
    assert (actual.nodes, actual.decisions) == (expected.nodes, expected.decisions)
    assert policy.compute_cache_key() == trained.policy.compute_cache_key()
    model = build_knapsack(0)
    attachment = policy.attach(model)
    model.optimize()
    assert attachment.decisions > 0
    assert model.getObjVal() == pytest.approx(branchwise.solve(models / "k0.lp").objective)


def test_a_policy_file_imports_nothing_and_asks_for_its_module(trained, models, tmp_path):
    (tmp_path / "trap.py").write_text("raise SystemExit")
    reference = f"{tmp_path}/trap.py:Trap"
    replace(trained.policy, network=replace(trained.policy.network, name=reference)).save(reference)
    assert "user-defined network" in branchwise.show(reference).summary()
    with pytest.raises(InputError, match=r"Trap: holds the weights .* not its code"):
        branchwise.solve(models / "k0.lp", reference)
    with pytest.raises(InputError, match="not its code"):
        branchwise.load(reference).attach(build_knapsack())
    assert branchwise.solve(models / "k0.lp", reference, without="branching").decisions == 0


def test_weights_and_module_must_fit(trained, tmp_path):
    with pytest.raises(InputError, match=r"own\.policy: its weights do not fit Messages: 'out"):
        branchwise.load(trained.path, network=Messages(False))
    with pytest.raises(InputError, match="Messages: can't be created without arguments"):
        branchwise.load(trained.path, network=Messages)
    with pytest.raises(InputError, match="holds no user-defined module"):
        branchwise.load(create_random_policy(), network=Normalized)
    with pytest.raises(InputError, match="holds no code"):
        branchwise.load(score_fraction).save(tmp_path / "p")


def test_training_resumes_from_a_checkpoint(data, trained, tmp_path, monkeypatch):
    write, paths = training_loop.write_atomically, []

    def write_and_interrupt(path, content):
        write(path, content)
        paths.append(path)
        if len(paths) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(training_loop, "write_atomically", write_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        branchwise.train(data, tmp_path / "p", network=Normalized, **SHORT_RUN)
    with pytest.raises(InputError, match="changed: code"):
        branchwise.train(data, tmp_path / "p", network=Messages(False), **SHORT_RUN)
    resumed = branchwise.train(data, tmp_path / "p", network=Normalized, **SHORT_RUN)
    assert resumed.policy.compute_cache_key() == trained.policy.compute_cache_key()
    assert len(paths) == 2


def test_rcac_starts_from_a_stored_module(data, trained):
    options = {"method": "rcac", "ranker": str(trained.path), "rate": 0.0, "network": Normalized}
    actor = branchwise.train(data, **options, **SHORT_RUN).module
    assert torch.equal(actor.rows.weight, trained.module.rows.weight)


@pytest.mark.parametrize(
    ("transform", "cause"),
    [
        (lambda scores, *_: scores.repeat(1, 2), r"scores of shape \(\d+, 2\), expected"),
        (lambda scores, *_: scores[1:], "one score for each variable"),
        (lambda scores, rows, columns: (scores, columns, rows), "vectors of shapes"),
        (lambda scores, rows, _: (scores, rows), "returned Tensor, Tensor, expected"),
        (lambda scores, *_: scores.tolist(), "returned list"),
    ],
)
def test_a_wrong_output_is_refused(data, models, transform, cause):
    with pytest.raises(InputError, match=cause):
        branchwise.train(data, network=Transformed(transform), **SHORT_RUN)
    with pytest.raises(InputError, match=cause):
        branchwise.solve(models / "k0.lp", Transformed(transform))


def test_the_csv_says_that_a_users_rule_was_applied(trained, models, tmp_path):
    rules = {"function": score_fraction, "module": trained.module, "policy": trained.policy}
    path = tmp_path / "runs.csv"
    branchwise.evaluate(models / "k0.lp", rules, against="vhb", protocol="paper", csv=path, **QUIET)
    rows = {row["contender"]: row for row in csv.DictReader(path.read_text().splitlines())}
    assert {name for name, row in rows.items() if row["policy_applied"] == "True"} == set(rules)
    assert rows["module"]["nodes"] == rows["policy"]["nodes"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "cql", "reward": lambda episode: [1.0]}, r"returned shape \(1,\), expected"),
        ({"method": "cql", "reward": lambda e: np.full(len(e), np.nan)}, "returned NaN"),
        ({"reward": lambda episode: episode.lp_bound}, "Imitation reads no reward"),
        ({"method": Normalized}, "is not a learner"),
        ({"network": "missing.py:Network"}, r"missing\.py: no such file"),
        ({"network": f"{EXAMPLE}:Missing"}, "defines no 'Missing'"),
        ({"network": f"{EXAMPLE}:Network"}, "collected without the network's extra features"),
    ],
)
def test_invalid_hooks(data, options, cause):
    with pytest.raises(InputError, match=cause):
        branchwise.train(data, **SHORT_RUN | options)


@pytest.mark.parametrize("rows", [lambda count: np.zeros(3), lambda count: np.full(count, np.inf)])
def test_invalid_features_are_refused(models, rows):
    def score(state):
        return state.variables[:, -1]

    score.extra_features = lambda model, state: rows(len(state.variables))
    with pytest.raises(InputError, match=r"one row for each variable|NaN or inf"):
        branchwise.solve(models / "k0.lp", score)


def test_a_file_cannot_shadow_a_loaded_module(tmp_path):
    (tmp_path / "json.py").write_text("loads = 1")
    with pytest.raises(InputError, match="already named 'json'"):
        resolve_reference(f"{tmp_path}/json.py:loads")


def test_the_worked_example_through_the_library_and_the_command(
    models, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("branchwise.workers.local.count_usable_cores", lambda: 1)
    resolve_reference(f"{EXAMPLE}:main")(models / "k0.lp", 60)
    assert "policy:     applied (settings, branching)" in capsys.readouterr().out

    # The built-in network reads the same data without the extra features.
    data, network = branchwise.open_data("own-data"), resolve_reference(f"{EXAMPLE}:Network")
    plain, extended = (Trainer(data, n).batch(np.arange(50)).graph for n in ("graph", network))
    assert np.array_equal(extended.variables[:, :19], plain.variables)
    assert extended.variables[:, 19:].std(0).all()

    def run_command(*arguments):
        result = CliRunner().invoke(
            app, [*map(os.fspath, arguments), "--json"], catch_exceptions=False
        )
        return json.loads(result.stdout)

    hooks = {"method": "WeightedImitation", "network": "Network", "reward": "reward_small_subtrees"}
    options = [f"--{name}={EXAMPLE}:{value}" for name, value in hooks.items()]
    options += ["--epochs=5", f"--option=batches={len(data) // 32 + 1}"]
    run_command("train", "own-data", "-o", "cli.policy", *options)
    library, command = (f"{name}.policy@{EXAMPLE}:Network" for name in ("own", "cli"))
    accuracy = run_command("evaluate", "own-data", "--policy", library, command)["accuracy"]
    assert accuracy[library] == accuracy[command]
    assert (
        branchwise.load(library).compute_cache_key() == branchwise.load(command).compute_cache_key()
    )
