import json

import numpy as np
import pytest
from support import INPUTS, NO_CUTS, QUIET, build_knapsack

import branchwise
from branchwise import InputError
from branchwise.data.dataset import list_episode_paths
from branchwise.data.transitions import build_transitions
from branchwise.storage.filesystem import compute_digest


def describe_episodes(data):
    return [
        (
            e.description["seed"],
            e.lp_bound.tolist(),
            e.get_decision(len(e) - 1, "local").local.features.tolist(),
        )
        for e in data.episodes
    ]


def test_data_is_independent_of_worker_count_and_interruptions(models, tmp_path):
    options = {"samples": 300, "settings": NO_CUTS, "progress": False}
    expected = describe_episodes(branchwise.collect(models, tmp_path / "a", jobs=1, **options))
    assert (
        describe_episodes(branchwise.collect(models, tmp_path / "b", jobs=2, **options)) == expected
    )
    first, second, *_ = list_episode_paths(tmp_path / "b")
    modification_time = first.stat().st_mtime_ns
    second.unlink()
    assert (
        describe_episodes(branchwise.collect(models, tmp_path / "b", jobs=2, **options)) == expected
    )
    assert first.stat().st_mtime_ns == modification_time
    with pytest.raises(InputError, match="behaviour='fsb' differs from the stored behaviour='vhb'"):
        branchwise.collect(models, tmp_path / "b", behaviour="fsb", **options)


def test_behavior_policies_label_the_expected_fraction(models, data, tmp_path):
    def compute_labeled_fraction(dataset):
        return np.mean([dataset.get_decision(i, "local").gains.any() for i in range(len(dataset))])

    for index in range(len(data)):
        decision = data.get_decision(index, "local")
        scores = decision.gains.astype(float).prod(axis=1)
        assert np.isfinite(scores).all()
        assert scores[decision.action] == pytest.approx(scores.max())
        assert decision.action in decision.local.shortlist
    options = QUIET | {"settings": NO_CUTS}
    assert (
        0.02
        < compute_labeled_fraction(
            branchwise.collect(models, tmp_path / "v", samples=1000, **options)
        )
        < 0.08
    )
    expert = branchwise.collect(models, tmp_path / "e", behaviour="expert", samples=20, **options)
    assert compute_labeled_fraction(expert) == 1
    with pytest.raises(InputError, match="no rewards"):
        build_transitions(expert, "sequence")
    on_policy = branchwise.collect(
        models, tmp_path / "p", behaviour="auction", samples=20, **options
    )
    assert compute_labeled_fraction(on_policy) == 1


def test_custom_scorer_selects_the_recorded_actions(models, tmp_path):
    def score_by_index(state):
        return np.arange(len(state.candidates))

    dataset = branchwise.collect(models, tmp_path, behaviour=score_by_index, samples=30, **QUIET)
    decisions = [dataset.get_decision(index, "graph") for index in range(len(dataset))]
    assert all(decision.action == len(decision.graph.candidates) - 1 for decision in decisions)


def test_instances_without_branching_are_reported(tmp_path):
    with pytest.raises(InputError, match="no branching to learn"):
        branchwise.collect(INPUTS / "clean.lp", tmp_path, **QUIET)


def test_directory_with_user_files_is_rejected(models, tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    with pytest.raises(InputError, match="did not write"):
        branchwise.collect(models, tmp_path, overwrite=True, **QUIET)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_data_with_the_source_key_of_version_0_1_can_be_extended(tmp_path):
    path, output = tmp_path / "k.lp", tmp_path / "data"
    build_knapsack().writeProblem(str(path), verbose=False)
    options = {"settings": NO_CUTS, **QUIET}
    data = branchwise.collect(path, output, samples=1, **options)
    source = compute_digest([compute_digest([data.episodes[0].description["content"], None])])
    (output / "branchwise.json").write_text(json.dumps(data.description | {"source": source}))
    assert len(branchwise.collect(path, output, samples=5, **options)) >= 5
    build_knapsack(1).writeProblem(str(path), verbose=False)
    with pytest.raises(InputError, match=f"stored source='{source}'"):
        branchwise.collect(path, output, samples=5, **options)
