"""The nodes that wait to be processed, and their order.

A thread dives while its nodes are nearly as promising as any, and queues their siblings. Small
subtrees, and all of them once the queue is full, are searched depth first. A thread with no node of
its own takes the best queued one, or else steals the oldest of another thread.
"""

import numpy as np

from branchwise.engine.schema import MAX_RECORD_COUNT
from branchwise.engine.state import NO_OWNER, Node, Search
from branchwise.engine.structs import acquire_lock, release_lock
from branchwise.jit import jit_function

HAS_NODE, IS_IDLE, IS_FINISHED = range(3)
_MAX_QUEUED_COUNT = 1000
# In typical gains: the least cutoff gap of a queued node, and how far a dive may trail the best.
_MIN_QUEUED_GAP, _MAX_DIVE_DEFICIT = 1.0, 2.0
_NODES_PER_UNRESOLVED_NODE, _MIN_UNRESOLVED_LIMIT = 50, 100
_BRANCH_BYTES = 64


@jit_function
def take_node(search: Search, thread: int) -> tuple[int, Node | None]:
    """Remove the next node for `thread` from the pool. It is active until `finish_node`."""
    pool, node, active_count = search.pool, None, 0
    acquire_lock(search.lock)
    for bound in search.active_bounds:
        active_count += bound < np.inf
    while pool and node is None and _is_within_limits(search, active_count):
        # numba's `pop(index)` leaves a stale reference behind, which the next append releases.
        start = _find_next_index(pool, thread)
        candidate = pool[start]
        for index in range(start, len(pool) - 1):
            pool[index] = pool[index + 1]
        pool.pop()
        search.pool_bytes -= candidate.byte_count
        if candidate.bound < search.cutoff:
            node, search.active_bounds[thread] = candidate, candidate.bound
    release_lock(search.lock)
    return HAS_NODE if node is not None else IS_IDLE if active_count else IS_FINISHED, node


@jit_function
def finish_node(search: Search, thread: int, work: float) -> None:
    acquire_lock(search.lock)
    search.active_bounds[thread] = np.inf
    search.work += work
    release_lock(search.lock)


@jit_function
def push_node(search: Search, node: Node, is_next: bool, typical_gain: float) -> None:
    """Add `node`, whose owner keeps it unless it is queued. The caller must hold the lock."""
    pool, options = search.pool, search.options
    is_queued = (
        options.is_best_first
        and len(pool) < _MAX_QUEUED_COUNT
        and 2 * search.pool_bytes < options.byte_limit
        and search.cutoff - node.bound > _MIN_QUEUED_GAP * typical_gain
    )
    if is_queued and is_next:
        min_priority = np.inf
        for index in range(len(pool)):
            min_priority = min(min_priority, pool[index].priority)
        is_queued = node.priority > min_priority + _MAX_DIVE_DEFICIT * typical_gain
    basis, bound, cutoff, branch_index, depth, priority, owner, byte_count = node
    owner = NO_OWNER if is_queued else owner
    pool.append(Node(basis, bound, cutoff, branch_index, depth, priority, owner, byte_count))
    search.pool_bytes += byte_count


@jit_function
def _find_next_index(pool: list[Node], thread: int) -> int:
    best_index, min_priority = 0, np.inf
    for index in range(len(pool) - 1, -1, -1):
        owner, priority = pool[index].owner, pool[index].priority
        if owner == thread:
            return index
        if owner == NO_OWNER and priority < min_priority:
            best_index, min_priority = index, priority
    return best_index


@jit_function
def _is_within_limits(search: Search, active_count: int) -> bool:
    """Nodes that the engine could not resolve are a limit too, since SCIP may learn from them."""
    node_count, options = len(search.branches), search.options
    max_unresolved_count = _MIN_UNRESOLVED_LIMIT + node_count // _NODES_PER_UNRESOLVED_NODE
    return (
        node_count + 2 * (active_count + 1) <= options.node_limit
        and search.pool_bytes + _BRANCH_BYTES * node_count <= options.byte_limit
        and len(search.records) < MAX_RECORD_COUNT
        and len(search.open_nodes) <= min(max_unresolved_count, _MAX_QUEUED_COUNT)
    )
