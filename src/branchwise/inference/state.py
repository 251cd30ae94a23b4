"""The solver's state, and the changes of bounds on its trail.

Every bound is the lower bound of a view: view 2 * j is variable j, and view 2 * j + 1 its negation.
A literal says that a view is at least a value.
"""

from typing import NamedTuple

import numpy as np

from branchwise.jit import jit_function, without_refcount

NONE = -1
"""No index. As a reason, it marks a decision; `NONE - 1 - i` is row i, and others are clauses."""


def _create_record(**fields: type) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


_INT, _LONG = np.int32, np.int64
VIEW = _create_record(
    bound=_INT, root_bound=_INT, entry=_INT, watch=_INT, start=_INT, end=_INT, learned_entry=_INT
)
VARIABLE = _create_record(activity=np.float64, heap_index=_INT, phase=_INT, split=_INT)
ENTRY = _create_record(
    view_index=_INT, previous_bound=_INT, previous=_INT, reason=_INT, level=_INT, required=_INT,
    is_marked=np.bool_,
)  # fmt: skip
LEVEL = _create_record(start=_INT, marked_count=_INT)
ROW = _create_record(
    rhs=_LONG, slack=_LONG, max_range=_LONG, start=_INT, end=_INT, next_queued=_INT,
    is_queued=np.bool_,
)  # fmt: skip
TERM = _create_record(coefficient=_LONG, index=_INT)
LITERAL = _create_record(view_index=_INT, value=_INT)
CLAUSE = _create_record(start=_INT, end=_INT, last_use=_LONG)
WATCH = _create_record(next=_INT, threshold=_INT, blocker_view=_INT, blocker_value=_INT)
COUNTERS = _create_record(
    trail_size=_LONG, propagated_count=_LONG, level=_LONG, heap_size=_LONG, clause_count=_LONG,
    literal_count=_LONG, fixed_clause_count=_LONG, max_clause_count=_LONG, first_queued=_LONG,
    last_queued=_LONG, conflict_count=_LONG, restart_count=_LONG, next_restart=_LONG, work=_LONG,
    activity_increment=np.float64, has_solution=np.bool_,
)  # fmt: skip


class State(NamedTuple):
    counters: np.ndarray
    views: np.ndarray
    """`start:end` are the view's occurrences in `terms`, whose `index` is then a row."""
    variables: np.ndarray
    heap: np.ndarray
    trail: np.ndarray
    levels: np.ndarray
    rows: np.ndarray
    """`start:end` are the row's `terms`: positive coefficients, whose `index` is a view."""
    terms: np.ndarray
    clauses: np.ndarray
    literals: np.ndarray
    watches: np.ndarray
    """Watch 2 * c + k is on literal k of clause c, which is false above `threshold`."""


@jit_function
def raise_bound(state: State, view: int, value: int, reason: int) -> None:
    state = without_refcount(state)
    counters, record = state.counters[0], state.views[view]
    entry, increase = state.trail[counters.trail_size], value - record.bound
    entry.view_index, entry.previous_bound, entry.previous = view, record.bound, record.entry
    entry.reason, entry.level, entry.is_marked = reason, counters.level, False
    record.bound, record.entry = value, counters.trail_size
    counters.trail_size += 1
    counters.work += 8 + record.end - record.start
    for position in range(record.start, record.end):
        term = state.terms[position]
        row = state.rows[term.index]
        row.slack -= term.coefficient * increase
        if row.slack < row.max_range and not row.is_queued:
            row.is_queued, row.next_queued = True, NONE
            if counters.first_queued == NONE:
                counters.first_queued = term.index
            else:
                state.rows[counters.last_queued].next_queued = term.index
            counters.last_queued = term.index


@jit_function
def backtrack(state: State, level: int) -> None:
    state = without_refcount(state)
    counters = state.counters[0]
    if counters.level <= level:
        return
    while counters.first_queued != NONE:
        row = state.rows[counters.first_queued]
        row.is_queued, counters.first_queued = False, row.next_queued
    size = state.levels[level + 1].start
    for index in range(counters.trail_size - 1, size - 1, -1):
        entry = state.trail[index]
        record = state.views[entry.view_index]
        increase = record.bound - entry.previous_bound
        for position in range(record.start, record.end):
            term = state.terms[position]
            state.rows[term.index].slack += term.coefficient * increase
        variable = entry.view_index >> 1
        # Until there is a solution to stay near, each variable returns to its last value.
        if not counters.has_solution and record.bound == -state.views[entry.view_index ^ 1].bound:
            state.variables[variable].phase = state.views[2 * variable].bound
        record.bound, record.entry = entry.previous_bound, entry.previous
        if state.variables[variable].heap_index == NONE:
            counters.heap_size += 1
            sift_up(state.heap, state.variables, variable, counters.heap_size - 1)
    counters.trail_size = counters.propagated_count = size
    counters.level = level


@jit_function
def sift_up(heap: np.ndarray, variables: np.ndarray, variable: int, index: int) -> None:
    heap, variables = without_refcount(heap), without_refcount(variables)
    while index and variables[heap[(index - 1) >> 1]].activity < variables[variable].activity:
        heap[index] = heap[(index - 1) >> 1]
        variables[heap[index]].heap_index = index
        index = (index - 1) >> 1
    heap[index], variables[variable].heap_index = variable, index


@jit_function
def pop_heap(heap: np.ndarray, variables: np.ndarray, size: int) -> None:
    """Remove the most active variable, which leaves `size` in the heap."""
    heap, variables = without_refcount(heap), without_refcount(variables)
    top, index = heap[0], 0
    while 2 * index + 1 < size:
        child = 2 * index + 1
        if child + 1 < size:
            child += variables[heap[child + 1]].activity > variables[heap[child]].activity
        heap[index] = heap[child]
        variables[heap[index]].heap_index = index
        index = child
    sift_up(heap, variables, np.intp(heap[size]), index)
    variables[top].heap_index = NONE
