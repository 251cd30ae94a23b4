"""Choosing among ranked candidates, by solving the children of as many as repay that."""

import numpy as np

from branchwise.engine.basis import Basis
from branchwise.engine.children import Child, Solver, solve_child
from branchwise.engine.pseudocosts import Pseudocosts, update_pseudocost
from branchwise.engine.schema import (
    DOWN_GAIN,
    DOWN_WORK,
    MAX_TRY_COUNT,
    MAX_TRY_DEPTH,
    MIN_GAIN_FRACTION,
    Control,
)
from branchwise.engine.structs import FloatMatrix, Floats, Indices
from branchwise.jit import jit_function


@jit_function
def select_by_strong_branching(
    solver: Solver,
    basis: Basis,
    slots: Indices,
    scores: Floats,
    record: FloatMatrix,
    pseudocosts: Pseudocosts,
    controls: Floats,
    cutoff_gap: float,
    is_labeled: bool,
) -> tuple[int, Child, Child]:
    """Return the best tried index into `slots` by the product score, with its down and up child.

    Candidates are tried by descending `scores`, which this overwrites. `record` gets their gains.
    """
    min_gain, best_index, best_product, top_score = MIN_GAIN_FRACTION * cutoff_gap, 0, 0.0, 0.0
    best_down = best_up = down = up = Child(basis, False, 0.0, 0.0)
    for rank in range(len(slots) if is_labeled else min(len(slots), MAX_TRY_COUNT)):
        index = 0
        for k in range(len(slots)):
            index = k if scores[k] > scores[index] else index
        top_score = top_score if rank else scores[index]
        deficit, scores[index] = top_score - scores[index], -np.inf
        min_depth = (
            controls[Control.TRY_DEPTH.value] + controls[Control.TRY_DEFICIT.value] * deficit
        )
        is_worthwhile = min_depth + rank < cutoff_gap / np.sqrt(best_product) < MAX_TRY_DEPTH
        if rank and not (is_labeled or is_worthwhile):
            break
        column = basis.inverse.columns[slots[index]]
        fraction = basis.values[column] - np.floor(basis.values[column])
        for side in range(2):
            start_work, down = solver.work, up
            up = solve_child(solver, basis, column, side == 1, cutoff_gap)
            record[DOWN_GAIN + side, index] = up.gain / cutoff_gap
            record[DOWN_WORK + side, index] = solver.work - start_work
            # Labels must not teach the pseudocosts more than an ordinary search would.
            if not (rank and is_labeled):
                update_pseudocost(pseudocosts, column, side - fraction, up.gain)
        product = (down.gain + min_gain) * (up.gain + min_gain)
        if not rank or product > best_product:
            best_index, best_product, best_down, best_up = index, product, down, up
    return best_index, best_down, best_up
