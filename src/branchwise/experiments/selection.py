"""Filtering of a study by family, method, size and seed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from branchwise.errors import require
from branchwise.experiments.spec import REFERENCE, Experiment, Method, Study

Names = str | int | Iterable[str | int] | None
"""An iterable or a comma-separated string. None selects all."""


@dataclass(frozen=True)
class Selection:
    experiment: Experiment
    methods: list[Method]
    """`relpscost` is always among them, since every ratio refers to it."""
    sizes: list[str]
    seeds: list[int]

    @property
    def learned_methods(self) -> list[Method]:
        """The methods to train, with the rankers that they start from."""
        names = {name for method in self.methods for name in (method.name, method.ranker)}
        return [m for m in self.experiment.methods if m.learner and m.name in names]


def select_experiments(
    study: Study, scale: str, families: Names, methods: Names, sizes: Names, seeds: Names
) -> list[Selection]:
    selected_families = _parse_filter("family", families, study.get_families(scale))
    experiments = [study.build_experiment(family, scale) for family in selected_families]
    names = _parse_filter("method", methods, [m.name for e in experiments for m in e.methods])
    test_sizes = [size for e in experiments for size, count in e.test_models.items() if count]
    selected_sizes = _parse_filter("size", sizes, test_sizes)
    selected_seeds = _parse_filter("seed", seeds, list(map(str, range(experiments[0].seeds))))
    return [
        Selection(
            experiment,
            [method for method in experiment.methods if method.name in (*names, REFERENCE)],
            [size for size in selected_sizes if experiment.test_models.get(size)],
            list(map(int, selected_seeds)),
        )
        for experiment in experiments
    ]


def _parse_filter(label: str, requested: Names, available: Sequence[str]) -> list[str]:
    choices = list(dict.fromkeys(available))
    if requested is None:
        return choices
    items = str(requested).split(",") if isinstance(requested, str | int) else requested
    names = [str(name).strip() for name in items]
    for name in names or [""]:
        require(name in choices, f"unknown {label} {name!r}; choose from {', '.join(choices)}")
    return [name for name in choices if name in names]
