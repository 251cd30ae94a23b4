"""The forward pass of the engine's network."""

from typing import NamedTuple

import numpy as np

from branchwise.engine.schema import DEFAULT_CONTROLS, MAX_CANDIDATES
from branchwise.engine.simd import add_product, allocate_zeros
from branchwise.engine.structs import FloatMatrix, Floats
from branchwise.jit import jit_function


class EngineNetwork(NamedTuple):
    """Each layer is stored as (in, out), with its bias as the last row. All may be empty."""

    first: FloatMatrix
    second: FloatMatrix
    output: FloatMatrix
    """The score is its first column. Each width is a multiple of 8."""
    controls: Floats


_NO_LAYER = np.empty((0, 0), np.float32)
NO_NETWORK = EngineNetwork(_NO_LAYER, _NO_LAYER, _NO_LAYER, np.array(DEFAULT_CONTROLS, np.float32))


@jit_function
def compute_scores(network: EngineNetwork, features: FloatMatrix) -> Floats:
    hidden = _apply_layer(network.first, features, np.float32(0))
    hidden = _apply_layer(network.second, hidden, np.float32(0))
    return _apply_layer(network.output, hidden, np.float32(-np.inf))[0]


@jit_function
def _apply_layer(weights: FloatMatrix, inputs: FloatMatrix, minimum: float) -> FloatMatrix:
    outputs = allocate_zeros(weights.shape[1], np.intp(MAX_CANDIDATES))
    add_product(outputs, weights, inputs, len(weights) - 1)
    for i in range(len(outputs)):
        bias = weights[-1, i]
        for k in range(MAX_CANDIDATES):
            outputs[i, k] = max(outputs[i, k] + bias, minimum)
    return outputs
