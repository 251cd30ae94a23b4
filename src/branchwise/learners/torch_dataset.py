"""Stored decisions for a torch `DataLoader`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data._utils.collate import default_collate_fn_map

from branchwise.data.dataset import Dataset, open_data
from branchwise.data.decision import EXTENDED
from branchwise.data.transitions import NO_SUCCESSOR, RewardFunction, build_transitions
from branchwise.errors import require
from branchwise.networks.torch_adapter import create_observation
from branchwise.storage.filesystem import PathLike

# The key prefixes of a decision's successors, by their count.
_SUCCESSOR_PREFIXES = {1: ("next_",), 2: ("first_child_", "second_child_")}
_STATE_PREFIXES = "", *_SUCCESSOR_PREFIXES[1], *_SUCCESSOR_PREFIXES[2]


class Sample(dict[str, Tensor]):
    """One decision. Its type makes torch's default collation call `collate_samples`."""


class TorchDataset(torch.utils.data.Dataset):
    """Stored decisions as dictionaries of tensors, named as in Ecole.

    If the data has every decision, they also have the reward and successors of `transitions`,
    which is a form that `RCAC` takes. `reward` replaces that form's reward.
    """

    def __init__(
        self,
        data: Dataset | PathLike,
        transitions: str | None = None,
        reward: RewardFunction | None = None,
    ) -> None:
        self.data = open_data(data)
        description = self.data.description
        require("graph" in description["features"], f"{data}: has no graph features")
        self._features = EXTENDED if "extra_features" in description else "graph"
        self._transitions = None
        if transitions or reward or description["consecutive"]:
            self._transitions = build_transitions(self.data, transitions or "sequence", reward)

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> Sample:
        index = range(len(self))[index]
        decision = self.data.get_decision(index, self._features)
        sample = Sample(self._read_state(index))
        sample["action"] = torch.tensor(decision.action)
        sample["scores"] = torch.tensor(decision.gains.astype(float).prod(axis=1))
        if transitions := self._transitions:
            successors, is_observed = transitions.successors[index], transitions.is_observed[index]
            sample["reward"] = torch.tensor(transitions.reward[index], dtype=torch.float32)
            sample["terminal"] = torch.tensor((successors == NO_SUCCESSOR) & is_observed).squeeze()
            sample["truncated"] = torch.tensor(not is_observed)
            prefixes = _SUCCESSOR_PREFIXES[len(successors)]
            for prefix, successor in zip(prefixes, successors.tolist(), strict=True):
                # A missing successor repeats the state, which keeps a batch's rows aligned.
                state = self._read_state(index if successor == NO_SUCCESSOR else successor)
                sample |= {prefix + name: tensor for name, tensor in state.items()}
        return sample

    def _read_state(self, index: int) -> dict[str, Tensor]:
        state = self.data.get_decision(index, self._features).graph
        assert state
        tensors = create_observation(state)._asdict()
        # Cloned, because the arrays belong to the data set's cache.
        return {name: tensor.clone() for name, tensor in tensors.items()} | {
            "action_set": torch.tensor(state.candidates, dtype=torch.long)
        }


def collate_samples(samples: Sequence[Sample], **_: Any) -> dict[str, Tensor]:
    """Return each state's graphs as one graph, and the other tensors with a row for each sample."""
    columns = {name: [sample[name] for sample in samples] for name in samples[0]}
    batch = {"scores": pad_sequence(columns["scores"], batch_first=True)}
    for prefix in _STATE_PREFIXES:
        if f"{prefix}action_set" in columns:
            graph = _collate_states(columns, prefix)
            batch |= {prefix + name: tensor for name, tensor in graph.items()}
    return batch | {name: torch.stack(rows) for name, rows in columns.items() if name not in batch}


def _collate_states(columns: dict[str, list[Tensor]], prefix: str) -> dict[str, Tensor]:
    rows, variables = columns[f"{prefix}row_features"], columns[f"{prefix}variable_features"]
    sizes = torch.tensor([list(map(len, rows)), list(map(len, variables))])
    offsets = sizes.cumsum(1) - sizes
    edge_indices = enumerate(columns[f"{prefix}edge_index"])
    action_sets = pad_sequence(columns[f"{prefix}action_set"], batch_first=True, padding_value=-1)
    return {
        "row_features": torch.cat(rows),
        "edge_index": torch.cat([edges + offsets[:, i, None] for i, edges in edge_indices], 1),
        "edge_features": torch.cat(columns[f"{prefix}edge_features"]),
        "variable_features": torch.cat(variables),
        "row_batch": torch.repeat_interleave(sizes[0]),
        "variable_batch": torch.repeat_interleave(sizes[1]),
        "action_set": action_sets.clamp(min=0) + offsets[1, :, None],
        "action_mask": action_sets >= 0,
    }


default_collate_fn_map[Sample] = collate_samples
