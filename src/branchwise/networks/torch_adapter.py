"""Calling a user-defined torch module on a bipartite state."""

import copy
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from branchwise.errors import InputError, require
from branchwise.features.extra import get_feature_function
from branchwise.features.observation import BipartiteState
from branchwise.networks.gcnn import NodeEmbeddings
from branchwise.user_code import get_code_name


class Observation(NamedTuple):
    """A state in the layout of Ecole's NodeBipartite, in the order that modules are called with."""

    row_features: Tensor
    edge_index: Tensor
    edge_features: Tensor
    variable_features: Tensor


def create_observation(state: BipartiteState, device: torch.device | str = "cpu") -> Observation:
    arrays = state.constraints, state.edge_index(), state.edge_values[:, None], state.variables
    return Observation(*(torch.from_numpy(array).to(device) for array in arrays))


def create_module(source: Any) -> nn.Module:
    """Return a copy of a module, or a new instance of a module class."""
    if not isinstance(source, type):
        return copy.deepcopy(source)
    try:
        return source()
    except TypeError as error:
        raise InputError(
            f"{source.__name__}: can't be created without arguments ({error}); pass an instance"
        ) from error


def call_module(module: nn.Module, inputs: Observation) -> tuple[Tensor, NodeEmbeddings]:
    """Return the scores, and the embeddings that CAMBranch pools, after checking their shapes."""
    output, name = module(*inputs), get_code_name(module)
    row_count, column_count = len(inputs.row_features), len(inputs.variable_features)
    tensors = output if isinstance(output, tuple) else (output,)
    require(
        len(tensors) in (1, 3) and all(isinstance(tensor, Tensor) for tensor in tensors),
        f"{name} returned {', '.join(type(item).__name__ for item in tensors)}, expected a "
        "tensor of scores or (scores, constraint_vectors, variable_vectors)",
    )
    scores, *vectors = tensors
    require(
        scores.shape in ((column_count,), (column_count, 1)),
        f"{name} returned scores of shape {tuple(scores.shape)}, expected ({column_count},) or "
        f"({column_count}, 1): one score for each variable",
    )
    embeddings = NodeEmbeddings(*vectors or (inputs.row_features, scores.reshape(-1, 1)))
    shapes = [tuple(tensor.shape) for tensor in embeddings]
    require(
        [shape[:-1] for shape in shapes] == [(row_count,), (column_count,)],
        f"{name} returned vectors of shapes {shapes}, expected ({row_count}, width) for the "
        f"constraints and ({column_count}, width) for the variables",
    )
    return scores.flatten(), embeddings


class ModuleScorer:
    """A `Scorer` that holds a CPU copy of a module, or a new instance of a module class."""

    def __init__(self, source: Any) -> None:
        with torch.random.fork_rng([]):
            self.module = create_module(source).cpu().eval()
        self.extra_features = get_feature_function(self.module)
        self.__name__ = get_code_name(self.module)

    def __call__(self, state: BipartiteState) -> np.ndarray:
        with torch.no_grad():
            scores, _ = call_module(self.module, create_observation(state))
        return scores.float().numpy()[state.candidates]

    def copy_state_arrays(self) -> dict[str, np.ndarray]:
        weights = {}
        for name, value in self.module.state_dict().items():
            require(
                isinstance(value, Tensor) and ":" not in name,
                f"{self.__name__}: state_dict()[{name!r}] must be a tensor with no ':' in its name",
            )
            # NumPy has no bfloat16, and the file format has no arrays without a dimension.
            tensor = value.float() if value.dtype == torch.bfloat16 else value
            weights[name] = np.atleast_1d(tensor.numpy().copy())
        return weights

    def load_state_arrays(self, weights: dict[str, np.ndarray], source: str) -> None:
        stored, expected = (
            {name: array.shape for name, array in arrays.items()}
            for arrays in (weights, self.copy_state_arrays())
        )
        for name in sorted(stored | expected):
            require(
                stored.get(name) == expected.get(name),
                f"{source}: its weights do not fit {self.__name__}: {name!r} has shape "
                f"{stored.get(name)} in the file and {expected.get(name)} in the module",
            )
        self.module.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
