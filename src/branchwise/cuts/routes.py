"""Cuts on the arcs of a `RouteGraph`.

A set S of nodes that needs k paths has at most |S| - k arcs inside. That covers the subtour,
rounded capacity and 2-path inequalities. Fork inequalities forbid a path between predecessors that
are too late and successors that are too early.
"""

import numba
import numpy as np

from branchwise.cuts.buffer import BUFFER, MIN_VIOLATION, CutBuffer, add_term, finish_cut
from branchwise.cuts.route_graph import RouteGraph
from branchwise.jit import jit_function, kernel, without_refcount

_TOLERANCE = 1e-4
_MAX_PATH_SEARCH_SIZE, _MAX_STEP_COUNT = 14, 3000
_MAX_FORK_LENGTH, _MAX_FORK_STEP_COUNT = 8, 200


@jit_function
def _is_late(value: float, upper: float) -> bool:
    return value > upper + _TOLERANCE * max(1.0, abs(upper))


@jit_function
def _count_paths_by_capacity(graph: RouteGraph, nodes: np.ndarray) -> int:
    """Return a lower bound from the least delay into, or out of, each node."""
    graph, count = without_refcount(graph), 1
    for resource in range(len(graph.delays)):
        delays, lower, upper = graph.delays[resource], graph.lower[resource], graph.upper[resource]
        for is_reversed in range(2):
            total, first, last = 0.0, -np.inf, -np.inf
            for node in nodes:
                least = np.inf
                for other in nodes:
                    tail, head = (node, other) if is_reversed else (other, node)
                    if graph.arcs[tail, head] >= 0:
                        least = min(least, delays[tail, head])
                least = least if least < np.inf else 0.0
                total += least
                first = max(first, least + (upper[node] if is_reversed else -lower[node]))
                last = max(last, -lower[node] if is_reversed else upper[node])
            if 0 < first + last < np.inf and total > 0:
                count = max(count, int(np.ceil(total / (first + last) * (1 - _TOLERANCE))))
    return count


@jit_function
def _may_have_one_path(graph: RouteGraph, nodes: np.ndarray) -> bool:
    """Return False if a depth-first search proves that no feasible path visits all `nodes`."""
    graph, size = without_refcount(graph), len(nodes)
    resource_count = len(graph.delays)
    choices, arrivals = np.full(size + 1, -1), np.empty((size, resource_count))
    least_delays = np.full((resource_count, size), np.inf)
    is_monotone = np.ones(resource_count, np.bool_)
    for resource in range(resource_count):
        for k in range(size):
            for other in nodes:
                if graph.arcs[other, nodes[k]] >= 0:
                    delay = graph.delays[resource, other, nodes[k]]
                    least_delays[resource, k] = min(least_delays[resource, k], delay)
                    is_monotone[resource] &= delay >= 0
    depth = visited = 0
    for _ in range(_MAX_STEP_COUNT * size):
        choices[depth] += 1
        choice = choices[depth]
        if choice == size:
            depth -= 1
            if depth < 0:
                return False
            visited ^= 1 << choices[depth]
            continue
        node, previous = nodes[choice], nodes[choices[depth - 1]] if depth else -1
        is_feasible = not (visited >> choice & 1 or (depth and graph.arcs[previous, node] < 0))
        for resource in range(resource_count if is_feasible else 0):
            arrival = graph.lower[resource, node]
            if depth:
                arrival = max(
                    arrival, arrivals[depth - 1, resource] + graph.delays[resource, previous, node]
                )
            arrivals[depth, resource] = arrival
            is_feasible &= not _is_late(arrival, graph.upper[resource, node])
            for k in range(size if is_monotone[resource] else 0):
                if k != choice and not visited >> k & 1:
                    is_feasible &= not _is_late(
                        arrival + least_delays[resource, k], graph.upper[resource, nodes[k]]
                    )
        if is_feasible and depth + 1 == size:
            break
        if is_feasible:
            visited ^= 1 << choice
            depth += 1
            choices[depth] = -1
    return True


