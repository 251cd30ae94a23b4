"""RCAC at the `large` scale: full-length training on one family, and what its gain depends on."""

from dataclasses import replace
from typing import Any

from branchwise.experiments.rcac_settings import ABLATION_TOP_K, BONUS_CHOICES, TOP_K
from branchwise.experiments.spec import REFERENCE, Claim, Collection, Experiment, Method
from branchwise.learners.schedule import OfflineSchedule

_BOTH_SIZES = ("easy", "medium")
# 120,000 samples a stage, the paper's minimum, with nothing selected.
_FIXED_OPTIONS = {"validate": False, "epochs": 6}
_PAPER_TOP_K = TOP_K["h"]["auction"]
_SHARED_SCHEDULE_FIELDS = ("batches", "cut_after", "stop_after")
_CONTROL = "ranker-h-unweighted"
_MAX_SELECTED_EPOCHS = 8
# The graphs have 60,000 variables, and a validation solve would take minutes.
_LOAD_BALANCING_OPTIONS = {"validate": False, "epochs": 2, "batches": 30, "batch_size": 8}


def _build_selected_methods() -> list[Method]:
    """Return the baselines, and both variants of RCAC with their validation solves."""
    stage = {"epochs": _MAX_SELECTED_EPOCHS}
    # Imitation gets as many samples as RCAC's two stages.
    schedule: dict = {"epochs": 2 * _MAX_SELECTED_EPOCHS}
    schedule |= {name: getattr(OfflineSchedule, name) for name in _SHARED_SCHEDULE_FIELDS}
    gcnn = Method("gcnn-h", "imitation", "h", sizes=_BOTH_SIZES)
    top_ks = tuple({"top_k": top_k} for top_k in (*ABLATION_TOP_K, _PAPER_TOP_K))
    ranker = Method("ranker-h", "ranker-paper", "h", options=stage)
    rcac = Method("rcac-h", "rcac-paper", "h", options=stage, ranker="ranker-h", sizes=_BOTH_SIZES)
    return [
        Method(REFERENCE, sizes=_BOTH_SIZES),
        replace(gcnn, options=schedule | {"validate": False}),
        replace(gcnn, name="gcnn-solving-h", options=schedule | {"select": "solving"}),
        replace(ranker, choices=BONUS_CHOICES),
        # Without its bonus, the ranker is imitation with a tenth of the rate, and clipping.
        replace(ranker, name=_CONTROL, options=stage | {"bonus": 0.0}, sizes=_BOTH_SIZES),
        replace(rcac, choices=top_ks),
        Method("rcac-score-h", "rcac", "h", sizes=_BOTH_SIZES),
    ]


def _build_fixed_methods() -> list[Method]:
    """Return the paper's RCAC without selection, and copies that each change one thing."""
    ranker = Method("ranker-h-fixed", "ranker-paper", "h", options=_FIXED_OPTIONS)

    def build_actor(name: str, options: dict, **fields: Any) -> Method:
        options = _FIXED_OPTIONS | {"top_k": _PAPER_TOP_K} | options
        return Method(f"rcac-h-{name}", "rcac-paper", "h", options=options, **fields)

    return [
        ranker,
        build_actor("fixed", {}, ranker=ranker.name, sizes=_BOTH_SIZES),
        build_actor("normalized", {"normalize_values": True}, ranker=ranker.name),
        build_actor("weighted-tree", {"transitions": "weighted-tree"}),
        build_actor("mean", {"network": "graph-mean"}, sizes=_BOTH_SIZES),
        build_actor("short", {"epochs": 1, "batches": 400}),
    ]


EXPERIMENTS = {
    "auction": Experiment(
        "auction",
        {"h": Collection("vhb", 20_000, 200)},
        _build_selected_methods() + _build_fixed_methods(),
        {"easy": 48, "medium": 12},
    ),
    "load-balancing": Experiment(
        "load-balancing",
        {"h": Collection("vhb", 100, 3, 50)},
        [
            Method(REFERENCE),
            Method("gcnn-h", "imitation", "h", options=_LOAD_BALANCING_OPTIONS),
            Method("rcac-h", "rcac-paper", "h", options=_LOAD_BALANCING_OPTIONS),
        ],
        {"easy": 3},
        protocol="ml4co",
    ),
}
CLAIMS = (
    Claim(
        "Rewards help, against imitation with the ranker's learning rate and selection",
        [(name, _CONTROL) for name in ("ranker-h", "rcac-h", "rcac-score-h")],
    ),
    Claim("Longer training helps RCAC", [("rcac-h-fixed", "rcac-h-short")]),
    Claim("Selecting the epoch, λ and k by solving helps RCAC", [("rcac-h", "rcac-h-fixed")]),
    Claim("Dividing Q by its mean magnitude helps RCAC", [("rcac-h-normalized", "rcac-h-fixed")]),
    Claim("Weighted tree transitions help RCAC", [("rcac-h-weighted-tree", "rcac-h-fixed")]),
    Claim("Averaging over each row helps RCAC", [("rcac-h-mean", "rcac-h-fixed")]),
)
