"""The local network: a first MLP scores all candidates, and a second scores the top k."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numba
import numpy as np

from branchwise.features.indexing import select_top_k
from branchwise.jit import jit_function, jitable
from branchwise.networks.weights import LOCAL_STAGES, Network

_DENSE_NAMES = "first/weight", "first/bias", "second/weight", "second/bias", "score/weight"
_VECTOR, _MATRIX = numba.float32[::1], numba.float32[:, ::1]
_STAGE_TYPE = numba.types.Tuple([_VECTOR, _VECTOR, _MATRIX, _VECTOR, _MATRIX, _VECTOR, _MATRIX])


class LocalNetwork(NamedTuple):
    """A local `Network` in the form that kernels take."""

    first_stage: tuple
    second_stage: tuple
    top_k: int


LOCAL_NETWORK_TYPE = numba.types.NamedTuple([_STAGE_TYPE, _STAGE_TYPE, numba.intp], LocalNetwork)


def get_local_network(network: Network) -> LocalNetwork:
    first, second = (get_stage_layers(network.weights, stage) for stage in LOCAL_STAGES)
    return LocalNetwork(first, second, network.top_k)


def get_stage_layers(weights: Mapping[str, Any], stage: str) -> tuple:
    return tuple(weights[f"{stage}/{name}"] for name in ("shift", "scale", *_DENSE_NAMES))


@jitable
def compute_stage_hidden(features: Any, layers: tuple) -> Any:
    """Return the last hidden layer. It runs unchanged in numba, NumPy and torch."""
    shift, scale, first, first_bias, second, second_bias, _ = layers
    hidden = ((features - shift) * scale) @ first + first_bias
    hidden = (hidden * (hidden > 0)) @ second + second_bias
    return hidden * (hidden > 0)


@jitable
def compute_stage_scores(features: Any, layers: tuple) -> Any:
    """Return one score for each row of `features`."""
    return (compute_stage_hidden(features, layers) @ layers[-1])[:, 0]


@jit_function
def rank_rows(features: np.ndarray, layers: tuple, k: int) -> np.ndarray:
    """Return the indices of the `k` rows of `features` with the highest scores, best first."""
    return select_top_k(compute_stage_scores(features, layers), k)


@jit_function
def concatenate_features(features: np.ndarray, rows: np.ndarray, extra: np.ndarray) -> np.ndarray:
    """Return `np.hstack([features[rows], extra])`."""
    width = features.shape[1]
    result = np.empty((len(rows), width + extra.shape[1]), np.float32)
    for k in range(len(rows)):
        for j in range(result.shape[1]):
            result[k, j] = features[rows[k], j] if j < width else extra[k, j - width]
    return result
