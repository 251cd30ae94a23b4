"""The operations of the graph network's forward pass, without torch."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.linalg.blas import sgemm

from branchwise.jit import kernel
from branchwise.networks.subgraph import INDICES, MATRIX, VECTOR, Edges
from branchwise.networks.weights import GRAPH_WIDTH

ZERO = np.float32(0)


class Operations:
    """Results are stored in buffers that `reset` releases for reuse, which avoids page faults.

    Training overrides the operations with torch's.
    """

    def __init__(self, weights: Mapping[str, Any]) -> None:
        self.weights = weights
        self._buffers: list[np.ndarray] = []
        self._free_buffers: list[np.ndarray] = []
        self._cache: dict[str, Any] = {}

    def reset(self) -> None:
        self._free_buffers = self._buffers[::-1]

    def recycle(self, *results: Any) -> None:
        """Reuse the buffers of `results` next, in order, while they are in the CPU cache."""
        self._free_buffers += [result.base for result in reversed(results)]

    def get_cached(self, name: str, compute: Callable[[], Any]) -> Any:
        if name not in self._cache:
            self._cache[name] = compute()
        return self._cache[name]

    def from_numpy(self, values: np.ndarray) -> Any:
        return values

    def get_degrees(self, edges: Edges) -> Any:
        """Return each target's edge count, as a column."""
        return np.diff(edges.starts).astype(np.float32)[:, None]

    def apply_linear(self, x: Any, weight: Any, accumulator: Any = None) -> Any:
        """Return x·weight, added in place to `accumulator` unless that is None."""
        product = self._acquire_buffer(len(x)) if accumulator is None else accumulator
        if len(x):
            sgemm(1, weight.T, x.T, accumulator is not None, product.T, overwrite_c=True)
        return product

    def take(self, x: Any, rows: np.ndarray) -> Any:
        # The default mode copies twice.
        return x.take(rows, 0, self._acquire_buffer(len(rows)), "clip")

    def apply_bias_relu(self, x: Any, bias: Any) -> Any:
        """ReLU(x + bias), in place."""
        _apply_bias_relu(x, bias)
        return x

    def standardize(self, name: str, x: Any) -> Any:
        return (x - self.weights[f"{name}/shift"]) * self.weights[f"{name}/scale"]

    def get_scale(self, name: str, inputs: Callable[[], Any]) -> Any:
        """Return a scalar pre-norm. `inputs` is called only to fit it."""
        return self.weights[f"{name}/scale"]

    def aggregate_messages(
        self, half: str, targets: Any, sources: Any, edges: Edges, values: Any
    ) -> Any:
        """For each target i, Σ_j ReLU(targets(i) + b + w·e(i,j) + sources(j)), in place."""
        sum_messages(
            targets,
            targets,
            sources,
            *self.get_edge_parameters(half),
            edges.starts,
            edges.sources,
            values,
        )
        return targets

    def get_edge_parameters(self, half: str) -> tuple[Any, Any]:
        """Return the edge affine parameters b and w."""
        return self.weights[f"{half}/target/bias"], self.weights[f"{half}/edge/weight"][0]

    def _acquire_buffer(self, row_count: int) -> np.ndarray:
        if not self._free_buffers or len(self._free_buffers[-1]) < row_count:
            # Equal sizes make buffers interchangeable. Smaller ones are freed with their results.
            size = max(1 << row_count.bit_length(), *map(len, self._buffers), 1)
            self._buffers = [buffer for buffer in self._buffers if len(buffer) == size]
            self._buffers.append(np.empty((size, GRAPH_WIDTH), np.float32))
            return self._buffers[-1][:row_count]
        return self._free_buffers.pop()[:row_count]


@kernel(MATRIX, VECTOR)
def _apply_bias_relu(x: np.ndarray, bias: np.ndarray) -> None:
    for i in range(len(x)):
        for k in range(GRAPH_WIDTH):
            z = x[i, k] + bias[k]
            x[i, k] = z if z > 0 else ZERO


@kernel(MATRIX, MATRIX, MATRIX, VECTOR, VECTOR, INDICES, INDICES, VECTOR)
def sum_messages(
    sums: np.ndarray,
    targets: np.ndarray,
    sources: np.ndarray,
    bias: np.ndarray,
    slope: np.ndarray,
    starts: np.ndarray,
    source_indices: np.ndarray,
    values: np.ndarray,
) -> None:
    """Gather, add, ReLU and sum in one pass, with no array the size of the edges."""
    # Local arrays cannot alias the arguments, which lets the compiler keep them in registers.
    target, total = np.empty(GRAPH_WIDTH, np.float32), np.empty(GRAPH_WIDTH, np.float32)
    for i in range(len(targets)):
        for k in range(GRAPH_WIDTH):
            target[k], total[k] = targets[i, k] + bias[k], ZERO
        for edge in range(np.uint32(starts[i]), np.uint32(starts[i + 1])):
            j, value = np.uint32(source_indices[edge]), values[edge]
            for k in range(GRAPH_WIDTH):
                z = target[k] + slope[k] * value + sources[j, k]
                total[k] += z if z > 0 else ZERO
        for k in range(GRAPH_WIDTH):
            sums[i, k] = total[k]
