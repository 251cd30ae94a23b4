"""The GPU kernel, checked without a GPU."""

import os
import subprocess
import sys

import pytest
import torch

triton = pytest.importorskip("triton")

from branchwise.learners import triton_messages  # noqa: E402


def compare_with_autograd():
    torch.manual_seed(0)
    targets, sources, bias, slope = (
        torch.randn(*size, 64).requires_grad_() for size in ([4], [6], [], [])
    )
    degrees, senders, values = torch.tensor([0, 3, 17, 8]), torch.randint(6, (28,)), torch.randn(28)
    receivers, upstream = torch.repeat_interleave(degrees), torch.randn(4, 64)
    messages = (targets[receivers] + bias + slope * values[:, None] + sources[senders]).relu()
    sums = torch.zeros(4, 64).index_add(0, receivers, messages)
    expected = sums, *torch.autograd.grad(sums, (targets, sources, slope), upstream)
    starts = torch.tensor([0, *degrees.cumsum(0)]).int()
    inputs = [
        tensor.detach() for tensor in (targets, sources, bias, slope, starts, senders.int(), values)
    ]
    actual = (
        triton_messages.sum_messages(*inputs),
        *triton_messages.compute_message_gradients(upstream, *inputs),
    )
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


def test_the_interpreted_kernel_matches_autograd():
    # Triton reads the variable when it is imported.
    subprocess.run(
        [sys.executable, __file__], env=os.environ | {"TRITON_INTERPRET": "1"}, check=True
    )


@pytest.mark.parametrize("is_backward", [False, True])
def test_the_kernel_compiles_for_a_gpu(is_backward, monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    kernel = triton_messages._process_edges
    omitted = [] if is_backward else ["upstream", "source_grad", "slope_grad"]
    signature = dict.fromkeys(kernel.arg_names, "*fp32") | {"starts": "*i32", "senders": "*i32"}
    source = triton.compiler.ASTSource(
        kernel, signature | dict.fromkeys(omitted, "constexpr"), dict.fromkeys(omitted)
    )
    target = triton.backends.compiler.GPUTarget("cuda", 90, 32)
    compiled = triton.compile(source, target=target, options=dict(triton_messages._OPTIONS))
    assert ("tt.atomic_rmw" in compiled.asm["ttir"]) == is_backward


if __name__ == "__main__":
    compare_with_autograd()
