"""Cut-set inequalities for networks whose arcs have fixed charges.

Take a set S of balance equations with a net demand D > 0, and a set C of its inflows x that are 0
unless their indicators y are at least 1. Then

    sum over C of y + (the other inflows) / D >= 1.

This holds for any S. A minimum cut between the supplies and one node with a demand proposes it.
"""

import numba
import numpy as np

from branchwise.cuts.buffer import BUFFER, MIN_VIOLATION, CutBuffer, add_term, finish_cut
from branchwise.cuts.flow_network import NETWORK, FlowNetwork, pair_entries
from branchwise.jit import jit_function, kernel, without_refcount

_MIN_RESIDUAL = 1e-6


def find_charged_network(network: FlowNetwork) -> FlowNetwork | None:
    """Return `network` with all of its arcs paired, or None if no such arc has an indicator."""
    columns, coefficients = network.columns, network.coefficients
    partners = pair_entries(columns, np.bincount(columns, coefficients)[columns] == 0)
    has_charge = (network.indicators[columns[partners >= 0]] >= 0).any()
    return network._replace(partners=partners) if has_charge else None


@jit_function
def _compute_capacity(network: FlowNetwork, values: np.ndarray, entry: int, demand: float) -> float:
    """Return the least that an entry can add to a cut. `demand` is negative for a supply."""
    column = network.columns[entry]
    flow, indicator = (
        network.coefficients[entry] / demand * values[column],
        network.indicators[column],
    )
    return max(flow if indicator < 0 else min(flow, values[indicator]), 0.0)


@jit_function
def _find_path(
    network: FlowNetwork,
    values: np.ndarray,
    sink: int,
    flows: np.ndarray,
    parents: np.ndarray,
    queue: np.ndarray,
) -> tuple[int, int]:
    """Search breadth first. Return the number of queued rows, and a source's entry or else -1."""
    network, demand = without_refcount(network), network.demands[sink]
    queue[0], parents[sink], size, head, source_entry = sink, len(flows), 1, 0, -1
    while head < size and source_entry < 0:
        for entry in range(network.starts[queue[head]], network.starts[queue[head] + 1]):
            partner = network.partners[entry]
            if _compute_capacity(network, values, entry, demand) - flows[entry] < _MIN_RESIDUAL:
                continue
            if partner < 0 or network.demands[network.rows[partner]] * demand < 0:
                source_entry = entry
            elif parents[network.rows[partner]] < 0:
                queue[size], parents[network.rows[partner]] = network.rows[partner], entry
                size += 1
        head += 1
    return size, source_entry


@jit_function
def _augment_path(
    network: FlowNetwork,
    values: np.ndarray,
    demand: float,
    flows: np.ndarray,
    parents: np.ndarray,
    source_entry: int,
) -> float:
    """Add the path's least residual capacity to its `flows`, and return that amount."""
    network, amount, entry = without_refcount(network), 1.0, source_entry
    while entry < len(flows):
        amount = min(amount, _compute_capacity(network, values, entry, demand) - flows[entry])
        entry = parents[network.rows[entry]]
    entry = source_entry
    while entry < len(flows):
        flows[entry] += amount
        if network.partners[entry] >= 0:
            flows[network.partners[entry]] -= amount
        entry = parents[network.rows[entry]]
    return amount


@jit_function
def _find_min_cut(
    network: FlowNetwork,
    values: np.ndarray,
    sink: int,
    flows: np.ndarray,
    parents: np.ndarray,
    queue: np.ndarray,
) -> int:
    """Return the size of a violated set around `sink`, whose rows start `queue`, or else 0.

    `flows` holds each entry's net inflow, and `parents` each queued row's entry towards `sink`.
    Only the set's `parents` are left non-negative.
    """
    network, total = without_refcount(network), 0.0
    while total < 1 - MIN_VIOLATION:
        size, source_entry = _find_path(network, values, sink, flows, parents, queue)
        if source_entry < 0:
            return size
        total += _augment_path(network, values, network.demands[sink], flows, parents, source_entry)
        parents[queue[:size]] = -1
    return 0


@jit_function
def _write_cut(
    network: FlowNetwork,
    values: np.ndarray,
    rows: np.ndarray,
    parents: np.ndarray,
    buffer: CutBuffer,
) -> None:
    network, demand = without_refcount(network), network.demands[rows].sum()
    for row in rows:
        for entry in range(network.starts[row], network.starts[row + 1]):
            partner, column = network.partners[entry], network.columns[entry]
            weight, indicator = network.coefficients[entry] / demand, network.indicators[column]
            if weight < 0 or (partner >= 0 and parents[network.rows[partner]] >= 0):
                continue
            if indicator >= 0 and values[indicator] <= weight * values[column]:
                add_term(buffer, indicator, -1.0)
            else:
                add_term(buffer, column, -weight)
    finish_cut(buffer, -1.0)


@kernel(NETWORK, numba.float64[::1], BUFFER, nogil=True)
def separate_cut_sets(network: FlowNetwork, values: np.ndarray, buffer: CutBuffer) -> None:
    """Write the cut nearest to each node with a demand or supply that no earlier set holds."""
    row_count = len(network.demands)
    flows, is_covered = np.zeros(len(network.columns)), np.zeros(row_count, np.bool_)
    parents, queue = np.full(row_count, -1), np.empty(row_count, np.intp)
    for sink in range(row_count):
        if abs(network.demands[sink]) > _MIN_RESIDUAL and not is_covered[sink]:
            flows[:] = 0
            rows = queue[: _find_min_cut(network, values, sink, flows, parents, queue)]
            if len(rows):
                _write_cut(network, values, rows, parents, buffer)
                parents[rows], is_covered[rows] = -1, True
