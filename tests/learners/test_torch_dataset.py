import numpy as np
import pytest
import torch
from custom_module import Messages
from torch.utils.data import DataLoader

from branchwise import InputError
from branchwise.data.dataset import Dataset
from branchwise.learners.custom import TorchDataset
from branchwise.networks.torch_adapter import Observation


def score_candidates(module, sample, prefix=""):
    scores = module(*(sample[prefix + name] for name in Observation._fields))
    return scores[:, 0][sample[f"{prefix}action_set"]]


def test_unbatched_samples_have_ecoles_layout(data):
    samples = list(DataLoader(TorchDataset(data), batch_size=None))
    assert len(samples) == len(data)
    sample = samples[-1]
    assert sample["row_features"].shape[1] == 5
    assert sample["edge_index"].shape == (2, len(sample["edge_features"]))
    assert (sample["variable_features"][sample["action_set"], 9] > 0).all()
    assert sample["scores"].argmax() == sample["action"]


def test_a_batch_scores_like_its_samples_and_their_successors(data):
    dataset, module, last = TorchDataset(data), Messages(False), int(data.starts[1]) - 1
    indices = [0, last + 1, 3, last]
    (batch,) = DataLoader(dataset, batch_size=4, sampler=indices)
    for prefix, sources in ("", indices), ("next_", [1, last + 2, 4, last]):
        expected = torch.cat([score_candidates(module, dataset[index]) for index in sources])
        actual = score_candidates(module, batch, prefix)[batch[f"{prefix}action_mask"]]
        torch.testing.assert_close(actual, expected)
    assert batch["scores"].argmax(1).tolist() == batch["action"].tolist()
    assert batch["variable_batch"][batch["action_set"][:, 0]].tolist() == [0, 1, 2, 3]
    episode = data.episodes[0]
    assert batch["reward"][0] == pytest.approx(episode.dual_bound[1] - episode.dual_bound[0])
    assert batch["terminal"].tolist() == [False, False, False, True]


def test_a_truncated_episode_does_not_end_in_a_terminal_state(data, monkeypatch):
    monkeypatch.setitem(data.episodes[0].description, "finished", False)
    sample = TorchDataset(data)[int(data.starts[1]) - 1]
    assert sample["truncated"]
    assert not sample["terminal"]


def test_tree_transitions_with_a_custom_reward(data):
    dataset = TorchDataset(data, "tree", reward=lambda episode: -np.arange(len(episode)))
    batch = next(iter(DataLoader(dataset, batch_size=len(data.episodes[0]))))
    child_counts = np.bincount(data.episodes[0].parent[1:], minlength=len(batch["reward"]))
    assert (~batch["terminal"]).sum(1).tolist() == child_counts.tolist()
    assert batch["reward"][:3].tolist() == [0, -1, -2]
    assert torch.equal(dataset[0]["first_child_row_features"], dataset[1]["row_features"])


def test_data_that_skips_decisions_has_no_transitions(data):
    skipping = Dataset(data.episodes, data.description | {"consecutive": False})
    assert "reward" not in TorchDataset(skipping)[0]
    with pytest.raises(InputError, match="has no rewards"):
        TorchDataset(skipping, "sequence")
