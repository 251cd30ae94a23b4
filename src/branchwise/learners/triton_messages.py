"""`sum_messages` and its gradients on a GPU, with one program per target node."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from branchwise.networks.weights import GRAPH_WIDTH

_WIDTH, _EDGES_PER_BLOCK = tl.constexpr(GRAPH_WIDTH), tl.constexpr(8)
_OPTIONS = {"num_warps": 1, "enable_fp_fusion": True}


def sum_messages(*inputs: Tensor) -> Tensor:
    sums = torch.empty_like(inputs[0])
    _process_edges[(len(sums),)](*inputs, sums, None, None, None, **_OPTIONS)
    return sums


def compute_message_gradients(upstream: Tensor, *inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    target_grad, slope_grad = torch.empty_like(upstream), torch.empty_like(upstream)
    source_grad = torch.zeros_like(inputs[1])
    outputs = target_grad, upstream, source_grad, slope_grad
    _process_edges[(len(upstream),)](*inputs, *outputs, **_OPTIONS)
    return target_grad, source_grad, slope_grad.sum(0)


@triton.jit
def _process_edges(
    targets: tl.tensor,
    sources: tl.tensor,
    bias: tl.tensor,
    slope: tl.tensor,
    starts: tl.tensor,
    senders: tl.tensor,
    values: tl.tensor,
    output: tl.tensor,
    upstream: tl.tensor,
    source_grad: tl.tensor,
    slope_grad: tl.tensor,
) -> None:
    """Write the sums to `output`, or the targets' gradient if `upstream` is given."""
    target, k = tl.program_id(0).to(tl.int64), tl.arange(0, _WIDTH)
    row = target * _WIDTH + k
    intercept, weight = tl.load(targets + row) + tl.load(bias + k), tl.load(slope + k)
    total = tl.zeros((_EDGES_PER_BLOCK, _WIDTH), tl.float32)
    slope_total = tl.zeros((_EDGES_PER_BLOCK, _WIDTH), tl.float32)
    end = tl.load(starts + target + 1)
    for start in range(tl.load(starts + target), end, _EDGES_PER_BLOCK):
        edges = start + tl.arange(0, _EDGES_PER_BLOCK)[:, None]
        mask = edges < end
        source_rows = tl.load(senders + edges, mask, 0).to(tl.int64) * _WIDTH + k[None, :]
        value = tl.load(values + edges, mask, 0.0)
        z = intercept[None, :] + weight[None, :] * value + tl.load(sources + source_rows, mask, 0.0)
        if upstream is None:
            total += tl.where(mask & (z > 0), z, 0.0)
        else:
            edge_grad = tl.where(mask & (z > 0), tl.load(upstream + row)[None, :], 0.0)
            tl.atomic_add(source_grad + source_rows, edge_grad, mask, sem="relaxed")
            total += edge_grad
            slope_total += edge_grad * value
    tl.store(output + row, tl.sum(total, 0))
    if upstream is not None:
        tl.store(slope_grad + row, tl.sum(slope_total, 0))
