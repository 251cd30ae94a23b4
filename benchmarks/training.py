"""Training throughput of the graph network, against a plain per-edge GCNN in the same run.

Usage: python benchmarks/training.py [--device cpu|cuda] [--updates N] DATA...
Each DATA is a directory from `branchwise collect --behaviour vhb`. The plain network gets its
batches already assembled on the device; the learners sample and assemble their own.
"""

import argparse
import statistics
import sys
from pathlib import Path

import numpy as np
import torch

from branchwise.data.dataset import open_data
from branchwise.learners.imitation import imitation_loss
from branchwise.learners.registry import create_learner
from branchwise.learners.schedule import Schedule
from branchwise.learners.trainer import Trainer, get_device_name, get_torch_device
from branchwise.networks.torch_adapter import create_observation

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from plain_gcnn import PlainGCNN

BATCH_SIZE, EPOCH_COUNT, PLAIN_BATCH_COUNT = 32, 5, 8
STAGES = {"plain": "plain", "imitation": "imitation", "rcac": "actor", "cambranch": "cambranch"}


def train_plain(trainer: Trainer, schedule: Schedule) -> None:
    module = PlainGCNN(trainer.new_net().export_rule().weights).to(trainer.device)
    inputs = []
    for indices in np.random.default_rng(0).choice(
        trainer.training, (PLAIN_BATCH_COUNT, BATCH_SIZE)
    ):
        batch = trainer.batch(indices)
        # Indexing with a padded grid avoids the synchronization of masked_scatter's gradient.
        grid = batch.pad(batch.to_tensor(batch.graph.candidates).long(), fill=0)
        inputs.append((batch, create_observation(batch.graph, trainer.device), grid))

    def sample_losses(rng: np.random.Generator) -> list[torch.Tensor]:
        batch, tensors, grid = inputs[rng.integers(len(inputs))]
        scores = module(*tensors).index_select(0, grid.flatten()).view_as(grid)
        return [imitation_loss(scores.where(batch.mask, -1e9), batch).mean()]

    trainer.fit("plain", module, sample_losses, schedule)


def measure_throughput(trainer: Trainer, method: str, update_count: int) -> float:
    """Return the median samples per second over the epochs after the first."""
    options = {"epochs": EPOCH_COUNT, "batches": update_count, "batch_size": BATCH_SIZE}
    if method == "plain":
        train_plain(trainer, Schedule(**options))
    else:
        trainer.run(create_learner(method, options))
    curve = trainer.curves[STAGES[method]][1:]
    return statistics.median(BATCH_SIZE * point["updates"] / point["seconds"] for point in curve)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", nargs="+", type=Path)
parser.add_argument("--device", default="auto")
parser.add_argument("--updates", type=int, default=100, help="per epoch")
arguments = parser.parse_args()
device = get_torch_device(arguments.device)
print(f"Samples per second on {get_device_name(device)}, torch {torch.__version__}")
print("data", *STAGES, "imitation/plain", "imitation/rcac", sep="\t")
for path in arguments.data:
    data = open_data(path)
    rates = [
        measure_throughput(
            Trainer(data, "graph", device=device, holdout=False), method, arguments.updates
        )
        for method in STAGES
    ]
    plain, imitation, rcac, _ = rates
    ratios = f"{imitation / plain:.2f}", f"{imitation / rcac:.2f}"
    print(path.name, *(f"{rate:.0f}" for rate in rates), *ratios, sep="\t", flush=True)
