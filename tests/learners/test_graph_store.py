"""Training from a `GraphStore` against training from host batches on the CPU."""

import numpy as np
import pytest
import torch
from support import QUIET

import branchwise
from branchwise.features.observation import VariableFeature
from branchwise.learners import graph_store
from branchwise.learners.cambranch import CAMBranch, shift_state
from branchwise.learners.graph_store import GraphStore
from branchwise.learners.registry import create_learner
from branchwise.learners.trainer import Trainer

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]


@pytest.fixture(scope="module")
def sparse_data(tmp_path_factory):
    """Auctions, whose subgraphs vary in size from one decision to the next."""
    directory = tmp_path_factory.mktemp("auction")
    instances = branchwise.generate(
        "auction", directory / "models", count=4, items=40, bids=200, progress=False
    )
    settings = {"separating/maxroundsroot": 0, "presolving/maxrestarts": 0, "limits/totalnodes": 30}
    return branchwise.collect(
        instances, directory / "data", behaviour="fsb", samples=40, settings=settings, **QUIET
    )


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("is_full", [False, True])
def test_a_store_batch_gives_the_scores_of_a_host_batch(sparse_data, monkeypatch, device, is_full):
    monkeypatch.setattr(graph_store, "_UPLOAD_BYTES", 50_000)
    trainer, indices = Trainer(sparse_data, "graph"), np.array([len(sparse_data) - 1, 3, 0, 3, 17])
    module, host_batch = trainer.new_net(), trainer.batch(indices)
    expected = module(host_batch)
    store = GraphStore(sparse_data, torch.device(device), np.inf, is_full)
    batch = store.assemble_batch(indices)
    scores = module.to(device)(batch).cpu()
    assert batch.mask.sum().item() == host_batch.mask.sum()
    assert batch.actions.tolist() == host_batch.actions.tolist()
    torch.testing.assert_close(scores, expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(batch.strong_scores.cpu(), host_batch.strong_scores)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("imitation", {"sharpness": 2}),
        ("cql", {}),
        ("cambranch", {"max_shift": 0, "contrast": 1.0}),
        ("rcac", {}),
        ("rcac", {"transitions": "tree", "top_k": 2}),
    ],
)
def test_store_batches_follow_the_host_learning_curve(sparse_data, device, method, options):
    learner = create_learner(
        method, options | {"epochs": 6, "batches": 1, "batch_size": 3, "rate": 1e-4}
    )
    expected, actual = (
        Trainer(sparse_data, "graph"),
        Trainer(sparse_data, "graph", device=torch.device(device)),
    )
    if device == "cpu":
        actual.store = GraphStore(sparse_data, actual.device, np.inf, method == "cambranch")
    expected.run(learner)
    actual.run(learner)
    assert actual.store
    assert not expected.store
    for stage, curve in expected.curves.items():
        losses = [point["loss"] for point in actual.curves[stage]]
        assert losses == pytest.approx([point["loss"] for point in curve], rel=2e-3, abs=1e-3)


@pytest.mark.parametrize("device", DEVICES)
def test_a_store_batch_is_shifted_like_a_host_state(sparse_data, device):
    store, indices = GraphStore(sparse_data, torch.device(device), np.inf, True), np.array([5, 5])
    batch = store.assemble_batch(indices)
    state = graph_store._sort_candidates_first(sparse_data.get_decision(5, "graph").graph)
    graph = CAMBranch().shift_second_half(batch).full_graph
    original, shifted = np.split(graph.variables.cpu().numpy(), 2)
    shift = (shifted - original)[:, VariableFeature.VALUE].round()
    assert set(shift) == {-2, -1, 0, 1, 2}
    expected = shift_state(state, shift)
    np.testing.assert_array_equal(original, state.variables)
    np.testing.assert_allclose(shifted, expected.variables, atol=1e-5)
    constraints = np.vstack([state.constraints, expected.constraints])
    np.testing.assert_allclose(graph.constraints.cpu(), constraints, atol=1e-5)


def test_a_store_refuses_data_above_its_limit(sparse_data):
    with pytest.raises(MemoryError, match="max_bytes=1000"):
        GraphStore(sparse_data, torch.device("cpu"), 1000)


@needs_cuda
@pytest.mark.parametrize("missing", ["memory", "triton"])
def test_a_gpu_falls_back_to_host_batches(sparse_data, monkeypatch, missing):
    if missing == "memory":
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (1000, 1000))
    else:
        for name in "trainer", "torch_backend":
            monkeypatch.setattr(
                f"branchwise.learners.{name}.has_fused_kernels", lambda device: device.type == "cpu"
            )
    expected, actual = (
        Trainer(sparse_data, "graph", device=torch.device(d)) for d in ("cpu", "cuda")
    )
    for trainer in expected, actual:
        trainer.run(create_learner("imitation", {"epochs": 1, "batches": 3}))
    assert not actual.store
    assert actual.curves["imitation"][0]["loss"] == pytest.approx(
        expected.curves["imitation"][0]["loss"], rel=1e-3
    )
