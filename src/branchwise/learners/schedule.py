"""The options of the training loop. The studies' specifications read them without torch."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec

from branchwise.validation import NonNegativeFloat, PositiveInt

TransitionForm = Literal["sequence", "tree", "weighted-tree", "score"]


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """Adam, with the rate reduced on a plateau. The defaults are those of Gasse et al."""

    rate: NonNegativeFloat = 1e-3
    batch_size: PositiveInt = 32
    batches: PositiveInt = 312
    """Updates in an epoch."""
    epochs: PositiveInt = 1000
    cut_after: PositiveInt = 10
    """Epochs without a better validation before the rate is divided by 5."""
    stop_after: PositiveInt = 20
    clip: NonNegativeFloat | None = None
    weight_decay: NonNegativeFloat = 0.0
    anneal: bool = False
    """Lower the rate along a cosine over all the epochs."""
    seconds: Annotated[float, msgspec.Meta(gt=0)] = math.inf
    """The time limit. Annealing follows the elapsed fraction of it, or of the updates if larger."""


@dataclass(frozen=True, kw_only=True)
class OfflineSchedule(Schedule):
    """The schedule of the RCAC paper."""

    rate: NonNegativeFloat = 1e-4
    batches: PositiveInt = 624
    epochs: PositiveInt = 100
    cut_after: PositiveInt = 3
    stop_after: PositiveInt = 5
    clip: NonNegativeFloat | None = 1.0
    transitions: TransitionForm = "sequence"
    """`sequence` for the paper's next state and reward, `tree` for the node's children,
    `weighted-tree` to weight the weaker child's gain more, or `score` for one step that is rewarded
    by the action's strong branching score."""
