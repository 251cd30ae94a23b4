"""Selecting array entries in compiled code."""

import numpy as np

from branchwise.jit import jit_function


@jit_function
def select_top_k(scores: np.ndarray, k: int) -> np.ndarray:
    """Return the indices of the `k` largest `scores` in descending order, and set those to -inf."""
    indices = np.zeros(min(k, len(scores)), np.intp)
    for rank in range(len(indices)):
        for index in range(len(scores)):
            if scores[index] > scores[indices[rank]]:
                indices[rank] = index
        scores[indices[rank]] = -np.inf
    return indices


@jit_function
def gather(array: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return `array[indices]`, which takes numba far longer to compile."""
    result = np.empty(len(indices), array.dtype)
    for k in range(len(indices)):
        result[k] = array[indices[k]]
    return result
