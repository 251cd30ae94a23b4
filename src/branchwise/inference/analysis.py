"""Learning a clause from a conflict, at its first unique implication point."""

import numpy as np

from branchwise.inference.propagation import swap_literals, watch_literal
from branchwise.inference.state import NONE, State, backtrack, raise_bound, sift_up
from branchwise.jit import jit_function, without_refcount


@jit_function
def learn_clause(state: State, conflict: int, antecedents: np.ndarray, marked: np.ndarray) -> bool:
    """Add the clause, backjump and assert it. Return False if the conflict needs no decision."""
    state = without_refcount(state)
    antecedents, marked = without_refcount(antecedents), without_refcount(marked)
    trail, levels, counters = state.trail, state.levels, state.counters[0]
    index, marked_count = counters.trail_size, 0
    count = _explain(state, conflict, index, antecedents)
    while True:
        for k in range(count):
            marked_count = _mark(
                state, antecedents[k].view_index, antecedents[k].value, marked, marked_count
            )
        index -= 1
        while index >= 0 and not trail[index].is_marked:
            index -= 1
        if index < 0:
            return False
        entry = trail[index]
        if levels[entry.level].marked_count == 1:
            break
        entry.is_marked = False
        levels[entry.level].marked_count -= 1
        count = _explain(state, np.intp(entry.reason), index, antecedents)

    # Of several bounds on a view, the last implies the others.
    for k in range(marked_count):
        entry = trail[marked[k]]
        if entry.is_marked:
            record = state.views[entry.view_index]
            record.learned_entry = max(record.learned_entry, marked[k])
        entry.is_marked, levels[entry.level].marked_count = False, 0
    start, end, backjump_level = counters.literal_count, counters.literal_count + 1, 0
    for k in range(marked_count):
        entry, position = trail[marked[k]], start
        if state.views[entry.view_index].learned_entry != marked[k]:
            continue
        if marked[k] != index:
            if _is_redundant(state, np.intp(marked[k]), antecedents):
                continue
            position, end = end, end + 1
        literal = state.literals[position]
        literal.view_index, literal.value = entry.view_index ^ 1, 1 - entry.required
        if position > start and entry.level > backjump_level:
            backjump_level = entry.level
            swap_literals(state.literals, start + 1, position)
    for k in range(marked_count):
        state.views[trail[marked[k]].view_index].learned_entry = NONE
    backtrack(state, backjump_level)
    reason = append_clause(state, end, counters.conflict_count) if end > start + 1 else NONE
    literal = state.literals[start]
    raise_bound(state, np.intp(literal.view_index), np.intp(literal.value), reason)
    return True


@jit_function
def append_clause(state: State, end: int, last_use: int) -> int:
    """Make a clause of the literals from `literal_count` to `end`, and return its index."""
    state = without_refcount(state)
    counters = state.counters[0]
    index, clause = counters.clause_count, state.clauses[counters.clause_count]
    clause.start, clause.end, clause.last_use = counters.literal_count, end, last_use
    counters.clause_count, counters.literal_count = index + 1, end
    for slot in range(2):
        watch_literal(state, index, slot)
    return index


@jit_function
def _mark(state: State, view: int, value: int, marked: np.ndarray, marked_count: int) -> int:
    """Mark the trail entry that made the literal true, and raise its variable's activity."""
    state, marked = without_refcount(state), without_refcount(marked)
    index = state.views[view].entry
    while state.trail[index].previous_bound >= value:
        index = state.trail[index].previous
    entry = state.trail[index]
    if entry.is_marked:
        entry.required = max(entry.required, value)
        return marked_count
    entry.is_marked, entry.required, marked[marked_count] = True, value, index
    state.levels[entry.level].marked_count += 1
    variable = state.variables[view >> 1]
    variable.activity += state.counters[0].activity_increment
    variable.split = 1 - value if view & 1 else value
    if variable.heap_index != NONE:
        sift_up(state.heap, state.variables, np.intp(view >> 1), np.intp(variable.heap_index))
    return marked_count + 1


@jit_function
def _is_redundant(state: State, index: int, antecedents: np.ndarray) -> bool:
    """Return whether earlier entries of the learned clause imply the entry at `index`."""
    state, antecedents = without_refcount(state), without_refcount(antecedents)
    reason = np.intp(state.trail[index].reason)
    if reason == NONE:
        return False
    for k in range(_explain(state, reason, index, antecedents)):
        other = state.views[antecedents[k].view_index].learned_entry
        if not (0 <= other < index and state.trail[other].required >= antecedents[k].value):
            return False
    return True


@jit_function
def _explain(state: State, reason: int, index: int, antecedents: np.ndarray) -> int:
    """Write literals that imply the entry's `required` bound, or a conflict at the trail's end.

    They were true before `index`, and are not true at the root. Return their count.
    """
    state, antecedents = without_refcount(state), without_refcount(antecedents)
    views, counters, count = state.views, state.counters[0], 0
    implied_view = state.trail[index].view_index if index < counters.trail_size else NONE
    if reason > NONE:
        clause = state.clauses[reason]
        clause.last_use = counters.conflict_count
        counters.work += clause.end - clause.start
        for position in range(clause.start, clause.end):
            literal = state.literals[position]
            antecedents[count].view_index, antecedents[count].value = (
                literal.view_index ^ 1,
                1 - literal.value,
            )
            is_root = views[literal.view_index ^ 1].root_bound > -literal.value
            count += literal.view_index != implied_view and not is_root
        return count

    row = state.rows[NONE - 1 - reason]
    counters.work += 2 * (row.end - row.start)
    excess = -row.rhs - 1
    for position in range(row.start, row.end):
        term, literal = state.terms[position], antecedents[position - row.start]
        literal.value, entry_index = views[term.index].bound, views[term.index].entry
        while entry_index >= index:
            entry = state.trail[entry_index]
            literal.value, entry_index = entry.previous_bound, entry.previous
        if term.index ^ 1 == implied_view:
            literal.value = 1 - state.trail[index].required
        excess += term.coefficient * literal.value
    # The row is violated by more than is needed, so some bounds can be weakened or dropped.
    for position in range(row.start, row.end):
        term, value = state.terms[position], antecedents[position - row.start].value
        increase = value - views[term.index].root_bound
        if term.index ^ 1 != implied_view and increase > 0:
            decrease = min(increase, excess // term.coefficient)
            excess -= decrease * term.coefficient
            antecedents[count].view_index, antecedents[count].value = term.index, value - decrease
            count += decrease < increase
    return count
