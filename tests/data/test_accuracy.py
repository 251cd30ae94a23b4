import csv

import numpy as np
import pytest
from support import QUIET, create_random_policy

import branchwise
from branchwise import InputError
from branchwise.data.accuracy import compute_accuracy
from branchwise.data.dataset import Dataset
from branchwise.data.decision import Decision
from branchwise.networks.custom import create_custom_network


@pytest.mark.parametrize("has_gains", [True, False])
def test_top_k_accuracy_counts_the_rank_of_the_best_candidate(data, monkeypatch, has_gains):
    # With descending scores, the best candidate's index is its rank.
    state = data.get_decision(0, "graph").graph._replace(candidates=np.arange(12))
    decisions = [
        Decision(rank, has_gains * (1 + np.eye(12)[rank, :, None] * [1, 1]), graph=state)
        for rank in (0, 1, 4, 5, 9, 10, 11, 0)
    ]
    decisions += [Decision(0, np.zeros((12, 2)), graph=state)] * has_gains
    monkeypatch.setattr(Dataset, "__len__", lambda self: len(decisions))
    monkeypatch.setattr(Dataset, "get_decision", lambda self, index, features: decisions[index])
    descending = compute_accuracy(create_custom_network(lambda state: -np.arange(12)), data)
    ascending = compute_accuracy(create_custom_network(lambda state: np.arange(12)), data)
    assert descending.get_fractions() == [2 / 8, 4 / 8, 6 / 8]
    assert ascending.get_fractions() == [1 / 8, 3 / 8, 5 / 8]
    assert descending.target == ("strong branching" if has_gains else "the recorded action")


@pytest.mark.parametrize("network", ["local", "graph"])
def test_train_and_evaluate_agree_on_the_holdout_decisions(data, network, tmp_path):
    trained = branchwise.train(data, network=network, epochs=1, batches=2, **QUIET)
    holdout = Dataset(data.get_episodes(data.split(0)[1]), data.description)
    policies = {"trained": trained.policy, "random": create_random_policy(network)}
    table = branchwise.evaluate(holdout, policies, csv=tmp_path / "a.csv")
    assert table.accuracy["trained"] == trained.accuracy
    assert table.overlapping == ["trained"]
    assert f"{trained.accuracy.top_1:.1%}" in trained.summary()
    assert f"{trained.accuracy.top_1:.1%}" in table.summary()
    row, _ = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert float(row["top_5"]) == trained.as_json()["accuracy"]["top_5"]


def test_a_policy_without_a_network_has_no_accuracy(data):
    with pytest.raises(InputError, match="empty: has no network"):
        branchwise.evaluate(data, {"empty": branchwise.Policy()})
