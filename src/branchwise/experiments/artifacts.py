"""The work directory of one family's experiment."""

import zlib
from dataclasses import dataclass
from pathlib import Path

from branchwise.data.collector import collect
from branchwise.data.dataset import EPISODE_PATTERN, Dataset
from branchwise.experiments.metrics import summarize_collection
from branchwise.experiments.spec import Experiment, Method
from branchwise.pipeline.training import WORK_PATTERN
from branchwise.policy.policy import Policy, load
from branchwise.problems.registry import generate
from branchwise.progress import Progress
from branchwise.storage.journal import Journal
from branchwise.storage.workspace import BOOKKEEPING_PATTERN
from branchwise.user_code import is_torch_module


def get_work_pattern(family: str) -> str:
    """Return a regular expression for the relative path of every file of an `ArtifactStore`."""
    checkpoints = rf"\.work(/({BOOKKEEPING_PATTERN}|{WORK_PATTERN}))?"
    alternatives = (
        r"(facts|trials)\.jsonl",
        rf"models(/[^/.]+(/{family}-\w+-\d+-\d{{4,}}\.(lp|sol))?)?",
        rf"data(/[^/.]+(/({BOOKKEEPING_PATTERN}|{EPISODE_PATTERN}))?)?",
        rf"policies(/[^/]+-seed\d+\.(policy|choice\d+({checkpoints})?))?",
    )
    return "|".join(alternatives)


@dataclass
class ArtifactStore:
    """Creates instances and data on first use, so benchmarking needs no training inputs."""

    path: Path
    experiment: Experiment
    pool_options: dict
    """`jobs` and `cluster`, for the solves."""
    progress: Progress

    def __post_init__(self) -> None:
        self._instance_directories: dict[str, Path] = {}
        self._datasets: dict[str, Dataset] = {}
        self.metadata = Journal(self.path / "facts.jsonl")
        self.trials = Journal(self.path / "trials.jsonl")

    def log_message(self, text: str) -> None:
        self.progress.log_message(f"{self.experiment.family}: {text}")

    def get_policy_path(self, method: str, seed: int) -> Path:
        return self.path / "policies" / f"{method}-seed{seed}.policy"

    def load_policy(self, method: Method, seed: int) -> Policy:
        network = method.options.get("network")
        path = self.get_policy_path(method.name, seed)
        return load(path, network if is_torch_module(network) else None)

    def generate_instances(self, purpose: str, count: int, size: str = "easy") -> Path:
        """Return the directory. The seed depends on `purpose`, so the sets are disjoint."""
        if purpose not in self._instance_directories:
            self._instance_directories[purpose] = generate(
                self.experiment.family,
                self.path / "models" / purpose,
                size=size,
                count=count,
                seed=zlib.crc32(purpose.encode()),
                progress=False,
                **self.experiment.generator,
            ).directory
        return self._instance_directories[purpose]

    def get_data_path(self, name: str) -> Path:
        return self.path / "data" / name

    def load_data(self, name: str) -> Dataset:
        if name not in self._datasets:
            collection = self.experiment.collections[name]
            self.log_message(f"collecting {collection.samples} decisions of {collection.behaviour}")
            data = self._datasets[name] = collect(
                self.generate_instances(name, collection.models),
                self.get_data_path(name),
                behaviour=collection.behaviour,
                samples=collection.samples,
                features=["graph"],
                protocol=self.experiment.protocol,
                settings=self.experiment.collecting | {"limits/totalnodes": collection.nodes},
                progress=self.progress.show,
                **self.pool_options,
            )
            if not any(entry.get("collection") == name for entry in self.metadata.entries):
                self.metadata.append({"collection": name} | summarize_collection(data))
        return self._datasets[name]
