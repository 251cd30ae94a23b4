"""Path inequalities for fixed-charge flows, which on stock balances are the (l, S) inequalities.

Take a path of balance equations that ends at node l, and a set C of inflows x that are 0 unless
their indicators y are at least 1. With D the demand from an inflow's node to l,

    sum over C of (x - D * y) <= the flow that leaves the path.

See Van Roy and Wolsey, Operations Research Letters 4 (1985).
"""

import numba
import numpy as np

from branchwise.cuts.buffer import BUFFER, MIN_VIOLATION, CutBuffer, add_term, finish_cut
from branchwise.cuts.flow_network import NETWORK, FlowNetwork
from branchwise.jit import jit_function, kernel, without_refcount

_MAX_PATH_LENGTH, _MAX_FIRST_ARC_COUNT = 64, 4
_MAX_SCALE = 1e4


@jit_function
def _trace_path(
    network: FlowNetwork, values: np.ndarray, first_entry: int, path: np.ndarray, scales: np.ndarray
) -> int:
    """Extend `path` backwards by its largest inflows, scaled so that they cancel.

    `path[0]` and `scales[0]` give the last node. Return the number of nodes.
    """
    network, length, entry = without_refcount(network), 1, first_entry
    while entry >= 0 and length < len(path):
        partner = network.partners[entry]
        scale = -scales[length - 1] * network.coefficients[entry] / network.coefficients[partner]
        if not 1 / _MAX_SCALE < abs(scale / scales[0]) < _MAX_SCALE:
            break
        row, entry, largest = network.rows[partner], -1, -np.inf
        path[length], scales[length] = partner, scale
        length += 1
        for other in range(network.starts[row], network.starts[row + 1]):
            is_new_inflow = network.partners[other] >= 0 and scale * network.coefficients[other] > 0
            for index in range(length if is_new_inflow else 0):
                is_new_inflow &= network.rows[path[index]] != network.rows[network.partners[other]]
            if is_new_inflow and values[network.columns[other]] > largest:
                entry, largest = other, values[network.columns[other]]
    return length


@jit_function
def _sum_path(
    network: FlowNetwork,
    values: np.ndarray,
    path: np.ndarray,
    scales: np.ndarray,
    buffer: CutBuffer,
    must_write: bool,
) -> int:
    """Return the length of the most violated prefix of `path`, or write the cut of all of it."""
    network = without_refcount(network)
    demand = violation = largest_violation = 0.0
    best_length = 0
    for index in range(len(path)):
        row, scale = network.rows[path[index]], scales[index]
        demand += scale * network.demands[row]
        entries = range(network.starts[row], network.starts[row + 1])
        # A backlog cancels against the previous node, so it counts only where a path can start.
        gain = backlog = 0.0
        for is_writing in range(1 + must_write):
            for entry in entries:
                column, coefficient = network.columns[entry], scale * network.coefficients[entry]
                flow, partner = coefficient * values[column], network.partners[entry]
                indicator, is_backlog = network.indicators[column], False
                if coefficient < 0 and partner >= 0 and index + 1 < len(path):
                    is_backlog = network.rows[partner] == network.rows[path[index + 1]] and (
                        coefficient + scales[index + 1] * network.coefficients[partner] >= 0
                    )
                if coefficient > 0:
                    excess = flow - max(demand, 0.0) * values[indicator]
                    if indicator >= 0 and excess > 0:
                        gain += excess * (1 - is_writing)
                        if is_writing and gain > backlog:
                            add_term(buffer, column, coefficient)
                            add_term(buffer, indicator, -max(demand, 0.0))
                elif is_backlog:
                    backlog -= flow * (1 - is_writing)
                    if is_writing and gain > backlog:
                        add_term(buffer, column, coefficient)
                elif index == 0 or entry != path[index]:
                    violation += flow
                    if is_writing:
                        add_term(buffer, column, coefficient)
        violation += max(gain - backlog, 0.0)
        if violation > max(largest_violation, MIN_VIOLATION * abs(demand) / (index + 1), 1e-6):
            largest_violation, best_length = violation, index + 1
    return best_length


@kernel(NETWORK, numba.float64[::1], BUFFER, nogil=True)
def separate_flow_paths(network: FlowNetwork, values: np.ndarray, buffer: CutBuffer) -> None:
    """Write the most violated cut of each path into each node, with either sign of its equation."""
    path, scales = np.empty(_MAX_PATH_LENGTH, np.intp), np.empty(_MAX_PATH_LENGTH)
    for row in range(len(network.demands)):
        start, end = network.starts[row], network.starts[row + 1]
        for sign in -1.0, 1.0:
            path[0], scales[0], path_count = start, sign, 0
            for entry in range(start, end):
                is_inflow = network.partners[entry] >= 0 and sign * network.coefficients[entry] > 0
                is_single_node = entry == end - 1 and path_count == 0
                if (is_inflow and path_count < _MAX_FIRST_ARC_COUNT) or is_single_node:
                    path_count += 1
                    length = _trace_path(network, values, entry if is_inflow else -1, path, scales)
                    length = _sum_path(
                        network, values, path[:length], scales, buffer, np.bool_(False)
                    )
                    if length:
                        _sum_path(network, values, path[:length], scales, buffer, np.bool_(True))
                        finish_cut(buffer, 0.0)
