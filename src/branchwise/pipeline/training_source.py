"""The inputs of `train`: stored decisions, or instances to solve during training."""

from functools import partial
from pathlib import Path
from typing import Any

from branchwise.data.behavior_policies import BEHAVIOR_POLICIES
from branchwise.data.dataset import Dataset, open_data
from branchwise.errors import require
from branchwise.features.extra import get_feature_function
from branchwise.instances.discovery import Instance, collect_hashes, compute_cache_key
from branchwise.instances.fingerprint import Fingerprint, select_prototypes
from branchwise.learners.modules import get_network_features
from branchwise.learners.trainer import Trainer
from branchwise.pipeline.rollouts import Rollouts, SolveValidator
from branchwise.scip.parameters import Parameters
from branchwise.scip.solve_options import SolveOptions
from branchwise.storage.filesystem import PathLike, compute_digest
from branchwise.workers.pool import Pool

_MAX_VALIDATION_INSTANCES = 20
_PRENORM_EPISODE_COUNT = 8
_NODE_LIMIT_FACTOR = 10
_Setup = tuple[Trainer, list[Instance]]


class TrainingSource:
    options: SolveOptions
    settings: Parameters
    cache_key: str
    family: list[Fingerprint]
    content_hashes: set[str]

    def create_validator(
        self, instances: list[Instance], data: Dataset, pool: Pool
    ) -> SolveValidator:
        node_limit = _NODE_LIMIT_FACTOR * max(e.description["nodes"] for e in data.episodes)
        instances = instances[:_MAX_VALIDATION_INSTANCES]
        return SolveValidator(instances, self.options, self.settings, pool, node_limit)


class OfflineSource(TrainingSource):
    def __init__(self, source: Dataset | PathLike, features: str, share: float) -> None:
        self._data = open_data(source).take_fraction(share)
        metadata = self._data.description
        self._data.require_features(features)
        self.options = SolveOptions(metadata["parameters"], metadata["protocol"])
        self.settings, self.family = metadata["settings"], self._data.select_prototypes()
        self.cache_key = compute_digest([metadata, len(self._data)])
        self.content_hashes = self._data.get_content_hashes()

    def create_trainer(self, directory: Path, network: Any, seed: int) -> _Setup:
        """Return the trainer, and the holdout instances whose files still exist."""
        trainer = Trainer(self._data, network, seed)
        episodes = self._data.get_episodes(trainer.validation)
        paths = sorted({Path(episode.description["model"]) for episode in episodes})
        return trainer, [Instance(path, path.name) for path in paths if path.is_file()]


class OnlineSource(TrainingSource):
    def __init__(
        self, instances: list[Instance], network: Any, protocol: str | None, pool: Pool
    ) -> None:
        self.options, self.settings = SolveOptions.create(protocol=protocol), {}
        self.cache_key = compute_digest([compute_cache_key(instances), protocol])
        self.family = select_prototypes(instance.fingerprint for instance in instances)
        self.content_hashes = collect_hashes(instances)
        self._holdout = instances[: min(_MAX_VALIDATION_INSTANCES, len(instances) // 5)]
        features = get_network_features(network) if isinstance(network, str) else "graph"
        self._rollouts = Rollouts(
            instances[len(self._holdout) :],
            self.options,
            features,
            pool,
            get_feature_function(network),
        )

    def create_trainer(self, directory: Path, network: Any, seed: int) -> _Setup:
        """Return the trainer and the holdout instances. Its data only serves the pre-norms."""
        rollouts, vhb = self._rollouts, BEHAVIOR_POLICIES["vhb"]
        rollouts.pool.require_shared(directory)
        data = rollouts.record(vhb, _PRENORM_EPISODE_COUNT, "", seed, directory / "first")
        source = rollouts.instances[0].path.parent
        require(len(data), f"{source}: SCIP did not branch, so there is no branching to learn")
        sample = partial(rollouts.sample, directory / "rollouts")
        return Trainer(data, network, seed, rollouts=sample), self._holdout
