"""The training configurations of `learn`'s candidate networks."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from branchwise.data.dataset import Dataset, list_episode_paths
from branchwise.data.episode import Episode
from branchwise.policy.policy import Policy

_EPOCH_COUNT, _MAX_ENGINE_BATCHES = 20, 200


@dataclass(frozen=True)
class TrainingConfig:
    method: str
    network: str
    data: str
    rate: float
    batch_size: int
    options: dict


_SOFT_TARGETS = {"sharpness": 2.0, "weight_decay": 0.05}
QUICK_CONFIGS = {
    "imitation": TrainingConfig("imitation", "local", "probes", 5e-3, 64, _SOFT_TARGETS)
}
PAPER_CONFIGS = {
    "graph imitation": TrainingConfig("imitation", "graph", "probes", 2e-3, 16, _SOFT_TARGETS),
    "cambranch": TrainingConfig("cambranch", "graph", "probes", 2e-3, 8, {}),
    "rcac": TrainingConfig("rcac", "local", "vhb", 2e-3, 32, {"transitions": "tree", "tau": 0.99}),
    "graph rcac": TrainingConfig("rcac", "graph", "vhb", 1e-3, 16, {"tau": 0.99}),
}
ENGINE_OPTIONS: dict[str, dict] = {
    "imitation": {"sharpness": 2.5},
    "rcac": {"tau": 0.99},
    "cambranch": {"sharpness": 2.5, "batch_size": 32},
}
"""The methods that train the engine's network."""


def load_episodes(directory: Path) -> Dataset:
    episodes = map(Episode, list_episode_paths(directory))
    return Dataset(episodes, {"consecutive": directory.name == "vhb"})


def train_candidate(
    config: TrainingConfig, directory: Path, output: Path, seconds: float, seed: int
) -> None:
    start_time = time.monotonic()
    from branchwise.learners.registry import LEARNERS
    from branchwise.learners.trainer import Trainer

    data = load_episodes(directory)
    trainer = Trainer(data, config.network, seed, holdout=False)
    # About 40 passes over the data, unless the time limit ends training first.
    batches = max(20, 2 * len(data) // config.batch_size)
    options = _create_schedule(config.method, batches, seconds - (time.monotonic() - start_time))
    options |= {"rate": config.rate, "batch_size": config.batch_size, **config.options}
    network: Any = trainer.run(LEARNERS[config.method](**options)).export_rule()
    Policy(network=network, provenance={"curves": trainer.curves}).save(output)


def train_engine_candidate(
    method: str, paths: list[Path], output: Path, seconds: float, seed: int
) -> None:
    start_time = time.monotonic()
    from branchwise.data.engine_decisions import load_decisions
    from branchwise.learners.engine_trainer import EngineCAMBranch, EngineTrainer
    from branchwise.learners.registry import LEARNERS

    trainer = EngineTrainer(load_decisions(paths), seed, is_labeled_only=method != "rcac")
    # About 30 passes over the data, unless the time limit ends training first.
    batches = min(max(20, len(trainer.training) // 40), _MAX_ENGINE_BATCHES)
    options = _create_schedule(method, batches, seconds - (time.monotonic() - start_time))
    options |= {"rate": 5e-3, "batch_size": 64, "weight_decay": 0.05, **ENGINE_OPTIONS[method]}
    learner = EngineCAMBranch if method == "cambranch" else LEARNERS[method]
    network = trainer.train_network(learner(**options))
    Policy(network=network, provenance={"curves": trainer.curves}).save(output)


def _create_schedule(method: str, batches: int, seconds: float) -> dict[str, Any]:
    """RCAC divides `seconds` between its ranker and its actor."""
    seconds = max(2.0, seconds) / (2 if method == "rcac" else 1)
    return {"anneal": True, "epochs": _EPOCH_COUNT, "batches": batches, "seconds": seconds}
