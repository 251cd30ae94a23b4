"""The graph network against Ecole's NodeBipartite with a plain PyTorch GCNN, on one core.

Needs `ecole` and `pyscipopt` from conda-forge. Both use the same nodes and weights.
Usage: OMP_NUM_THREADS=1 python benchmarks/graph_network.py
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import ecole
import numpy as np
import torch

import branchwise
from branchwise.data.dataset import Dataset
from branchwise.features import node
from branchwise.features.bipartite import extract_bipartite_state
from branchwise.learners.imitation import imitation_loss
from branchwise.learners.trainer import Trainer
from branchwise.networks.torch_adapter import create_observation
from branchwise.networks.weights import Network
from branchwise.policy.graph_rule import create_graph_scorer
from branchwise.scip.library import get_handle
from branchwise.scip.solve_options import PAPER_SETTINGS

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from plain_gcnn import PlainGCNN

FAMILIES = ("setcover", "auction", "facility", "indset")
NODE_COUNT, BATCH_SIZE, UPDATE_COUNT = 40, 16, 4


def time_call(call: Callable, *arguments: object) -> tuple[float, object]:
    start_time = time.process_time()
    result = call(*arguments)
    return time.process_time() - start_time, result


def measure_decision_seconds(files: list[Path], network: Network) -> np.ndarray:
    """Return the mean seconds per node of the baseline and of Branchwise."""
    plain, fused = PlainGCNN(network.weights), create_graph_scorer(network)
    extractor = ecole.observation.NodeBipartite()
    environment = ecole.environment.Branching(None, scip_params=PAPER_SETTINGS)

    def score_plain(actions: np.ndarray) -> np.ndarray:
        return plain.score_ecole_observation(extractor.extract(environment.model, False))[actions]

    def score_fused(scip: int) -> np.ndarray:
        return fused(extract_bipartite_state(scip, node.get_candidates(scip)))

    times = []
    for path in files:
        _, actions, _, done, _ = environment.reset(str(path))
        extractor.before_reset(environment.model)
        while not done and len(times) < NODE_COUNT:
            # The order alternates, because the first call makes SCIP compute values that both read.
            scip = get_handle(environment.model.as_pyscipopt())
            calls = [(score_fused, scip), (score_plain, actions)]
            step = 1 if len(times) % 2 else -1
            results = [time_call(*call) for call in calls[::step]]
            (fused_seconds, scores), (plain_seconds, expected) = results[::step]
            np.testing.assert_allclose(scores, expected, atol=1e-2, rtol=1e-2)
            times.append((plain_seconds, fused_seconds))
            _, actions, _, done, _ = environment.step(actions[np.argmax(scores)])
        if len(times) == NODE_COUNT:
            break
    return np.mean(times[1:], axis=0)


def measure_training_throughput(data: Dataset, network: Network) -> np.ndarray:
    """Return samples per second of the baseline and of Branchwise, which also reads from disk."""
    trainer = Trainer(data, "graph", holdout=False)
    fused, plain = trainer.new_net(), PlainGCNN(network.weights)
    optimizers = {net: torch.optim.Adam(net.parameters()) for net in (fused, plain)}

    def apply_gradients(net: torch.nn.Module, loss: torch.Tensor) -> None:
        optimizers[net].zero_grad()
        loss.mean().backward()
        optimizers[net].step()

    def train_plain(batch, inputs) -> None:
        scores = batch.pad(plain(*inputs)[batch.graph.candidates])
        apply_gradients(plain, imitation_loss(scores, batch))

    def train_fused(indices: np.ndarray) -> None:
        batch = trainer.batch(indices, Dataset(data.episodes, data.description))
        apply_gradients(fused, imitation_loss(fused(batch), batch))

    times, rng = [], np.random.default_rng(0)
    for _ in range(1 + UPDATE_COUNT):
        indices = rng.choice(len(data), BATCH_SIZE, replace=False)
        batch = trainer.batch(indices)
        plain_seconds, _ = time_call(train_plain, batch, create_observation(batch.graph))
        times.append((plain_seconds, time_call(train_fused, indices)[0]))
    return BATCH_SIZE / np.mean(times[1:], axis=0)


torch.set_num_threads(1)
print("family    decision: Ecole, fused (ms)   training: plain, fused (samples/s)   stored (kB)")
for family in sys.argv[1:] or FAMILIES:
    with tempfile.TemporaryDirectory() as directory:
        models = branchwise.generate(
            family, Path(directory, "models"), count=4, seed=3, progress=False
        )
        data = branchwise.collect(
            models, Path(directory, "data"), samples=60, protocol="paper", jobs=1, progress=False
        )
        network = Trainer(data, "graph", holdout=False).new_net().export_rule()
        plain_ms, fused_ms = 1000 * measure_decision_seconds(models.files, network)
        plain_rate, fused_rate = measure_training_throughput(data, network)
        kilobytes = data.as_json()["bytes"] / len(data) / 1000
    print(
        f"{family:<9} {plain_ms:7.2f} {fused_ms:6.2f} {plain_ms / fused_ms:5.1f}x "
        f"{plain_rate:14.1f} {fused_rate:7.1f} {fused_rate / plain_rate:5.1f}x {kilobytes:14.1f}",
        flush=True,
    )
