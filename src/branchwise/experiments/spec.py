"""The specification of a paper's experiment on one family.

The field names of `Experiment`, `Collection` and `Method` are stored in the workspace manifest.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from branchwise.learners.schedule import Schedule

SCALES = ("smoke", "small", "large", "paper")
BENCHMARKS = ("setcover", "auction", "facility", "indset")
REFERENCE = "relpscost"
# Below the paper's scale, strong branching rules run on only this many test instances.
SLOW_RULE_INSTANCE_COUNTS = {"auction": 9, "setcover": 3, "facility": 1, "indset": 1}


@dataclass(frozen=True)
class Collection:
    """A data set, collected on `models` instances that are generated for it alone."""

    behaviour: str
    samples: int
    models: int
    nodes: int = -1
    """The node limit, so that a few long solves can't dominate a small set; -1 for none."""


@dataclass(frozen=True)
class Method:
    """One row of a paper's tables. Without a `learner`, it is the baseline of that name."""

    name: str
    learner: Any = None
    """A name in `LEARNERS`, or the user's own learner."""
    data: str | None = None
    """The collection that it learns from; None if it learns online."""
    exam: str | None = None
    """The collection on whose strong branching decisions its accuracy is measured."""
    options: dict = field(default_factory=dict)
    choices: tuple[dict, ...] = ({},)
    """Alternative options. The network with the best validation result is kept."""
    ranker: str | None = None
    """The method whose network is its ranker."""
    sizes: tuple[str, ...] = ("easy",)
    """The instance sizes that it is benchmarked on."""
    test_models: int | None = None
    """If set, it runs on only this many test instances."""
    untested: bool = False
    """Whether its training is only a smoke test."""
    baseline: str | None = None
    """For a method that the user added, the imitation row that it is compared with."""

    @property
    def runs_solves(self) -> bool:
        return self.data is None or self.options.get("validate", True)


@dataclass(frozen=True)
class Experiment:
    family: str
    collections: dict[str, Collection]
    methods: list[Method]
    test_models: dict[str, int]
    """The instance count for each size."""
    seeds: int = 5
    every_seed: bool = True
    """Whether each test instance runs with every seed. Otherwise seeds are assigned round-robin."""
    time_limit: float = 3600
    protocol: str = "paper"
    generator: dict = field(default_factory=dict)
    collecting: dict = field(default_factory=dict)
    """SCIP parameters for the solves that are recorded."""


@dataclass(frozen=True)
class Claim:
    """The claim that in each pair, the first method has a lower `metric` than the second."""

    text: str
    pairs: Sequence[tuple[str, str]]
    metric: str = "nodes"
    allows_tie: bool = False
    """Whether the claim is only non-inferiority."""


@dataclass(frozen=True)
class Study:
    title: str
    families: tuple[str, ...]
    build_experiment: Callable[[str, str], Experiment]
    """Takes a family and a scale."""
    claims: tuple[Claim, ...]
    ablations: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each ablation, the method at each of its settings."""
    large_families: tuple[str, ...] = ()
    """The families that the `large` scale covers."""

    def get_families(self, scale: str) -> tuple[str, ...]:
        return self.large_families if scale == "large" else self.families

    @property
    def name(self) -> str:
        return self.title.lower()


def create_time_claim(*methods: str) -> Claim:
    pairs = [(method, REFERENCE) for method in methods]
    return Claim(f"The learned rules beat {REFERENCE} in time", pairs, "seconds")


def get_training_options(scale: str, samples: float, seconds: float = 60.0) -> dict:
    """Return the options of `scale`. Only `large` and `paper` run validation solves."""
    if scale == "paper":
        return {}
    if scale == "large":
        # An epoch of Gasse et al. would be many passes over a small set, which overfits within it.
        batch_count = min(Schedule.batches, math.ceil(samples / Schedule.batch_size))
        return {"batches": batch_count, "epochs": 30, "cut_after": 2, "stop_after": 5}
    if scale == "smoke":
        return {"validate": False, "epochs": 1, "batches": 2, "batch_size": 4}
    # About 60 passes over the data, annealed to end within `seconds`.
    options: dict = dict.fromkeys(("epochs", "cut_after", "stop_after"), 20)
    options |= {"batches": min(400, max(10, round(3 * samples / 16))), "batch_size": 16}
    return options | {"validate": False, "rate": 1e-3, "anneal": True, "seconds": seconds}


_SMOKE_GENERATORS: dict[str, dict] = {
    "setcover": {"rows": 150, "columns": 150, "density": 0.08, "max_cost": 3},
    "auction": {"items": 40, "bids": 200},
    "facility": {"customers": 20, "facilities": 15},
    "indset": {"nodes": 100, "affinity": 12},
    "item-placement": {"small_items": 20, "large_items": 2, "bins": 4},
    "load-balancing": {"workers": 60, "light_workloads": 3, "heavy_workloads": 0, "chance": 0.6},
}
# With root cuts, SCIP solves instances this small without branching.
_SMOKE_COLLECTION_SETTINGS = {"separating/maxroundsroot": 0}
_SMALL_GENERATORS: dict[str, dict] = {
    "load-balancing": {"workers": 200, "light_workloads": 10, "heavy_workloads": 2}
    | {"chance": 0.25, "load_scale": 0.5}
}


def scale_experiment(experiment: Experiment, scale: str) -> Experiment:
    """Return `experiment` with the seed count, time limit and instance sizes of `scale`."""
    is_time_limited = experiment.protocol == "ml4co"
    if scale == "paper":
        return experiment
    if scale == "large":
        return replace(experiment, seeds=1, time_limit=30 if is_time_limited else 150)
    if scale == "small":
        experiment = replace(experiment, seeds=3, time_limit=5 if is_time_limited else 120)
        parameters = _SMALL_GENERATORS.get(experiment.family, {})
    else:
        experiment = replace(experiment, seeds=2, time_limit=0.2 if is_time_limited else 10)
        experiment = replace(experiment, collecting=_SMOKE_COLLECTION_SETTINGS)
        parameters = _SMOKE_GENERATORS[experiment.family]
    return replace(experiment, every_seed=False, generator=experiment.generator | parameters)