@jit_function
def _separate_sets(graph: RouteGraph, flows: np.ndarray, buffer: CutBuffer) -> None:
    """Grow a set from each node by the most connected one, and write its most violated stage."""
    node_count = len(flows)
    nodes, connections, seen = np.empty(node_count, np.intp), np.empty(node_count), {0}
    for seed in range(node_count):
        connections[:] = 0
        node, inside, key = seed, 0.0, 0
        best_violation, best_size, best_rhs = MIN_VIOLATION, 0, 0
        for size in range(1, node_count + 1):
            nodes[size - 1] = node
            inside += connections[node]
            connections[node] = -np.inf
            key ^= hash((node, node))
            if key not in seen:
                seen.add(key)
                count = _count_paths_by_capacity(graph, nodes[:size])
                is_promising = count == 1 and inside - size + 2 > best_violation
                if is_promising and 1 < size <= _MAX_PATH_SEARCH_SIZE:
                    count += not _may_have_one_path(graph, nodes[:size])
                if inside - size + count > best_violation:
                    best_violation, best_size, best_rhs = inside - size + count, size, size - count
            for other in range(node_count):
                connections[other] += flows[other, nodes[size - 1]] + flows[nodes[size - 1], other]
            for other in range(node_count):
                node = other if connections[other] > connections[node] else node
        for tail in nodes[:best_size]:
            for head in nodes[:best_size]:
                add_term(buffer, graph.arcs[tail, head], 1.0)
        if best_size:
            finish_cut(buffer, float(best_rhs))


@jit_function
def _separate_forks(
    graph: RouteGraph,
    flows: np.ndarray,
    resource: int,
    first: int,
    predecessor: int,
    buffer: CutBuffer,
) -> None:
    """Write the most violated fork that enters `first` no earlier than from `predecessor`."""
    graph, node_count = without_refcount(graph), len(flows)
    delays, lower, upper = graph.delays[resource], graph.lower[resource], graph.upper[resource]
    path, best_path = np.empty(_MAX_FORK_LENGTH + 1, np.intp), np.empty(_MAX_FORK_LENGTH, np.intp)
    arrivals, slacks = np.empty(_MAX_FORK_LENGTH), np.ones(_MAX_FORK_LENGTH)
    start = max(lower[first], lower[predecessor] + delays[predecessor, first])
    for tail in range(node_count):
        slacks[0] -= flows[tail, first] * (
            max(lower[first], lower[tail] + delays[tail, first]) >= start
        )
    path[0], path[1], arrivals[0], depth, step_count = first, -1, start, 0, 0
    best_violation, best_length, best_arrival = MIN_VIOLATION, 0, 0.0
    while depth >= 0 and step_count < _MAX_FORK_STEP_COUNT:
        node, arrival = path[depth], arrivals[depth]
        if path[depth + 1] < 0:
            step_count += 1
            violation = -slacks[depth]
            for head in range(node_count):
                violation += flows[node, head] * _is_late(arrival + delays[node, head], upper[head])
            if violation > best_violation:
                best_violation, best_length, best_arrival = violation, depth + 1, arrival
                for index in range(best_length):
                    best_path[index] = path[index]
        head = path[depth + 1] + 1
        while head < node_count and slacks[depth] + MIN_VIOLATION >= flows[node, head]:
            head += 1
        path[depth + 1] = head
        if head == node_count or depth + 1 == _MAX_FORK_LENGTH:
            depth -= 1
        elif not _is_late(arrival + delays[node, head], upper[head]):
            depth += 1
            arrivals[depth] = max(lower[head], arrival + delays[node, head])
            slacks[depth], path[depth + 1] = slacks[depth - 1] + 1 - flows[node, head], -1
    if best_length:
        last = best_path[best_length - 1]
        for other in range(node_count):
            if max(lower[first], lower[other] + delays[other, first]) >= start:
                add_term(buffer, graph.arcs[other, first], 1.0)
            if _is_late(best_arrival + delays[last, other], upper[other]):
                add_term(buffer, graph.arcs[last, other], 1.0)
        for index in range(1, best_length):
            add_term(buffer, graph.arcs[best_path[index - 1], best_path[index]], 1.0)
        finish_cut(buffer, float(best_length))


_TABLE = numba.float64[:, ::1]
_GRAPH = numba.types.NamedTuple(
    [numba.intp[:, ::1], numba.float64[:, :, ::1], _TABLE, _TABLE], RouteGraph
)


@kernel(_GRAPH, numba.float64[::1], BUFFER, nogil=True)
def separate_routes(graph: RouteGraph, values: np.ndarray, buffer: CutBuffer) -> None:
    flows = np.zeros(graph.arcs.shape)
    for tail in range(len(flows)):
        for head in range(len(flows)):
            flows[tail, head] = values[graph.arcs[tail, head]] * (graph.arcs[tail, head] >= 0)
    _separate_sets(graph, flows, buffer)
    for resource in range(len(graph.delays)):
        for tail in range(len(flows)):
            for head in range(len(flows)):
                if flows[tail, head] > MIN_VIOLATION:
                    _separate_forks(graph, flows, resource, head, tail, buffer)
