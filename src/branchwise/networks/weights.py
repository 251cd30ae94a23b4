"""The shapes of the networks, and a trained one as plain arrays."""

from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np

from branchwise.engine.schema import FEATURE_COUNT, Control
from branchwise.features.observation import CONSTRAINT_FEATURE_COUNT, VARIABLE_FEATURE_COUNT
from branchwise.features.schema import CANDIDATE_FEATURE_COUNT, TABLEAU_FEATURE_COUNT

NetworkType = Literal["local", "graph", "engine"]
Shapes = dict[str, tuple[int, ...]]

LOCAL_STAGES = ("screen", "pick")
_LOCAL_INPUT_COUNTS = CANDIDATE_FEATURE_COUNT, CANDIDATE_FEATURE_COUNT + TABLEAU_FEATURE_COUNT
_LOCAL_WIDTH = 32
ENGINE_STAGE, ENGINE_WIDTH = "engine", 32
GRAPH_WIDTH = 64
ROW_MEAN = "to_constraints/mean"
"""A graph network with this extra array averages each constraint's messages. Others sum them."""
DEFAULT_TOP_K = 4
_MAX_TOP_K = 1000


@dataclass(frozen=True, eq=False)
class Network:
    """A branching rule's weights. Matrices are stored as (in, out)."""

    network_type: NetworkType
    weights: dict[str, np.ndarray] = field(repr=False)
    top_k: int = DEFAULT_TOP_K
    """How many of the local network's best candidates get tableau features; 1 for none."""

    @property
    def is_for_search(self) -> bool:
        """Whether it runs in the engine, on the engine's features, and not at SCIP's nodes."""
        return self.network_type == "engine"

    def find_validation_error(self) -> str | None:
        """Return the validation error of this network, or None if it is valid."""
        if self.network_type not in get_args(NetworkType):
            return f"the network {self.network_type!r} is unknown"
        shapes = {name: array.shape for name, array in self.weights.items()}
        if self.network_type == "graph":
            shapes.pop(ROW_MEAN, None)
        if shapes != get_weight_shapes(self.network_type):
            return f"its weights do not fit the {self.network_type} network"
        if any(w.dtype != np.float32 or not np.isfinite(w).all() for w in self.weights.values()):
            return "its weights are not all finite 32-bit numbers"
        if type(self.top_k) is not int or not 1 <= self.top_k <= _MAX_TOP_K:
            return f"its shortlist is {self.top_k!r}, not an integer from 1 to {_MAX_TOP_K}"
        return None


def get_weight_shapes(network_type: NetworkType) -> Shapes:
    """Return each array's shape. Those named `shift` and `scale` are untrained pre-norms."""
    if network_type == "engine":
        shapes = _get_embedding_shapes(ENGINE_STAGE, FEATURE_COUNT, ENGINE_WIDTH)
        shapes[f"{ENGINE_STAGE}/score/weight"] = (ENGINE_WIDTH, 1)
        return shapes | {f"{ENGINE_STAGE}/controls": (len(Control),)}
    return _get_local_shapes() if network_type == "local" else _get_graph_shapes()


def _get_local_shapes() -> Shapes:
    shapes: Shapes = {}
    for stage, input_count in zip(LOCAL_STAGES, _LOCAL_INPUT_COUNTS, strict=True):
        shapes |= _get_embedding_shapes(stage, input_count, _LOCAL_WIDTH)
        shapes[f"{stage}/score/weight"] = (_LOCAL_WIDTH, 1)
    return shapes


def _get_graph_shapes() -> Shapes:
    width = GRAPH_WIDTH
    shapes = _get_embedding_shapes("variables", VARIABLE_FEATURE_COUNT, width)
    shapes |= _get_embedding_shapes("constraints", CONSTRAINT_FEATURE_COUNT, width)
    shapes |= {"edges/shift": (1,), "edges/scale": (1,)}
    for layer in "to_constraints", "to_variables":
        shapes |= _get_dense_shapes(f"{layer}/target", width, width) | _get_dense_shapes(
            f"{layer}/message", width, width
        )
        shapes |= {f"{layer}/source/weight": (width, width), f"{layer}/edge/weight": (1, width)}
        shapes |= {f"{layer}/edges/scale": (1,), f"{layer}/sums/scale": (1,)}
        shapes |= _get_dense_shapes(f"{layer}/join", 2 * width, width) | _get_dense_shapes(
            f"{layer}/out", width, width
        )
    return shapes | _get_dense_shapes("head", width, width) | {"score/weight": (width, 1)}


def _get_embedding_shapes(name: str, input_count: int, width: int) -> Shapes:
    prenorm: Shapes = {f"{name}/shift": (input_count,), f"{name}/scale": (input_count,)}
    return (
        prenorm
        | _get_dense_shapes(f"{name}/first", input_count, width)
        | _get_dense_shapes(f"{name}/second", width, width)
    )


def _get_dense_shapes(name: str, input_count: int, output_count: int) -> Shapes:
    return {f"{name}/weight": (input_count, output_count), f"{name}/bias": (output_count,)}
