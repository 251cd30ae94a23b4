"""The search loop, which can be paused, and the arrays that it works on."""

import numba
import numpy as np
from scipy import sparse

from branchwise.inference import state as records
from branchwise.inference.analysis import append_clause, learn_clause
from branchwise.inference.encoding import Encoding
from branchwise.inference.propagation import FIXPOINT, TRAIL_FULL, propagate
from branchwise.inference.state import NONE, State, backtrack, pop_heap, raise_bound
from branchwise.jit import jit_function, kernel, without_refcount
from branchwise.linear_problem import get_entries, reduce_rows

PAUSED, SOLUTION, EXHAUSTED, OUT_OF_MEMORY = range(4)
_RESTART_CONFLICTS, _ACTIVITY_DECAY, _MAX_ACTIVITY = 64, 0.95, 1e100
_INITIAL_LEARNED_COUNT, _LEARNED_COUNT_STEP, _MAX_LEARNED_COUNT = 3000, 300, 100_000
_MAX_LITERAL_COUNT, _MAX_TRAIL_SIZE = 4_000_000, 1_000_000
_RECORDS = {
    "counters": records.COUNTERS, "views": records.VIEW, "variables": records.VARIABLE,
    "heap": np.dtype(np.int32), "trail": records.ENTRY, "levels": records.LEVEL,
    "rows": records.ROW, "terms": records.TERM, "clauses": records.CLAUSE,
    "literals": records.LITERAL, "watches": records.WATCH,
}  # fmt: skip


class Solver:
    """Finds assignments below a cutoff that the caller lowers, until none is left."""

    def __init__(self, encoding: Encoding) -> None:
        self._encoding, self._state = encoding, _create_state(encoding)
        self._antecedents = np.zeros(len(self._state.views), records.LITERAL)
        self._marked = np.empty(len(self._state.trail), np.int32)
        self._must_restart = True

    @property
    def work(self) -> int:
        """The number of watches and terms visited, which is about proportional to time."""
        return int(self._state.counters["work"][0])

    @property
    def conflict_count(self) -> int:
        return int(self._state.counters["conflict_count"][0])

    def set_cutoff(self, max_objective: int) -> None:
        rows = self._state.rows
        decrease = max(0, int(rows["rhs"][-1]) - max_objective - int(self._encoding.rhs[-1]))
        rows["rhs"][-1] -= decrease
        rows["slack"][-1] -= decrease
        self._must_restart |= decrease > 0

    def search(self, work_limit: int) -> int:
        """Return `SOLUTION`, `EXHAUSTED`, `OUT_OF_MEMORY`, or `PAUSED` at `work_limit`."""
        must_restart, self._must_restart = self._must_restart, False
        return _search(self._state, self._antecedents, self._marked, must_restart, work_limit)

    def get_solution(self) -> np.ndarray:
        return self._encoding.decode(self._state.variables["phase"])


def _create_state(encoding: Encoding) -> State:
    rows, columns, values = get_entries(encoding.matrix)
    row_count, variable_count = encoding.matrix.shape
    shape, entries = (row_count, 2 * variable_count), (rows, 2 * columns + (values < 0))
    by_row = sparse.csr_array((abs(values).astype(np.int64), entries), shape)
    by_view, literals = by_row.tocsc(), [item for clause in encoding.clauses for item in clause]
    clause_count = len(encoding.clauses) + _MAX_LEARNED_COUNT
    trail_size = _MAX_TRAIL_SIZE + 4 * variable_count + clause_count
    sizes = {
        "counters": 1, "views": shape[1], "variables": variable_count, "heap": variable_count,
        "trail": trail_size, "levels": trail_size, "rows": row_count, "terms": 2 * by_row.nnz,
        "clauses": clause_count, "literals": len(literals) + 8 * shape[1] + _MAX_LITERAL_COUNT,
        "watches": 2 * clause_count,
    }  # fmt: skip
    # These are written before they are read, and clearing them would take longer than many solves.
    allocators = dict.fromkeys(("trail", "literals"), np.empty)
    state = State(
        **{k: allocators.get(k, np.zeros)(size, _RECORDS[k]) for k, size in sizes.items()}
    )
    views, counters = state.views, state.counters
    bounds = np.stack([encoding.lower, -encoding.upper], axis=1).ravel().astype(np.int64)
    views["bound"] = views["root_bound"] = bounds
    views["entry"] = views["learned_entry"] = views["watch"] = NONE
    views["start"], views["end"] = by_row.nnz + by_view.indptr[:-1], by_row.nnz + by_view.indptr[1:]
    state.terms["coefficient"] = np.concatenate([by_row.data, by_view.data])
    state.terms["index"] = np.concatenate([by_row.indices, by_view.indices])
    ranges = by_row.data * -(bounds[by_row.indices] + bounds[by_row.indices ^ 1])
    state.rows["start"], state.rows["end"] = by_row.indptr[:-1], by_row.indptr[1:]
    state.rows["max_range"], state.rows["rhs"] = (
        reduce_rows(np.maximum, by_row, ranges),
        encoding.rhs,
    )
    state.rows["rhs"][-1] = 2**60  # no cutoff yet
    state.rows["slack"] = state.rows["rhs"] - by_row @ bounds
    costs = encoding.matrix[[-1]].toarray()[0]
    state.variables["phase"] = np.where(costs < 0, encoding.upper, encoding.lower)
    state.variables["heap_index"] = state.heap[:] = np.arange(variable_count)
    ends = np.cumsum([0, *map(len, encoding.clauses)])
    state.clauses["start"][: len(ends) - 1], state.clauses["end"][: len(ends) - 1] = (
        ends[:-1],
        ends[1:],
    )
    state.literals[: len(literals)] = literals
    counters["clause_count"] = counters["fixed_clause_count"] = len(encoding.clauses)
    counters["heap_size"], counters["activity_increment"] = variable_count, 1
    counters["first_queued"] = NONE
    return state


