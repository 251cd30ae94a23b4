"""The engine's limits, the names of its features and controls, and the layout of its records."""

from enum import IntEnum, auto

MAX_CANDIDATES = 32
MIN_TREE_NODE_LIMIT = 100_000
"""From this limit on, a search is expected to close its tree, so it may leave many nodes open."""
MAX_RECORD_COUNT = 4000
"""A search that records stops after this many decisions."""
MAX_TRY_COUNT = 4
MAX_TRY_DEPTH = 20
"""A subtree that seems deeper than this only indicates a poor incumbent."""
MIN_GAIN_FRACTION = 1e-4


class _Index(IntEnum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list) -> int:
        return count


class Feature(_Index):
    """Nearly all are logarithms. Each `UP_` feature directly follows its `DOWN_` one.

    Costs are relative to the typical gain of a child, so that a network suits larger models too.
    """

    # Norms of the tableau row's entries over their reduced costs plus a small, medium or large ε.
    DOWN_SMALL_NORM = auto()
    UP_SMALL_NORM = auto()
    DOWN_NORM = auto()
    UP_NORM = auto()
    DOWN_LARGE_NORM = auto()
    UP_LARGE_NORM = auto()
    DOWN_1_NORM = auto()
    UP_1_NORM = auto()
    DOWN_4_NORM = auto()
    UP_4_NORM = auto()
    DOWN_DISTANCE = auto()
    UP_DISTANCE = auto()
    DOWN_PSEUDOCOST = auto()
    UP_PSEUDOCOST = auto()
    DOWN_RECENT_PSEUDOCOST = auto()
    UP_RECENT_PSEUDOCOST = auto()
    PSEUDOCOST_COUNT = auto()
    FRACTION = auto()
    VALUE = auto()
    IS_BINARY = auto()
    ROOT_DISTANCE = auto()
    WEIGHT = auto()
    COST = auto()
    LENGTH = auto()
    TIGHT_ROW_COUNT = auto()
    DUAL_SUM = auto()
    # When the kernel's rows take the cheapest step that moves the candidate: how far it moves, how
    # far the other basic columns do, and that relative to their distances to their bounds.
    OWN_MOVE = auto()
    MOVE = auto()
    RELATIVE_MOVE = auto()
    HEURISTIC_SCORE = auto()
    # Relative to the other candidates.
    SCORE_DEFICIT = auto()
    CENTERED_DOWN_NORM = auto()
    CENTERED_UP_NORM = auto()
    CENTERED_DOWN_PSEUDOCOST = auto()
    CENTERED_UP_PSEUDOCOST = auto()
    CENTERED_WEIGHT = auto()
    CENTERED_COST = auto()
    # The same for all candidates.
    CUTOFF_GAP = auto()
    DEPTH = auto()
    ACTIVE_RATIO = auto()


FEATURE_COUNT = len(Feature)


class Control(_Index):
    """The weights of the search's other decisions."""

    # Strong branching tries another candidate if the subtree is expected to be this deep, plus this
    # much for each unit by which the candidate's score is below the best.
    TRY_DEPTH = auto()
    TRY_DEFICIT = auto()
    # A node's priority is its bound plus these multiples of the typical gain: for each unit of
    # fractionality, for being a down child, and for the distance that its branching rounded over.
    FRACTIONALITY = auto()
    DOWN_CHILD = auto()
    DISTANCE = auto()


DEFAULT_CONTROLS = 7.0, 0.0, 0.3, 1.0, 0.0

DOWN_GAIN, UP_GAIN, DOWN_WORK, UP_WORK, HEADER = range(FEATURE_COUNT, FEATURE_COUNT + 5)
"""The rows of a record that follow the features. Gains are fractions of the cutoff gap."""


class Header(_Index):
    """The entries of a record's last row. `Feature`'s rule on `UP_` entries holds here too."""

    BRANCH_INDEX = auto()
    CHILD_INDEX = auto()
    """The branch index of the down child. The up child's is the next."""
    CANDIDATE_COUNT = auto()
    ACTION = auto()
    IS_LABELED = auto()
    """Whether every candidate has gains."""
    CUTOFF = auto()
    """Relative to the root's bound."""
    TYPICAL_GAIN = auto()
    DEPTH_ESTIMATE = auto()
    """The cutoff gap, in typical gains."""
    DOWN_FRACTIONALITY = auto()
    UP_FRACTIONALITY = auto()
