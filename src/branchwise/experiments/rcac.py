"""The experiments of "Learning to Branch with Offline Reinforcement Learning"."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from branchwise.experiments import rcac_large, spec
from branchwise.experiments.rcac_settings import (
    ABLATION_TOP_K,
    BONUS_CHOICES,
    SINGLE_BONUS_CHOICE,
    TOP_K,
)
from branchwise.experiments.spec import BENCHMARKS, REFERENCE, Claim, Collection, Method, Study
from branchwise.scip.solve_options import ML4CO_SECONDS

_TIME_LIMITED = ("load-balancing", "item-placement")
_DEFAULT_TOP_K = 5
_TEST_DATA = {"h": "s", "s": "h"}
_BOTH_SIZES = ("easy", "medium")


class _Sizes(NamedTuple):
    h: Collection
    s: Collection
    easy: int
    medium: int = 0


_hybrid, _strong = partial(Collection, "vhb"), partial(Collection, "fsb")
_SMALL_SIZES = {
    "setcover": _Sizes(_hybrid(8000, 100, 500), _strong(400, 40, 80), 12, 6),
    "auction": _Sizes(_hybrid(15_000, 200, 500), _strong(1200, 100, 100), 24, 9),
    "facility": _Sizes(_hybrid(1200, 30, 200), _strong(70, 10, 20), 6, 2),
    "indset": _Sizes(_hybrid(2000, 60, 300), _strong(70, 20, 20), 12, 5),
    "load-balancing": _Sizes(_hybrid(3000, 20, 200), _strong(500, 10, 50), 6),
    "item-placement": _Sizes(_hybrid(3000, 20, 200), _strong(500, 10, 50), 6),
}
_SMALL_TRAINING_SECONDS = {"auction": 40.0} | dict.fromkeys(_TIME_LIMITED, 15.0)


def _build_experiment(family: str, scale: str) -> spec.Experiment:
    if scale == "large":
        return spec.scale_experiment(rcac_large.EXPERIMENTS[family], scale)
    is_time_limited = family in _TIME_LIMITED
    test_counts = (20, 0) if is_time_limited else (100, 40)
    sizes = {
        "paper": _Sizes(_hybrid(100_000, 10_000), _strong(5000, 10_000), *test_counts),
        "small": _SMALL_SIZES[family],
        "smoke": _Sizes(_hybrid(30, 4, 20), _strong(20, 4, 20), 2),
    }[scale]
    collections, methods = {"h": sizes.h, "s": sizes.s}, _build_baselines(family, scale)
    for name, collection in collections.items():
        methods += _build_learned_methods(family, scale, name, collection.samples)
    test_models = {"easy": sizes.easy, "medium": sizes.medium}
    experiment = spec.Experiment(family, collections, methods, test_models)
    if is_time_limited:
        experiment = replace(experiment, time_limit=ML4CO_SECONDS, protocol="ml4co")
    return spec.scale_experiment(experiment, scale)


def _build_baselines(family: str, scale: str) -> list[Method]:
    methods = [Method(REFERENCE, sizes=_BOTH_SIZES)]
    if scale == "paper":
        methods += [Method(name, sizes=_BOTH_SIZES) for name in ("fsb", "vhb")]
        return methods + [Method("tmdp", "tmdp", sizes=_BOTH_SIZES)] * (family in BENCHMARKS)
    instance_count = spec.SLOW_RULE_INSTANCE_COUNTS.get(family)
    methods += [Method(name, test_models=instance_count) for name in ("fsb", "vhb")]
    smoke_options = spec.get_training_options("smoke", 0) | {"batches": 1, "episodes": 2}
    untested = Method("tmdp", "tmdp", options=smoke_options, test_models=3, untested=True)
    return methods + [untested] * (family == "auction")


def _build_learned_methods(family: str, scale: str, data: str, samples: int) -> list[Method]:
    is_paper_scale = scale == "paper"
    seconds = _SMALL_TRAINING_SECONDS.get(family, 60.0)
    base_options = spec.get_training_options(scale, samples, seconds)
    # A short run needs faster target network updates.
    td_options = base_options if is_paper_scale else base_options | {"tau": 0.99}
    actor_options = td_options | {"top_k": TOP_K[data].get(family, _DEFAULT_TOP_K)}
    actor_options |= {} if is_paper_scale else {"rate": 3e-4}
    bonuses = BONUS_CHOICES if is_paper_scale else (SINGLE_BONUS_CHOICE,)

    def build_method(name: str, learner: str, options: dict, **fields: Any) -> Method:
        return Method(f"{name}-{data}", learner, data, _TEST_DATA[data], options, **fields)

    ranker_sizes = _BOTH_SIZES if is_paper_scale else ("easy",)
    ranker = build_method(
        "ranker", "ranker-paper", base_options, choices=bonuses, sizes=ranker_sizes
    )
    rcac = build_method("rcac", "rcac-paper", actor_options, ranker=ranker.name, sizes=_BOTH_SIZES)
    gcnn = build_method("gcnn", "imitation", base_options | {"validate": False}, sizes=_BOTH_SIZES)
    methods = [gcnn, ranker, rcac]
    if family in BENCHMARKS:
        methods.append(build_method("cql", "cql", td_options))
    if family in BENCHMARKS and data == "h":
        methods.append(build_method("rcac-score", "rcac", base_options, sizes=_BOTH_SIZES))
    if is_paper_scale:
        # Only this scale chooses RCAC's epoch by solving, so only it needs the control.
        methods.append(replace(gcnn, name=f"gcnn-solving-{data}", options={"select": "solving"}))
    for k in ABLATION_TOP_K if (family, data) == ("auction", "h") else ():
        options = actor_options | {"top_k": k}
        methods.append(replace(rcac, name=f"rcac-h-k{k}", options=options, sizes=("easy",)))
    return methods


_CLAIMS = (
    Claim("On H data, RCAC builds smaller trees than imitation", [("rcac-h", "gcnn-h")]),
    Claim(
        "On H data, RCAC with the score reward builds smaller trees than imitation",
        [("rcac-score-h", "gcnn-h")],
    ),
    Claim(
        "On H data, RCAC builds smaller trees than imitation that is also selected by solving",
        [("rcac-h", "gcnn-solving-h"), ("rcac-score-h", "gcnn-solving-h")],
    ),
    Claim("On S data, RCAC is no worse than imitation", [("rcac-s", "gcnn-s")], allows_tie=True),
    Claim(
        "The actor adds something to the ranker alone",
        [("rcac-h", "ranker-h"), ("rcac-s", "ranker-s")],
    ),
    spec.create_time_claim("gcnn-h", "rcac-h", "gcnn-s", "rcac-s"),
    *rcac_large.CLAIMS,
)
_ABLATION = {"1": "ranker-h"} | {str(k): f"rcac-h-k{k}" for k in ABLATION_TOP_K}
_ABLATION[str(TOP_K["h"]["auction"])] = "rcac-h"
STUDY = Study(
    "RCAC",
    (*BENCHMARKS, *_TIME_LIMITED),
    _build_experiment,
    _CLAIMS,
    {"k": _ABLATION},
    tuple(rcac_large.EXPERIMENTS),
)
