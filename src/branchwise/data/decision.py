"""One recorded branching decision."""

from dataclasses import dataclass

import numpy as np

from branchwise.features.extra import get_feature_function
from branchwise.features.observation import BipartiteState

TIE_TOLERANCE = 1 - 1e-6
"""A strong branching score of at least this fraction of the maximum counts as a tie."""
FEATURE_SETS = ("local", "graph")
EXTENDED = "extended"
"""The graph feature set, with the user's extra features appended to each variable's."""


def get_feature_set(rule: object) -> str:
    """Return the feature set that a user-defined module or function reads."""
    return EXTENDED if get_feature_function(rule) else "graph"


@dataclass(frozen=True)
class LocalState:
    features: np.ndarray
    """One row for each candidate."""
    shortlist: np.ndarray
    """The candidates, in ascending order, that have tableau features. The action is among them."""
    tableau: np.ndarray


@dataclass(frozen=True)
class Decision:
    action: int
    """The index of the selected variable among the candidates."""
    gains: np.ndarray
    """Each candidate's down and up strong branching gain, or zeros without strong branching."""
    local: LocalState | None = None
    graph: BipartiteState | None = None
    extra_features: np.ndarray | None = None
    """For writing only. Reading the feature set `EXTENDED` appends them to `graph`."""


@dataclass(frozen=True)
class TreePosition:
    """Where in the search a decision was made. Bounds are in the minimized original objective."""

    parent: int
    """The recorded decision that created this node, or -1."""
    lp_bound: float
    dual_bound: float
