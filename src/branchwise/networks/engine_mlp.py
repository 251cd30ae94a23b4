"""A stored engine network, in the form that the engine takes."""

import numpy as np

from branchwise.engine.network import NO_NETWORK, EngineNetwork
from branchwise.networks.weights import ENGINE_STAGE, Network

_OUTPUT_WIDTH = 8


def get_engine_network(network: Network | None) -> EngineNetwork:
    """Any other network only ranks at SCIP's nodes, and the engine then uses its heuristic."""
    if not (network and network.is_for_search):
        return NO_NETWORK
    weights = {name.removeprefix(f"{ENGINE_STAGE}/"): w for name, w in network.weights.items()}
    first = weights["scale"][:, None] * weights["first/weight"]
    output = np.zeros((len(weights["score/weight"]) + 1, _OUTPUT_WIDTH), np.float32)
    output[:-1, :1] = weights["score/weight"]
    return EngineNetwork(
        np.vstack([first, weights["first/bias"] - weights["shift"] @ first]),
        np.vstack([weights["second/weight"], weights["second/bias"]]),
        output,
        weights["controls"].copy(),
    )
