import shutil

import pytest
from support import FIXTURES

import branchwise
from branchwise import InputError
from branchwise.data.dataset import Dataset, list_episode_paths
from branchwise.data.transitions import build_transitions


def test_data_of_one_instance_is_split_without_overlap(data):
    episode = max(data.episodes, key=len)
    for episodes in [episode], [episode, episode]:
        training, validation = Dataset(episodes, data.description).split(0)
        assert min(len(training), len(validation)) > 0
        assert sorted([*training, *validation]) == list(range(len(episode) * len(episodes)))


def test_training_and_validation_instances_are_disjoint(data):
    first, second = (
        {e.description["content"] for e in data.get_episodes(part)} for part in data.split(0)
    )
    assert first and second and not first & second


def test_format_1_data_loads_and_corruption_is_detected(tmp_path):
    data = branchwise.open_data(FIXTURES / "format-1" / "data")
    assert len(data) >= 40
    for index in range(len(data)):
        local, graph = data.get_decision(index, "local"), data.get_decision(index, "graph")
        assert len(local.local.features) == len(graph.graph.candidates) == len(local.gains)
    assert build_transitions(data, "tree").reward.max() > 0
    path = list_episode_paths(shutil.copytree(FIXTURES / "format-1" / "data", tmp_path / "data"))[0]
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    with pytest.raises(InputError, match=f"{path.name}: is damaged"):
        branchwise.open_data(tmp_path / "data")
