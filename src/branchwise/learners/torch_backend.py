"""The graph network's operations in torch, with the work per edge fused into one kernel."""

import importlib.util
import os
import shutil
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from branchwise.jit import kernel
from branchwise.networks.numpy_backend import ZERO, Operations, sum_messages
from branchwise.networks.subgraph import INDICES, MATRIX, VECTOR, Edges
from branchwise.networks.weights import GRAPH_WIDTH

_MAX_PRENORM_EDGES = 200_000


@cache
def has_fused_kernels(device: torch.device) -> bool:
    """On a GPU they need Triton, which builds its launchers with a C compiler."""
    has_compiler = any(map(shutil.which, (os.environ.get("CC", "gcc"), "clang")))
    return device.type == "cpu" or (has_compiler and bool(importlib.util.find_spec("triton")))


class TorchOperations(Operations):
    def from_numpy(self, values: Any) -> Tensor:
        return torch.as_tensor(values, device=self.weights["score/weight"].device)

    def get_degrees(self, edges: Edges) -> Tensor:
        return self.from_numpy(edges.starts).diff().float()[:, None]

    def recycle(self, *results: Any) -> None:
        """Do nothing: the backward pass needs the results."""

    def apply_linear(self, x: Any, weight: Any, accumulator: Any = None) -> Tensor:
        return x @ weight if accumulator is None else accumulator.addmm_(x, weight)

    def take(self, x: Tensor, rows: np.ndarray) -> Tensor:
        return x.index_select(0, self.from_numpy(rows).long())

    def apply_bias_relu(self, x: Tensor, bias: Tensor) -> Tensor:
        return x.add_(bias).relu_()

    def aggregate_messages(
        self, half: str, targets: Any, sources: Any, edges: Edges, values: Any
    ) -> Any:
        if has_fused_kernels(targets.device):
            indices = self.from_numpy(edges.starts), self.from_numpy(edges.sources)
            return _FusedMessages.apply(
                targets, sources, *self.get_edge_parameters(half), *indices, values
            )
        receivers, inputs = self.compute_preactivations(half, targets, sources, edges, values)
        return torch.zeros_like(targets).index_add_(0, receivers, inputs.relu_())

    def compute_preactivations(
        self, half: str, targets: Any, sources: Any, edges: Edges, values: Any, step: int = 1
    ) -> tuple[Tensor, Tensor]:
        """Return the target index i and pre-activation z(i,j) of every `step`-th edge."""
        bias, slope = self.get_edge_parameters(half)
        receivers = torch.repeat_interleave(self.from_numpy(edges.starts).diff())[::step]
        gathered = (targets + bias).index_select(0, receivers)
        gathered += sources.index_select(0, self.from_numpy(edges.sources)[::step])
        return receivers, torch.addcmul(gathered, values[::step, None], slope)


class FittingOperations(TorchOperations):
    """Sets each pre-norm from its input, in forward order, just before applying it."""

    def __init__(self, weights: Mapping[str, Any]) -> None:
        super().__init__(weights)
        self._fitted: set[str] = set()

    def standardize(self, name: str, x: Tensor) -> Tensor:
        if name not in self._fitted:
            self._fitted.add(name)
            fit_prenorm(self.weights, name, x)
        return super().standardize(name, x)

    def get_scale(self, name: str, inputs: Callable[[], Any]) -> Tensor:
        return self.weights[f"{name}/scale"].copy_(_compute_inverse_std(inputs().flatten()))

    def aggregate_messages(
        self, half: str, targets: Any, sources: Any, edges: Edges, values: Any
    ) -> Any:
        step = 1 + len(values) // _MAX_PRENORM_EDGES
        _, inputs = self.compute_preactivations(half, targets, sources, edges, values, step)
        self.get_scale(f"{half}/edges", lambda: inputs)
        return super().aggregate_messages(half, targets, sources, edges, values)


def fit_prenorm(weights: Mapping[str, Any], name: str, x: Tensor) -> None:
    weights[f"{name}/shift"].copy_(x.double().mean(0).nan_to_num())
    weights[f"{name}/scale"].copy_(_compute_inverse_std(x))


def _compute_inverse_std(x: Tensor) -> Tensor:
    # A smaller standard deviation is rounding error in a constant feature.
    std = x.std(0, correction=0)
    return torch.where(std > 1e-6 * x.abs().mean(0) + 1e-12, 1 / std, 1.0)


class _FusedMessages(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *inputs: Any) -> Tensor:
        context.inputs = [tensor.detach().contiguous() for tensor in inputs]
        if inputs[0].is_cuda:
            from branchwise.learners import triton_messages

            context.compute_gradients = triton_messages.compute_message_gradients
            return triton_messages.sum_messages(*context.inputs)
        context.compute_gradients = _compute_gradients_on_cpu
        sums = torch.empty_like(context.inputs[0])
        sum_messages(sums.numpy(), *(tensor.numpy() for tensor in context.inputs))
        return sums

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> tuple:
        inputs = upstream[0].contiguous(), *context.inputs
        target_grad, source_grad, slope_grad = context.compute_gradients(*inputs)
        return target_grad, source_grad, target_grad.sum(0), slope_grad, None, None, None


def _compute_gradients_on_cpu(*inputs: Tensor) -> list[Tensor]:
    gradients = _compute_message_gradients(*(tensor.numpy() for tensor in inputs))
    return list(map(torch.from_numpy, gradients))


@kernel(MATRIX, MATRIX, MATRIX, VECTOR, VECTOR, INDICES, INDICES, VECTOR)
def _compute_message_gradients(
    upstream: np.ndarray,
    targets: np.ndarray,
    sources: np.ndarray,
    bias: np.ndarray,
    slope: np.ndarray,
    starts: np.ndarray,
    senders: np.ndarray,
    values: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the gradients of `sum_messages`, recomputing each edge's ReLU."""
    target_grad, source_grad = np.zeros_like(targets), np.zeros_like(sources)
    slope_grad, edge_grad = np.zeros_like(slope), np.empty_like(slope)
    for i in range(len(targets)):
        for edge in range(np.uint32(starts[i]), np.uint32(starts[i + 1])):
            j, value = np.uint32(senders[edge]), values[edge]
            for k in range(GRAPH_WIDTH):
                z = targets[i, k] + bias[k] + slope[k] * value + sources[j, k]
                gradient = upstream[i, k]
                edge_grad[k] = gradient if z > 0 else ZERO
            for k in range(GRAPH_WIDTH):
                target_grad[i, k] += edge_grad[k]
                source_grad[j, k] += edge_grad[k]
                slope_grad[k] += edge_grad[k] * value
    return target_grad, source_grad, slope_grad
