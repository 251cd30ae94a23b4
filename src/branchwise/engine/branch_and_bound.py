"""Processing one node."""

import numpy as np

from branchwise.engine.basis import Basis, count_bytes
from branchwise.engine.candidate_features import add_network_features, compute_heuristic_features
from branchwise.engine.candidates import compute_fractionality, compute_fractions, select_candidates
from branchwise.engine.children import (
    CUTOFF_OVERSHOOT,
    MAX_REPAIR_COUNT,
    NO_COLUMN,
    Child,
    Solver,
    is_primal_feasible,
    load_node,
    solve_child,
)
from branchwise.engine.lp import compute_objective
from branchwise.engine.network import compute_scores
from branchwise.engine.pool import push_node
from branchwise.engine.pseudocosts import get_typical_gain
from branchwise.engine.schema import HEADER, Control, Feature, Header
from branchwise.engine.simd import find_positive_maximum
from branchwise.engine.solution import compute_solution
from branchwise.engine.state import Branch, Node, OpenNode, Search
from branchwise.engine.strong_branching import select_by_strong_branching
from branchwise.engine.structs import FloatMatrix, Floats, acquire_lock, release_lock
from branchwise.jit import jit_function

_GOLDEN_RATIO = (5**0.5 - 1) / 2


@jit_function
def process_node(search: Search, solver: Solver, node: Node, thread: int) -> None:
    """Prune `node`, replace it by its children, or leave it open."""
    basis, bound, solver.cutoff = node.basis, node.bound, search.cutoff
    for attempt in range(MAX_REPAIR_COUNT):
        # A lower cutoff can fix more columns.
        is_current = attempt == 0 and node.cutoff == solver.cutoff
        loaded_bound = load_node(solver, basis, np.bool_(False), bound if is_current else -np.inf)
        bound = max(bound, loaded_bound)
        if not -np.inf < loaded_bound < solver.cutoff:
            break
        gap, fractions = _compute_gap(solver, basis, bound), compute_fractions(solver.lp, basis)
        is_integral = find_positive_maximum(fractions, len(fractions)) < 0
        if is_integral and is_primal_feasible(basis):
            _offer_solution(search, basis, node.branch_index)
            break
        if not is_integral:
            _branch(search, solver, node, basis, fractions, bound, gap, thread)
            return
        child = solve_child(solver, basis, np.intp(NO_COLUMN), np.bool_(False), gap)
        basis, bound = child.basis, max(bound, child.bound)
        if not child.is_optimal:
            break
    if bound < solver.cutoff:
        acquire_lock(search.lock)
        search.open_nodes.append(OpenNode(node.branch_index, bound))
        release_lock(search.lock)


@jit_function
def _branch(
    search: Search,
    solver: Solver,
    node: Node,
    basis: Basis,
    fractions: Floats,
    bound: float,
    gap: float,
    thread: int,
) -> None:
    lp, simplex = solver.lp, solver.simplex
    network, pseudocosts = search.network, search.pseudocosts
    unit, label_probability = get_typical_gain(pseudocosts, gap), search.options.label_probability
    slots = select_candidates(basis, fractions, pseudocosts, unit)
    record = compute_heuristic_features(simplex, lp, basis, slots, pseudocosts, unit)
    if len(network.first) or label_probability >= 0:
        counts, root_values = pseudocosts.counts, search.root_values
        add_network_features(record, lp, basis, slots, counts, root_values, unit, gap, node.depth)
    if len(network.first):
        scores = compute_scores(network, record)
    else:
        scores = record[Feature.HEURISTIC_SCORE.value].copy()
    # A sequence of low discrepancy needs no random state.
    is_labeled = (len(search.records) * _GOLDEN_RATIO) % 1 < label_probability
    action, down, up = select_by_strong_branching(
        solver, basis, slots, scores, record, pseudocosts, network.controls, gap, is_labeled
    )
    header = record[HEADER]
    header[Header.BRANCH_INDEX.value], header[Header.ACTION.value] = node.branch_index, action
    header[Header.CANDIDATE_COUNT.value], header[Header.IS_LABELED.value] = len(slots), is_labeled
    header[Header.TYPICAL_GAIN.value], header[Header.DEPTH_ESTIMATE.value] = unit, gap / unit
    header[Header.CUTOFF.value] = solver.cutoff - search.root_bound
    column = basis.inverse.columns[slots[action]]
    _add_children(
        search, node, (down, up), column, basis.values[column], bound, unit, record, thread
    )


@jit_function
def _add_children(
    search: Search,
    node: Node,
    children: tuple[Child, Child],
    column: int,
    value: float,
    parent_bound: float,
    unit: float,
    record: FloatMatrix,
    thread: int,
) -> None:
    lp, controls = search.lp, search.network.controls
    priorities, floor, cutoff = np.full(2, np.inf), np.floor(value), search.cutoff
    for side in range(2):
        if children[side].bound < cutoff and children[side].is_optimal:
            fractionality = compute_fractionality(lp, children[side].basis)
            record[HEADER, Header.DOWN_FRACTIONALITY.value + side] = fractionality
            priorities[side] = children[side].bound + unit * (
                controls[Control.FRACTIONALITY.value] * fractionality
                + controls[Control.DOWN_CHILD.value] * (1 - side)
                + controls[Control.DISTANCE.value] * abs(floor + side - value)
            )
    first_side = int(priorities[1] <= priorities[0])
    acquire_lock(search.lock)
    record[HEADER, Header.CHILD_INDEX.value] = index = len(search.branches)
    for side in range(2):
        search.branches.append(Branch(node.branch_index, column, side == 1, floor + side))
    for side in 1 - first_side, first_side:
        basis, _, _, bound = children[side]
        bound, depth = max(bound, parent_bound), node.depth + 1
        if priorities[side] < np.inf:
            priority, byte_count = priorities[side], count_bytes(basis)
            child = Node(basis, bound, cutoff, index + side, depth, priority, thread, byte_count)
            push_node(search, child, side == first_side, unit)
        elif bound < cutoff:
            search.open_nodes.append(OpenNode(index + side, bound))
    if search.options.label_probability >= 0:
        search.records.append(record)
    release_lock(search.lock)


@jit_function
def _compute_gap(solver: Solver, basis: Basis, bound: float) -> float:
    """Return the objective gain at which a child is expected to be pruned."""
    error = abs(compute_objective(solver.lp, basis.values) - bound)
    return CUTOFF_OVERSHOOT * (solver.cutoff - bound) + error


@jit_function
def _offer_solution(search: Search, basis: Basis, branch_index: int) -> None:
    values = compute_solution(search.lp, basis)
    if len(values) and compute_objective(search.lp, values) < search.cutoff:
        values[-1] = branch_index
        acquire_lock(search.lock)
        search.solutions.append(values)
        release_lock(search.lock)
