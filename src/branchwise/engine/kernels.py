"""The engine's entry points. They are separate kernels, so that they compile in parallel."""

import numpy as np
from numba import float64, intp

from branchwise.engine.basis import create_basis
from branchwise.engine.branch_and_bound import process_node
from branchwise.engine.children import create_solver
from branchwise.engine.lp import BasicSolution, LinearProgram
from branchwise.engine.network import EngineNetwork
from branchwise.engine.pool import HAS_NODE, finish_node, take_node
from branchwise.engine.preparation import add_columns, bound_by_objective, set_row_steps
from branchwise.engine.pseudocosts import Pseudocosts
from branchwise.engine.safe_bound import compute_safe_bound
from branchwise.engine.state import ROOT, SEARCH, Branch, Node, OpenNode, Options, Search
from branchwise.engine.structs import acquire_lock, create_struct, get_numba_type, release_lock
from branchwise.jit import kernel, without_refcount

_INPUT_TYPES = map(
    get_numba_type, (LinearProgram, BasicSolution, Pseudocosts, EngineNetwork, Options)
)


@kernel(*_INPUT_TYPES, float64)
def create_search(
    rows: LinearProgram,
    start: BasicSolution,
    pseudocosts: Pseudocosts,
    network: EngineNetwork,
    options: Options,
    cutoff: float,
) -> Search:
    """The matrix of `rows` holds only the rows. Its arrays and `pseudocosts` change in place."""
    costs, constant, lower, upper, steps, priorities, tolerances, matrix = rows
    matrix = add_columns(matrix, len(costs))
    set_row_steps(steps, matrix, len(costs))
    lp = LinearProgram(costs, constant, lower, upper, steps, priorities, tolerances, matrix)
    bound_by_objective(lp, cutoff)
    basis = create_basis(start.statuses, lower, upper, start.values, start.reduced_costs)
    bound = compute_safe_bound(lp, basis.reduced_costs, basis.lower, basis.upper, cutoff)
    search = create_struct(SEARCH)
    search.owned = owned = lp, network, pseudocosts
    search.lp, search.network, search.pseudocosts = without_refcount(owned)
    search.root_values, search.root_bound = start.values, bound
    search.options, search.cutoff = options, cutoff
    search.lock, search.active_bounds = np.zeros(1, np.intp), np.full(options.thread_count, np.inf)
    search.pool = [Node(basis, bound, np.inf, ROOT, 0, bound, 0, 0)]
    # numba infers the type of an empty list from the element of its comprehension.
    search.branches = [Branch(ROOT, 0, False, 0.0) for _ in range(0)]
    search.open_nodes = [OpenNode(ROOT, 0.0) for _ in range(0)]
    search.solutions = [costs for _ in range(0)]
    search.records = [network.first for _ in range(0)]
    return search


@kernel(SEARCH, intp, float64, nogil=True)
def process_nodes(search: Search, thread: int, max_work: float) -> int:
    """Process nodes for `max_work`, and return the pool's status. Thread 0 stops at a solution."""
    solver, status = create_solver(search.lp), HAS_NODE
    while solver.work < max_work and not (thread == 0 and search.solutions):
        status, node = take_node(search, thread)
        if node is None:
            break
        start_work = solver.work
        process_node(search, solver, node, thread)
        finish_node(search, thread, solver.work - start_work)
    return status


@kernel(SEARCH, float64)
def synchronize_search(search: Search, cutoff: float) -> tuple:
    """Lower the cutoff. Return the dual bound, node count, open count, work, and new solutions."""
    acquire_lock(search.lock)
    search.cutoff = bound = min(search.cutoff, cutoff)
    open_nodes, count = search.open_nodes, 0
    for index in range(len(open_nodes)):
        open_nodes[count] = node = open_nodes[index]
        bound, count = min(bound, node.bound), count + (node.bound < search.cutoff)
    while len(open_nodes) > count:
        open_nodes.pop()
    for index in range(len(search.pool)):
        bound = min(bound, search.pool[index].bound)
    for active_bound in search.active_bounds:
        bound = min(bound, active_bound)
    solutions, search.solutions = search.solutions, search.solutions[:0]
    result = bound, len(search.branches), count + len(search.pool), search.work, solutions
    release_lock(search.lock)
    return result


@kernel(SEARCH)
def export_search(search: Search) -> tuple:
    """Return the branches and open nodes as matrices, and the records. No thread may be active."""
    branches = np.empty((len(search.branches), 4))
    for index, (parent_index, column, is_lower_bound, value) in enumerate(search.branches):
        branches[index, 0], branches[index, 1] = parent_index, column
        branches[index, 2], branches[index, 3] = is_lower_bound, value
    nodes, count = np.empty((len(search.open_nodes) + len(search.pool), 2)), 0
    for open_node in search.open_nodes:
        nodes[count, 0], nodes[count, 1] = open_node
        count += open_node.bound < search.cutoff
    for node in search.pool:
        nodes[count, 0], nodes[count, 1] = node.branch_index, node.bound
        count += node.bound < search.cutoff
    return branches, nodes[:count], search.records[:]
