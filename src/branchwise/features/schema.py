"""The inputs of the local network, in their stored order. This module does not import numba."""

from enum import IntEnum


class CandidateFeature(IntEnum):
    """Features before FRACTION are relative to their mean. Each _UP feature follows its _DOWN."""

    PSEUDOCOST_DOWN = 0
    PSEUDOCOST_UP = 1
    PSEUDOCOST_SCORE = 2
    COST = 3
    ROWS = 4
    TIGHT_ROWS = 5
    TIGHT_WEIGHT = 6
    DUAL_AGAINST_DOWN = 7
    DUAL_AGAINST_UP = 8
    LARGEST_DUAL = 9
    TIGHT_ROW_SHARE = 10
    TIGHT_NEIGHBOURS = 11
    DUAL_SHARE = 12
    NEIGHBOUR_DUAL = 13
    FRACTIONAL_DUAL_SHARE = 14
    TIGHT_ROW_LENGTH = 15
    INFERENCES_DOWN = 16
    INFERENCES_UP = 17
    FRACTION = 18
    DISTANCE = 19
    UNRELIABLE_DOWN = 20
    UNRELIABLE_UP = 21
    CUTOFFS_DOWN = 22
    CUTOFFS_UP = 23
    AVERAGE_SOLUTION = 24
    ROOT_SOLUTION = 25
    GAP_CLOSED_DOWN = 26
    GAP_CLOSED_UP = 27
    IS_BINARY = 28
    DEPTH = 29
    CANDIDATES = 30


class TableauFeature(IntEnum):
    """Each feature named _DOWN is followed by its counterpart for the up branch."""

    FIRST_PIVOT_DOWN = 0
    FIRST_PIVOT_UP = 1
    NORM_1_DOWN = 2
    NORM_1_UP = 3
    NORM_2_DOWN = 4
    NORM_2_UP = 5
    NORM_4_DOWN = 6
    NORM_4_UP = 7
    PSEUDOCOST_DOWN = 8
    PSEUDOCOST_UP = 9
    STEP_DOWN = 10
    STEP_UP = 11
    INVERSE_NORM = 12
    GAP = 13


CANDIDATE_FEATURE_COUNT, TABLEAU_FEATURE_COUNT = len(CandidateFeature), len(TableauFeature)
