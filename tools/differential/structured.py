"""Random MILPs with the structures that the parts `cuts` and `inference` look for."""

import itertools

import numpy as np
from numpy.random import Generator

from tools.differential.problem import INF, Problem


def build_lot_sizing(rng: Generator) -> Problem:
    """With backlogs, returns, stock losses and rescaled balances, each only sometimes."""
    p, period_count = Problem(), int(rng.integers(5, 9))
    has_backlog, retention = rng.random() < 0.4, rng.choice([1, 1, 0.9])
    loads: list[list[int]] = [[] for _ in range(period_count)]
    for _ in range(int(rng.integers(2, 4))):
        stock = backlog = None
        for period, demand in enumerate(rng.integers(-10, 60, period_count)):
            setup = p.add_variable(cost=rng.integers(50, 300))
            made = p.add_variable(0, INF, False, rng.integers(0, 3))
            p.add_row(-INF, [made, setup], [1, -400], 0)
            loads[period] += made, setup
            terms = {made: 1.0} | ({} if stock is None else {stock: retention})
            terms |= {} if backlog is None else {backlog: -1}
            stock = p.add_variable(0, INF, False, rng.integers(1, 4))
            terms[stock] = -1
            backlog = None
            if has_backlog and period + 1 < period_count:
                backlog = p.add_variable(0, INF, False, rng.integers(2, 8))
                terms[backlog] = 1
            scale = rng.choice([1, 1, -1, 2.5])
            p.add_row(scale * demand, terms, [scale * a for a in terms.values()], scale * demand)
    for load in loads:
        p.add_row(-INF, load, itertools.cycle([1, 10]), 75 * len(load) // 2)
    return p


def build_routing(rng: Generator) -> Problem:
    """Node 0 is the depot. It has time windows or loads or both, with big-M rows."""
    p, n = Problem(), int(rng.integers(7, 10))
    points, demands = rng.uniform(0, 40, (n, 2)), rng.integers(1, 10, n)
    distances = np.round(np.linalg.norm(points[:, None] - points, axis=2), 1)
    pairs = list(itertools.permutations(range(n), 2))
    arcs = {pair: p.add_variable(cost=distances[pair]) for pair in pairs}
    lhs = rng.choice([1, 1, -INF])
    for node in range(1, n):
        p.add_row(1, [arcs[i, j] for i, j in pairs if i == node], [1] * n, 1)
        p.add_row(lhs, [arcs[i, j] for i, j in pairs if j == node], [1] * n, 1)
    starts = np.ceil(distances[0] + rng.uniform(0, 80, n))
    windows = starts, starts + rng.integers(5, 70, n), distances + rng.integers(0, 2) * 5
    loads = demands, np.full(n, rng.integers(12, 30)), np.tile(demands, (n, 1))
    for lower, upper, delays in [[windows], [loads], [windows, loads]][rng.integers(3)]:
        values = [p.add_variable(lower[k], upper[k], False) for k in range(n)]
        for i, j in pairs:
            if i and j and (big_m := round(upper[i] + delays[i, j] - lower[j], 1)) > 0:
                rhs = round(big_m - delays[i, j], 1)
                p.add_row(-INF, [values[i], values[j], arcs[i, j]], [1, -1, big_m], rhs)
    return p


def build_time_indexed(rng: Generator) -> Problem:
    """Project scheduling, by makespan or with a cost for each start time."""
    p, n = Problem(), int(rng.integers(5, 8))
    durations, demands = rng.integers(1, 5, n), rng.integers(1, 6, (2, n))
    horizon, is_makespan = int(durations.sum() * rng.uniform(0.6, 1)), rng.random() < 0.5
    times = list(rng.permutation(horizon))
    x = [
        [
            p.add_variable(cost=(j == n - 1) * t if is_makespan else rng.integers(0, 9) + t)
            for t in times
        ]
        for j in range(n)
    ]
    for j in range(n):
        p.add_row(1, x[j], [1] * horizon, 1)
        for i in range(j):
            if j == n - 1 or rng.random() < 0.2:
                p.add_row(durations[i], x[j] + x[i], [*times, *np.negative(times)], INF)
    for resource, now in itertools.product(demands, range(horizon)):
        running = [
            (j, k) for j in range(n) for k, t in enumerate(times) if t <= now < t + durations[j]
        ]
        p.add_row(-INF, [x[j][k] for j, k in running], [resource[j] for j, _ in running], 7)
    return p


def build_job_shop(rng: Generator) -> Problem:
    """Continuous start times without upper bounds, and durations in halves."""
    p, durations = Problem(), rng.integers(2, 20, (4, 3)) / 2
    makespan, big_m = p.add_variable(0, INF, False, 1), durations.sum()
    starts = [[p.add_variable(0, INF, False) for _ in row] for row in durations]
    for job, row in enumerate(starts):
        order = rng.permutation(3)
        for machine, successor in zip(order, [*(row[k] for k in order[1:]), makespan], strict=True):
            p.add_row(durations[job, machine], [successor, row[machine]], [1, -1], INF)
    for (i, j), machine in itertools.product(itertools.combinations(range(4), 2), range(3)):
        columns = [starts[i][machine], starts[j][machine], p.add_variable()]
        p.add_row(-INF, columns, [1, -1, big_m], big_m - durations[i, machine])
        p.add_row(-INF, columns, [-1, 1, -big_m], -durations[j, machine])
    return p


def build_network_design(rng: Generator) -> Problem:
    """One commodity, with fixed charges on arcs or on edges, and sometimes losses and purchases."""
    p, n = Problem(), int(rng.integers(7, 11))
    demands = rng.integers(1, 6, n) * (rng.random(n) < 0.6)
    demands[:2] = 0, -rng.integers(0, 3)
    edges = {(int(rng.integers(j)), j) for j in range(1, n) for _ in range(3)}
    is_directed, retention = rng.random() < 0.6, rng.choice([1, 1, 1, 0.9])
    terms: list[dict[int, float]] = [{} for _ in range(n)]
    for edge in sorted(edges):
        flows = [p.add_variable(0, INF, False, rng.integers(0, 2)) for _ in edge]
        for flow, (tail, head) in zip(flows, (edge, edge[::-1]), strict=True):
            terms[tail][flow], terms[head][flow] = -1, retention if rng.random() < 0.2 else 1
        for group in ([flow] for flow in flows) if is_directed else [flows]:
            indicator = p.add_variable(cost=rng.integers(10, 60))
            p.add_row(-INF, [indicator, *group], [-100, 1, 1], 0)
    if rng.random() < 0.3:
        terms[-1][p.add_variable(0, INF, False, 15)] = 1
    terms[0][p.add_variable(0, INF, False)] = 1
    terms[0][p.add_variable(0, INF, False)] = -1
    sign = rng.choice([1, -1])
    for row, demand in zip(terms, demands, strict=True):
        scale = sign * rng.choice([1, -2], p=[0.95, 0.05])
        p.add_row(scale * demand, row, [scale * a for a in row.values()], scale * demand)
    return p
