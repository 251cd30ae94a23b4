"""Unit propagation of clauses with two watched literals, and bound propagation of rows."""

import numpy as np

from branchwise.inference.state import NONE, State, raise_bound
from branchwise.jit import jit_function, without_refcount

FIXPOINT, TRAIL_FULL = 2**40, 2**40 + 1


@jit_function
def propagate(state: State) -> int:
    """Return `FIXPOINT`, `TRAIL_FULL`, or the violated clause or row as a reason."""
    state = without_refcount(state)
    counters, result = state.counters[0], FIXPOINT
    while result == FIXPOINT:
        if counters.trail_size + len(state.views) + counters.clause_count >= len(state.trail):
            return TRAIL_FULL
        if counters.propagated_count < counters.trail_size:
            counters.propagated_count += 1
            result = _propagate_clauses(state, counters.propagated_count - 1)
        elif counters.first_queued != NONE:
            result = _propagate_row(state, counters.first_queued)
        else:
            break
    return result


@jit_function
def watch_literal(state: State, clause_index: int, slot: int) -> None:
    state = without_refcount(state)
    start, watch_index = state.clauses[clause_index].start, 2 * clause_index + slot
    literal, other = state.literals[start + slot], state.literals[start + 1 - slot]
    watch, negation = state.watches[watch_index], state.views[literal.view_index ^ 1]
    watch.next, watch.threshold = negation.watch, -literal.value
    watch.blocker_view, watch.blocker_value = other.view_index, other.value
    negation.watch = watch_index


@jit_function
def swap_literals(literals: np.ndarray, first_index: int, second_index: int) -> None:
    literals = without_refcount(literals)
    first, second = literals[first_index], literals[second_index]
    first.view_index, first.value, second.view_index, second.value = (
        second.view_index, second.value, first.view_index, first.value,
    )  # fmt: skip


@jit_function
def _propagate_clauses(state: State, entry_index: int) -> int:
    state = without_refcount(state)
    views, literals, entry = state.views, state.literals, state.trail[entry_index]
    record, previous_index, work = views[entry.view_index], NONE, 0
    bound, next_index = record.bound, np.int64(record.watch).item()
    while next_index != NONE:
        index, watch = next_index, state.watches[next_index]
        next_index = np.int64(watch.next).item()
        work += 1
        is_falsified = entry.previous_bound <= watch.threshold < bound
        if is_falsified and views[watch.blocker_view].bound < watch.blocker_value:
            clause, slot = state.clauses[index >> 1], index & 1
            other = literals[clause.start + 1 - slot]
            watch.blocker_view, watch.blocker_value = other.view_index, other.value
            if views[other.view_index].bound < other.value:
                position = np.intp(clause.start + 2)
                while (
                    position < clause.end
                    and views[literals[position].view_index ^ 1].bound > -literals[position].value
                ):
                    position += 1
                work += position - clause.start
                if position < clause.end:
                    if previous_index == NONE:
                        record.watch = next_index
                    else:
                        state.watches[previous_index].next = next_index
                    swap_literals(literals, clause.start + slot, position)
                    watch_literal(state, index >> 1, slot)
                    continue
                if views[other.view_index ^ 1].bound > -other.value:
                    return index >> 1
                raise_bound(state, np.intp(other.view_index), np.intp(other.value), index >> 1)
        previous_index = index
    state.counters[0].work += work
    return FIXPOINT


@jit_function
def _propagate_row(state: State, row_index: int) -> int:
    state = without_refcount(state)
    row, counters, reason = state.rows[row_index], state.counters[0], NONE - 1 - row_index
    row.is_queued, counters.first_queued = False, row.next_queued
    if row.slack < 0:
        return reason
    counters.work += row.end - row.start
    for position in range(row.start, row.end):
        term = state.terms[position]
        view = np.intp(term.index)
        lower, upper = state.views[view].bound, -state.views[view ^ 1].bound
        if term.coefficient * (upper - lower) > row.slack:
            raise_bound(state, view ^ 1, -lower - row.slack // term.coefficient, reason)
    return FIXPOINT
