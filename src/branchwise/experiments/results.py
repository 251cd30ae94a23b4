"""The measurements of one family's experiment."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

import numpy as np

from branchwise.evaluation.results import Evaluation
from branchwise.experiments.artifacts import ArtifactStore
from branchwise.experiments.selection import Selection
from branchwise.experiments.spec import Experiment, Method
from branchwise.policy.policy import load


@dataclass(frozen=True)
class TrainingSummary:
    """Means over the seeds of one method."""

    samples: float
    seconds: float
    device: str
    accuracy: list[float] | None
    outside_top_k: float | None
    """The fraction of holdout decisions where RCAC's actor leaves the ranker's top k."""
    selected: list[dict]
    """For each seed, the epoch and the options that validation selected."""


@dataclass(frozen=True)
class FamilyResult:
    experiment: Experiment
    collections: dict[str, dict]
    training: dict[str, TrainingSummary]
    """For the methods that learn from stored decisions."""
    all_evaluations: dict[str, Evaluation]
    """All runs by size, including those of methods that ran on only the first instances."""

    @cached_property
    def evaluations(self) -> dict[str, Evaluation]:
        """By size, the methods that ran on every instance."""
        truncated = {method.name for method in self.experiment.methods if method.test_models}
        return {
            size: runs.select([name for name in runs.contenders if name not in truncated])
            for size, runs in self.all_evaluations.items()
        }

    def has_methods(self, methods: Iterable[str]) -> bool:
        """Return whether all `methods` ran on every easy instance."""
        easy = self.evaluations.get("easy")
        return easy is not None and set(methods) <= set(easy.contenders)

    @property
    def family(self) -> str:
        return self.experiment.family

    @property
    def is_time_limited(self) -> bool:
        return self.experiment.protocol == "ml4co"


def collect_results(store: ArtifactStore, selection: Selection, evaluations: dict) -> FamilyResult:
    collections = {e["collection"]: e for e in store.metadata.entries if "collection" in e}
    offline = [method for method in selection.learned_methods if method.data]
    training = {m.name: _summarize_training(store, m, selection.seeds) for m in offline}
    return FamilyResult(selection.experiment, collections, training, evaluations)


def _summarize_training(store: ArtifactStore, method: Method, seeds: list[int]) -> TrainingSummary:
    paths = [store.get_policy_path(method.name, seed) for seed in seeds]
    provenances = [load(path).provenance for path in paths]
    epochs = [point for p in provenances for curve in p["curves"].values() for point in curve]
    measured = {entry.get("network"): entry.get("accuracy") for entry in store.metadata.entries}
    accuracies = [accuracy for path in paths if (accuracy := measured.get(path.stem))]
    outside_fractions = [p["actor_outside_top_k"] for p in provenances if method.ranker]
    # Older curves have no sample counts.
    batch_size = int(provenances[0]["method"].get("batch_size", 0))
    return TrainingSummary(
        sum(point.get("samples", batch_size * point["updates"]) for point in epochs) / len(seeds),
        sum(point["seconds"] for point in epochs) / len(seeds),
        ", ".join(sorted({provenance["device"] for provenance in provenances})),
        np.mean(accuracies, axis=0).tolist() if accuracies else None,
        float(np.mean(outside_fractions)) if outside_fractions else None,
        [_get_selected_options(method, provenance) for provenance in provenances],
    )


def _get_selected_options(method: Method, provenance: dict) -> dict:
    selected = {name: provenance["method"][name] for name in method.choices[0]}
    curve: list = provenance["curves"].get("actor") or next(iter(provenance["curves"].values()), [])
    if points := [point for point in curve if point.get("validation") is not None]:
        selected["epoch"] = min(points, key=itemgetter("validation"))["epoch"]
    return selected
