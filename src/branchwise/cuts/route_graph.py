"""Finding routes in a matrix: arcs with degree rows, and resources that grow along them.

A big-M row `t[i] - t[j] + M * x <= M - d` says that arc x delays resource t, such as a time, a
load or a position, by d.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from branchwise.linear_problem import LinearProblem, get_entries, get_row, reduce_rows

_MIN_NODE_COUNT, _MAX_NODE_COUNT, _MAX_RESOURCE_COUNT = 3, 400, 4
# A delay below this fraction of its row's side could be within SCIP's tolerance of 0.
_MIN_DELAY = 1e-5


class RouteGraph(NamedTuple):
    """In a solution, each node has at most one arc in and one out, and there is no cycle."""

    arcs: np.ndarray
    """The column of each arc by tail and head, or -1."""
    delays: np.ndarray
    """By resource, tail and head."""
    lower: np.ndarray
    upper: np.ndarray
    """By resource and node."""


class _Precedences(NamedTuple):
    arcs: np.ndarray
    tails: np.ndarray
    heads: np.ndarray
    delays: np.ndarray


def find_route_graph(problem: LinearProblem) -> RouteGraph | None:
    precedences = _find_precedences(problem)
    degree_rows = _find_degree_rows(problem)
    out_rows = _match_rows(degree_rows, precedences.tails, precedences.arcs, {})
    in_rows = _match_rows(degree_rows, precedences.heads, precedences.arcs, out_rows)
    # A node is a pair of degree rows. It has one variable for each resource.
    pairs = {
        column: (out_rows[column], in_rows[column]) for column in out_rows if column in in_rows
    }
    indices = {pair: index for index, pair in enumerate(dict.fromkeys(pairs.values()))}
    if not _MIN_NODE_COUNT <= len(indices) <= _MAX_NODE_COUNT:
        return None
    nodes = np.full(len(problem.costs), -1)
    nodes[list(pairs)] = [indices[pair] for pair in pairs.values()]
    ends = np.full((2, len(problem.costs)), -1)
    for pair, node in indices.items():
        for end, row in zip(ends, pair, strict=True):
            end[get_row(degree_rows, row)[0]] = node
    columns = np.flatnonzero((ends >= 0).all(axis=0) & (ends[0] != ends[1]))
    arcs = np.full((len(indices), len(indices)), -1)
    arcs[*ends[:, columns]] = columns
    resources = _collect_resources(problem, precedences, nodes, arcs)
    if not resources:
        return None
    delays, lower, upper = map(np.array, zip(*resources, strict=True))
    # Only arcs that strictly delay one and the same resource are known to form no cycle.
    is_acyclic = max((delays > 0) & (arcs >= 0), key=np.sum)
    return RouteGraph(np.where(is_acyclic, arcs, -1), delays, lower, upper)


def _find_precedences(problem: LinearProblem) -> _Precedences:
    """Return what each binary implies in the rows that have one difference of other variables."""
    matrix, sides = problem.inequalities
    rows, columns, values = get_entries(matrix)
    is_binary = problem.is_binary[columns]

    def reduce(operation: np.ufunc, mask: np.ndarray, data: np.ndarray | int) -> np.ndarray:
        return reduce_rows(operation, matrix, np.where(mask, data, 0))

    is_tail, is_head = ~is_binary & (values > 0), ~is_binary & (values < 0)
    scales = reduce(np.add, is_tail, values)
    is_difference = (reduce(np.add, is_tail, 1) == 1) & (reduce(np.add, is_head, 1) == 1)
    is_difference &= scales == -reduce(np.add, is_head, values)
    entries = np.flatnonzero(is_difference[rows] & is_binary & (values > 0))
    rows, least_activities = rows[entries], reduce(np.add, is_binary & (values < 0), values)
    excess = values[entries] + least_activities[rows] - sides[rows]
    excess[abs(excess) <= _MIN_DELAY * np.maximum(abs(sides[rows]), 1)] = -np.inf
    tails, heads = (reduce(np.add, mask, columns)[rows] for mask in (is_tail, is_head))
    is_kept = np.isfinite(excess)
    return _Precedences(
        *(a[is_kept] for a in (columns[entries], tails, heads, excess / scales[rows]))
    )


def _find_degree_rows(problem: LinearProblem) -> sparse.csr_array:
    """Return the rows that allow at most one of their binaries to be 1."""
    matrix, sides = problem.inequalities
    is_unfit = ~problem.is_binary[matrix.indices] | (matrix.data != sides[get_entries(matrix)[0]])
    return matrix[(sides > 0) & ~reduce_rows(np.logical_or, matrix, is_unfit)]


def _match_rows(
    rows: sparse.csr_array, variables: np.ndarray, arcs: np.ndarray, excluded: dict[int, int]
) -> dict[int, int]:
    """Return for each variable the row, other than `excluded`, with the most of its `arcs`."""
    rows_by_arc, counts = rows.T.tocsr(), defaultdict[int, Counter](Counter)
    for variable, arc in zip(variables.tolist(), arcs.tolist(), strict=True):
        counts[variable].update(get_row(rows_by_arc, arc)[0].tolist())
    matches = {}
    for variable, counter in counts.items():
        counter.pop(excluded.get(variable), None)
        ranking = counter.most_common(2)
        if ranking and (len(ranking) == 1 or ranking[0][1] > ranking[1][1]):
            matches[variable] = ranking[0][0]
    return matches


def _collect_resources(
    problem: LinearProblem, precedences: _Precedences, nodes: np.ndarray, arcs: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Return the delays and bounds of each set of variables that precedences connect."""
    columns, tails, heads, delays = precedences
    is_arc = (
        (nodes[tails] >= 0) & (nodes[heads] >= 0) & (arcs[nodes[tails], nodes[heads]] == columns)
    )
    columns, tails, heads, delays = (array[is_arc] for array in precedences)
    links = sparse.coo_array((np.ones(len(tails)), (tails, heads)), (len(nodes), len(nodes)))
    labels, resources = connected_components(links, directed=False)[1], []
    for label, _ in Counter(labels[tails].tolist()).most_common(_MAX_RESOURCE_COUNT):
        variables, is_member = np.flatnonzero(labels == label), labels[tails] == label
        if len(set(nodes[variables])) < len(variables):
            continue
        lower, upper = np.full(len(arcs), -np.inf), np.full(len(arcs), np.inf)
        lower[nodes[variables]] = problem.lower[variables]
        upper[nodes[variables]] = problem.upper[variables]
        # Models omit the rows that the bounds imply.
        table = lower[None, :] - upper[:, None]
        np.maximum.at(table, (nodes[tails[is_member]], nodes[heads[is_member]]), delays[is_member])
        resources.append((table, lower, upper))
    return resources