@jit_function
def _rebuild_clauses(state: State) -> bool:
    """At the root, simplify clauses and delete old ones. Return False if one is empty."""
    state = without_refcount(state)
    counters, views, literals = state.counters[0], state.views, state.literals
    count, fixed_count, mean_use = counters.clause_count, counters.fixed_clause_count, 0.0
    for index in range(fixed_count, count):
        mean_use += state.clauses[index].last_use / (count - fixed_count)
    counters.clause_count = counters.literal_count = counters.fixed_clause_count = 0
    for view in range(len(views)):
        views[view].watch = NONE
    for index in range(count):
        clause, end = state.clauses[index], counters.literal_count
        is_short = clause.end - clause.start <= 3
        is_kept = index < fixed_count or is_short or clause.last_use > mean_use
        for position in range(clause.start, clause.end if is_kept else clause.start):
            view, value = literals[position].view_index, literals[position].value
            is_kept &= views[view].bound < value
            literals[end].view_index, literals[end].value = view, value
            end += views[view ^ 1].bound <= -value
        if is_kept and end == counters.literal_count:
            return False
        if is_kept and end == counters.literal_count + 1:
            raise_bound(
                state,
                np.intp(literals[end - 1].view_index),
                np.intp(literals[end - 1].value),
                np.intp(NONE),
            )
        elif is_kept:
            append_clause(state, end, clause.last_use)
            counters.fixed_clause_count += index < fixed_count
    limit = max(
        counters.max_clause_count + _LEARNED_COUNT_STEP,
        counters.clause_count + _INITIAL_LEARNED_COUNT,
    )
    counters.max_clause_count = min(limit, len(state.clauses) - 1)
    return True


@jit_function
def _decide(state: State) -> bool:
    """Split the domain of the most active variable. Return False if all are fixed."""
    state = without_refcount(state)
    counters = state.counters[0]
    while counters.heap_size:
        index = np.intp(state.heap[0])
        variable = state.variables[index]
        lower, upper = state.views[2 * index].bound, -state.views[2 * index + 1].bound
        if lower < upper:
            target = min(max(variable.phase, lower), upper)
            split = variable.split if lower < variable.split <= upper else max(target, lower + 1)
            counters.level += 1
            state.levels[counters.level].start = counters.trail_size
            is_up = target >= split
            raise_bound(state, 2 * index + 1 - is_up, split if is_up else 1 - split, np.intp(NONE))
            return True
        counters.heap_size -= 1
        pop_heap(state.heap, state.variables, counters.heap_size)
    return False


@jit_function
def _get_luby_term(index: int) -> int:
    size = 1
    while size != index:
        size = 2 * size + 1
        if size > index:
            index, size = index - size // 2, 1
    return (size + 1) // 2


_STATE = numba.typeof(State(**{name: np.empty(0, record) for name, record in _RECORDS.items()}))


@kernel(
    _STATE,
    numba.from_dtype(records.LITERAL)[::1],
    numba.int32[::1],
    numba.boolean,
    numba.int64,
    nogil=True,
)
def _search(
    state: State, antecedents: np.ndarray, marked: np.ndarray, must_restart: bool, work_limit: int
) -> int:
    state = without_refcount(state)
    counters, root = state.counters[0], np.intp(0)
    if must_restart:
        backtrack(state, root)
        # A new cutoff changes only the last row, but at the start no row has been propagated.
        for index in range(len(state.rows)):
            state.rows[index].is_queued, state.rows[index].next_queued = True, index + 1
        counters.first_queued, counters.last_queued = 0, len(state.rows) - 1
        state.rows[counters.last_queued].next_queued = NONE
        if counters.max_clause_count == 0 and not _rebuild_clauses(state):
            return EXHAUSTED
    while counters.work < work_limit:
        conflict = propagate(state)
        is_full = counters.literal_count + len(state.views) >= len(state.literals)
        if conflict == TRAIL_FULL or is_full or counters.clause_count == len(state.clauses):
            return OUT_OF_MEMORY
        if conflict != FIXPOINT:
            counters.conflict_count += 1
            if counters.level == 0 or not learn_clause(state, conflict, antecedents, marked):
                return EXHAUSTED
            counters.activity_increment /= _ACTIVITY_DECAY
            if counters.activity_increment > _MAX_ACTIVITY:
                counters.activity_increment /= _MAX_ACTIVITY
                for index in range(len(state.variables)):
                    state.variables[index].activity /= _MAX_ACTIVITY
            continue
        must_reduce = counters.clause_count >= counters.max_clause_count or (
            2 * counters.literal_count > len(state.literals)
        )
        if counters.level == 0:
            for index in range(counters.trail_size):
                record = state.views[state.trail[index].view_index]
                record.root_bound, record.entry = record.bound, NONE
            counters.trail_size = counters.propagated_count = 0
            if must_reduce:
                clause_count = counters.clause_count
                if not _rebuild_clauses(state):
                    return EXHAUSTED
                if counters.clause_count == clause_count:
                    return OUT_OF_MEMORY
                continue
        elif must_reduce or counters.conflict_count >= counters.next_restart:
            counters.restart_count += 1
            interval = _RESTART_CONFLICTS * _get_luby_term(counters.restart_count)
            counters.next_restart = counters.conflict_count + interval
            backtrack(state, root)
            continue
        if not _decide(state):
            for index in range(len(state.variables)):
                state.variables[index].phase = state.views[2 * index].bound
            counters.has_solution = True
            return SOLUTION
    return PAUSED
