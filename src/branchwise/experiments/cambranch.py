"""The experiments of "CAMBranch: Contrastive Learning with Augmented MILPs for Branching"."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from branchwise.experiments import spec
from branchwise.experiments.spec import BENCHMARKS, REFERENCE, Claim, Collection, Method, Study
from branchwise.problems.registry import SIZES

_DATA_FRACTION = 0.1
_LOSS_ABLATIONS = {
    "contrast": {"contrast": 0.0},
    "consistency": {"consistency": 0.0},
    "both": {"contrast": 0.0, "consistency": 0.0},
}
_LARGE_METHODS = {
    "auction": (REFERENCE, "gcnn", "gcnn-10", "cambranch-10"),
    # Its decisions cost several times as much, so all of its data stands in for a tenth.
    "indset": (REFERENCE, "gcnn", "cambranch"),
}
_GASSE_VARIANT_FAMILIES = ("auction", "facility")


class _Sizes(NamedTuple):
    expert: Collection
    test_models: dict[str, int]


_expert = partial(Collection, "expert")
_SMALL_SIZES = {
    "setcover": _Sizes(_expert(600, 150, 1000), {"easy": 12, "medium": 6}),
    "auction": _Sizes(_expert(1800, 400, 1000), {"easy": 24, "medium": 9}),
    "facility": _Sizes(_expert(100, 30, 200), {"easy": 6, "medium": 2}),
    "indset": _Sizes(_expert(200, 100, 300), {"easy": 12, "medium": 5}),
}
_LARGE_SIZES = {
    "auction": _Sizes(_expert(20_000, 2500), {"easy": 300, "medium": 40, "hard": 6}),
    "indset": _Sizes(_expert(2000, 600), {"easy": 12, "medium": 10}),
}


def _build_experiment(family: str, scale: str) -> spec.Experiment:
    expert, test_models = {
        "paper": _Sizes(_expert(100_000, 10_000), dict.fromkeys(SIZES, 20)),
        "small": _SMALL_SIZES[family],
        "large": _LARGE_SIZES.get(family, _SMALL_SIZES[family]),
        "smoke": _Sizes(_expert(10, 20, 20), {"easy": 2}),
    }[scale]
    test_data = replace(expert, samples=expert.samples // 5, models=expert.models // 5)
    collections = {"expert": expert, "test": test_data}
    methods = _build_methods(family, scale, expert.samples)
    if scale == "large":
        del collections["test"]
        names = _LARGE_METHODS[family]
        methods = [replace(method, exam=None) for method in methods if method.name in names]
    generator = {"variant": "gasse"} if family in _GASSE_VARIANT_FAMILIES else {}
    experiment = spec.Experiment(family, collections, methods, test_models, generator=generator)
    return spec.scale_experiment(experiment, scale)


def _build_methods(family: str, scale: str, samples: int) -> list[Method]:
    is_paper_scale = scale == "paper"
    full_options = spec.get_training_options(scale, samples) | {"validate": False}
    reduced_options = spec.get_training_options(scale, _DATA_FRACTION * samples)
    reduced_options |= {"validate": False, "share": _DATA_FRACTION}
    gcnn = Method("gcnn", "imitation", "expert", "test", full_options, sizes=SIZES)
    cambranch = replace(gcnn, name="cambranch-10", learner="cambranch", options=reduced_options)
    fsb = Method("fsb", test_models=spec.SLOW_RULE_INSTANCE_COUNTS.get(family))
    methods = [
        Method(REFERENCE, sizes=SIZES),
        Method("fsb", sizes=SIZES) if is_paper_scale else fsb,
    ]
    methods += [gcnn, replace(gcnn, name="gcnn-10", options=reduced_options)]
    methods += [cambranch, replace(cambranch, name="cambranch", options=full_options)]
    if is_paper_scale or family == "auction":
        ablation = replace(cambranch, sizes=SIZES if is_paper_scale else ("easy",))
        for loss, options in _LOSS_ABLATIONS.items():
            name = f"cambranch-10-without-{loss}"
            methods.append(replace(ablation, name=name, options=reduced_options | options))
    return methods


_CLAIMS = (
    Claim(
        "CAMBranch on 10% of the data matches imitation on all of it",
        [("cambranch-10", "gcnn")],
        allows_tie=True,
    ),
    Claim(
        "CAMBranch on 10% of the data beats imitation on the same 10%",
        [("cambranch-10", "gcnn-10")],
    ),
    Claim("CAMBranch on all of the data beats imitation on all of it", [("cambranch", "gcnn")]),
    spec.create_time_claim("gcnn", "gcnn-10", "cambranch-10", "cambranch"),
)
_ABLATION = {
    "both": "cambranch-10",
    "contrast only": "cambranch-10-without-consistency",
    "consistency only": "cambranch-10-without-contrast",
    "neither": "cambranch-10-without-both",
}
STUDY = Study(
    "CAMBranch",
    BENCHMARKS,
    _build_experiment,
    _CLAIMS,
    {"the extra losses": _ABLATION},
    tuple(_LARGE_SIZES),
)
