"""Random MILPs that stress tolerances, symmetry, scaling and SCIP's other constraint types."""

import itertools

import numpy as np
from numpy.random import Generator

from tools.differential import structured
from tools.differential.problem import INF, Problem


def build_knapsack(rng: Generator, n: int | None = None) -> Problem:
    p, n, m = Problem(), n or int(rng.integers(16, 26)), int(rng.integers(3, 6))
    a = rng.integers(5, 100, (m, n))
    x = [p.add_variable(cost=-(a[:, j].sum() // m + rng.integers(0, 25))) for j in range(n)]
    for i in range(m):
        p.add_row(-INF, x, a[i], int(a[i].sum() * rng.uniform(0.3, 0.6)))
    return p


def build_facility(rng: Generator, big_m: float | None = None) -> Problem:
    p, f, c = Problem(), int(rng.integers(6, 10)), int(rng.integers(8, 13))
    demand, size = rng.integers(5, 36, c), rng.integers(30, 160, f)
    size = np.ceil(size * rng.uniform(1.5, 2.5) * demand.sum() / size.sum())
    y = [p.add_variable(cost=int(rng.integers(90, 110) * s**0.5)) for s in size]
    is_integer = rng.random(c) < rng.choice([0, 0.3, 0.8])
    x = [
        [p.add_variable(0, 1, bool(is_integer[i]), demand[i] * rng.uniform(1, 9)) for _ in y]
        for i in range(c)
    ]
    for i in range(c):
        p.add_row(1, x[i], [1] * f, rng.choice([1, INF]))
        for k in range(f):
            p.add_row(-INF, [x[i][k], y[k]], [1, -(big_m or 1)], 0)
    for k in range(f):
        p.add_row(-INF, [r[k] for r in x] + [y[k]], [*demand, -size[k]], 0)
    return p


def build_fixed_charge(rng: Generator) -> Problem:
    p, s, d, big_m = (
        Problem(),
        int(rng.integers(4, 6)),
        int(rng.integers(4, 7)),
        10.0 ** rng.integers(4, 8),
    )
    scale = rng.choice([1, 1, 100, big_m / 100])
    demand, supply = rng.integers(5, 30, d) * scale, rng.uniform(1, 2, s)
    supply = np.ceil(supply * 1.08 * demand.sum() / supply.sum())
    x = [
        [
            p.add_variable(0, rng.choice([big_m, INF]), False, rng.uniform(1, 5) / scale)
            for _ in range(d)
        ]
        for _ in range(s)
    ]
    for j in itertools.chain(*x):
        p.add_row(-INF, [j, p.add_variable(cost=rng.integers(50, 200))], [1, -big_m], 0)
    for i in range(s):
        p.add_row(-INF, x[i], [1] * d, supply[i])
    for k in range(d):
        p.add_row(demand[k], [r[k] for r in x], [1] * s, demand[k])
    return p


def build_scheduling(rng: Generator) -> Problem:
    """Disjunctions with a big M that presolving can't always shrink."""
    p, n, big_m = Problem(), int(rng.integers(5, 7)), 10.0 ** rng.integers(3, 8)
    length, horizon = rng.integers(2, 20, n), rng.choice([150, big_m / 2])
    t = [
        p.add_variable(rng.integers(0, 20), horizon, rng.random() < 0.2, rng.integers(1, 10))
        for _ in range(n)
    ]
    for i, k in itertools.combinations(range(n), 2):
        y = p.add_variable()
        p.add_row(-INF, [t[i], t[k], y], [1, -1, big_m], big_m - length[i])
        p.add_row(-INF, [t[k], t[i], y], [1, -1, -big_m], -length[k])
    return p


def build_links(rng: Generator) -> Problem:
    """Two-variable rows of every sign, on general integers and continuous variables."""
    p = build_knapsack(rng, 16)
    ys, xs = list(range(16)), []
    for _ in range(14):
        low, span = rng.choice([0, -5, 3]), rng.choice([4, 10, 50])
        xs.append(
            x := p.add_variable(low, low + span, rng.random() < 0.4, rng.uniform(-60, 30) / span)
        )
        for y in rng.choice(ys, 2, replace=False):
            if rng.random() < 0.5:
                p.add_row(-INF, [x, y], [1, -span * 0.6], low + span * 0.4)
            else:
                # SCIP 10.1.1 itself presolves such a range wrongly if x is an integer.
                right = rng.choice([INF, low + span * 0.8])
                p.add_row(low, [x, y], [1, -span * 0.3], INF if p.integer[x] else right)
    for _ in range(3):
        a = rng.uniform(0, 5, len(xs))
        p.add_row(
            -INF,
            xs,
            a,
            sum(
                k * (p.lower[x] + 0.35 * (p.upper[x] - p.lower[x]))
                for k, x in zip(a, xs, strict=True)
            ),
        )
    return p


def build_general(
    rng: Generator, wide: bool = False, free: bool = False, shift: int = 0
) -> Problem:
    """Rows around a planted point, with equalities and ranges."""
    p, n, m = Problem(), int(rng.integers(10, 16)), int(rng.integers(6, 11))
    is_integer = rng.random(n) < (0.7 if free or rng.random() < 0.5 else 2)
    point = (
        rng.integers(-8, 9, n)
        + np.where(is_integer, 0, rng.random(n))
        + shift * rng.choice([-1, 1], n)
    )
    for j in range(n):
        radius = rng.choice([5, 1e3, 1e6]) if wide else rng.integers(1, 6)
        low, high = np.floor(point[j] - radius), np.ceil(point[j] + radius)
        if free and rng.random() < 0.3:
            low, high = [(-INF, INF), (low, INF), (-INF, high)][rng.integers(3)]
        p.add_variable(low, high, bool(is_integer[j]), rng.integers(-30, 31))
    for _ in range(n + 1 if wide or free else m):
        a = rng.integers(-20, 21, n) * (rng.random(n) < 0.7)
        activity, kind = a @ point, rng.random()
        if kind < 0.12 and not is_integer.all():
            p.add_row(activity, range(n), a, activity)
        elif kind < 0.5 or wide or free:
            p.add_row(
                np.floor(activity - rng.integers(5, 70)),
                range(n),
                a,
                np.ceil(activity + rng.integers(5, 70)),
            )
        else:
            p.add_row(-INF, range(n), a, np.ceil(activity + rng.integers(0, 40)))
    if is_integer.all():
        p.tolerance = 0.4
    return p


def build_rescaled(rng: Generator) -> Problem:
    """A well-behaved model in bad units."""
    p = [build_general, build_links, build_facility][rng.integers(3)](rng)
    unit = [1.0 if is_integer else 10.0 ** rng.uniform(-3, 3) for is_integer in p.integer]
    for j, u in enumerate(unit):
        p.lower[j], p.upper[j], p.cost[j] = p.lower[j] / u, p.upper[j] / u, p.cost[j] * u
    for i, (left, terms, right) in enumerate(p.rows):
        s = 10.0 ** rng.uniform(-2, 5)
        p.rows[i] = left * s, {j: a * s * unit[j] for j, a in terms.items()}, right * s
    return p


def build_magnitudes(rng: Generator) -> Problem:
    """Each row mixes coefficients from 1e-4 to 1e6."""
    p = build_knapsack(rng)
    for _ in range(4):
        p.add_variable(0, 10.0 ** rng.uniform(-2, 4), False, -(10.0 ** rng.uniform(-4, 1)))
    for _ in range(5):
        a = 10.0 ** rng.uniform(-4, 6, len(p.cost)) * rng.choice([1, 1, 1, -1], len(p.cost))
        p.add_row(-INF, range(len(a)), a, np.abs(a).sum() * rng.uniform(0.02, 0.3))
    return p


def build_huge_objective(rng: Generator) -> Problem:
    p = build_knapsack(rng)
    n, base, kind = len(p.cost), 10 ** int(rng.integers(6, 9)), rng.integers(3)
    if kind == 0:
        p.cost = [c - base for c in p.cost]
    elif kind == 1:
        p.cost = [c // 10 * base // 100 + int(rng.integers(0, 3)) for c in p.cost]
    else:
        p.cost = [c + base for c in p.cost]
        p.add_row(n // 4, range(n), [1] * n, n // 4)
    p.tolerance = 0.4
    return p


def build_tiny_objective(rng: Generator) -> Problem:
    p = [build_knapsack, build_links, build_general][rng.integers(3)](rng)
    scale = 10.0 ** -rng.integers(4, 7)  # at 1e-7, SCIP's dual tolerance loses optima by itself
    p.cost, p.tolerance = [c * scale for c in p.cost], 2e-7
    return p


def build_market_split(rng: Generator, slack: bool = True) -> Problem:
    p, n = Problem(), int(rng.integers(12, 16))
    x = [p.add_variable(cost=rng.integers(0, 3)) for _ in range(n)]
    for a in rng.integers(0, 100, (2 if slack else 3, n)):
        slacks = [
            p.add_variable(0, rng.choice([500, INF]), rng.random() < 0.5, 1)
            for _ in range(2 * slack)
        ]
        p.add_row(a.sum() // 2, x + slacks, [*a, 1, -1], a.sum() // 2)
    return p


def build_unbounded(rng: Generator) -> Problem:
    p = [build_knapsack, build_links, lambda r: build_market_split(r, False)][rng.integers(3)](rng)
    u, v = (
        p.add_variable(0, INF, rng.random() < 0.5, -1),
        p.add_variable(0, INF, rng.random() < 0.5),
    )
    p.add_row(-INF, [u, v, 0], [2, -3, 1], 4)
    if rng.random() < 0.5:  # now only a link bounds the ray
        p.add_row(-INF, [v, 1], [1, -1000], 7)
    return p


def build_machines(rng: Generator) -> Problem:
    """Identical machines, so that SCIP finds orbitopes."""
    p, n, m = Problem(), int(rng.integers(8, 12)), int(rng.integers(3, 5))
    w, max_value = rng.integers(10, 99, (2, n)), rng.choice([1, 1, 2])
    if rng.random() < 0.5:
        w[:, 1], w[:, 3] = w[:, 0], w[:, 2]
    x = [[p.add_variable(0, max_value) for _ in range(m)] for _ in range(n)]
    for jobs in x:
        p.add_row(max_value, jobs, [1] * m, rng.choice([max_value, INF]))
    for weights in w[: rng.integers(1, 3)]:
        span = p.add_variable(0, 2000, rng.random() < 0.5, 1)
        for k in range(m):
            p.add_row(-INF, [r[k] for r in x] + [span], [*weights, -1], 0)
    return p


def build_twins(rng: Generator) -> Problem:
    """Identical machines and some equal jobs, for orbital and lexicographic reduction."""
    p, n, m = Problem(), int(rng.integers(12, 15)), int(rng.integers(4, 6))
    w = rng.integers(10, 99, n)
    w[1], w[3] = w[0], w[2]
    x, span = (
        [[p.add_variable() for _ in range(m)] for _ in range(n)],
        p.add_variable(0, 2000, True, 1),
    )
    for jobs in x:
        p.add_row(1, jobs, [1] * m, 1)
    for k in range(m):
        p.add_row(-INF, [r[k] for r in x] + [span], [*w, -1], 0)
    return p


def build_linked_ray(rng: Generator) -> Problem:
    """Only the links stand between an infeasible model and an unbounded one."""
    p = build_facility(rng)
    opened = [j for j, cost in enumerate(p.cost) if p.integer[j] and cost > 400]
    p.add_row(-INF, opened, [1] * len(opened), int(len(opened) * rng.uniform(0.25, 0.6)))
    u, v = (
        p.add_variable(-INF, INF, False, -1),
        p.add_variable(-INF, INF, False, rng.choice([0.5, 1.5])),
    )
    p.add_row(-INF, [u, v, 0], [1, -1, 1], 4)
    p.add_row(-3, [u, v, 1], [1, -1, 2], INF)
    p.add_row(0, [u, v, 2], [1, 2, 1], INF)
    return p


def build_many_columns(rng: Generator) -> Problem:
    """More entries than a tableau holds, with high-cost columns that are sometimes optimal."""
    p = Problem()
    x = [p.add_variable(cost=-value) for value in rng.uniform(30, 60, 16)]
    for _ in range(120):
        extra_capacity = [
            p.add_variable(0, 1, rng.random() < 0.1, price) for price in rng.uniform(1, 1500, 190)
        ]
        p.add_row(-INF, x + extra_capacity, [*rng.uniform(1, 20, 16), *-rng.uniform(2, 6, 190)], 70)
    return p


def build_bins(rng: Generator) -> Problem:
    p, n, m = Problem(), int(rng.integers(9, 13)), int(rng.integers(3, 5))
    w, gain = rng.integers(15, 60, n), rng.integers(0, 12, n)
    x = [[p.add_variable(cost=-w[i] - gain[i]) for _ in range(m)] for i in range(n)]
    size = w.sum() * 0.8 // m
    for item in x:
        p.add_row(-INF, item, [1] * m, 1)
    for k in range(m):
        p.add_row(-INF, [r[k] for r in x], w, size)
    return p


def build_circulant(rng: Generator) -> Problem:
    """Cyclic or dihedral symmetry, and very degenerate."""
    p, n, layers = Problem(), int(rng.integers(9, 15)), 2
    max_value, mirror = rng.choice([1, 1, 3]), rng.random() < 0.5
    x = [
        [p.add_variable(0, max_value, True, c) for _ in range(n)]
        for c in rng.integers(3, 8, layers)
    ]
    for _ in range(rng.integers(1, 4)):
        a = rng.integers(1, 9, (layers, n)) * (rng.random((layers, n)) < 0.35)
        min_cover = max(1, int(a.sum() * max_value * rng.uniform(0.25, 0.5)))
        for b in [a, a[:, ::-1]][: 1 + mirror]:
            for rotation in range(n):
                p.add_row(min_cover, x[0] + x[1], np.roll(b, rotation, 1).ravel(), INF)
    return p


def build_special(rng: Generator, kind: str) -> Problem:
    p = build_knapsack(rng, 16)
    z = [p.add_variable(0, rng.integers(3, 9), False, -rng.uniform(5, 25)) for _ in range(6)]
    for _, terms, _ in p.rows:
        terms.update({j: float(rng.integers(3, 20)) for j in z})
    for k in range(4):
        a, b, c = map(int, rng.choice(16, 3, replace=False))
        u, v, w = map(int, rng.choice(z, 3, replace=False))
        p.special.append(
            {
                "indicator": ("indicator", a, [u, v, b], float(rng.integers(1, 5))),
                "sos": ("sos1", [u, a, b]) if k % 2 else ("sos2", [u, v, w, c]),
                "quadratic": (
                    "quadratic",
                    u,
                    v,
                    a,
                    b,
                    float(rng.choice([-1, 1])),
                    float(rng.integers(4, 15)),
                ),
                "semicontinuous": ("semicontinuous", z[k], p.upper[z[k]] * 0.6),
                "logic": [("xor", [a, b, c]), ("and", [a, b], c), ("cardinality", [u, v, w, a], 2)][
                    k % 3
                ],
            }[kind]
        )
    return p


def build_handler(rng: Generator) -> Problem:
    p = [build_knapsack, build_links][rng.integers(2)](rng)
    for _ in range(12):
        selected = rng.choice(16, 5, replace=False)
        p.handler_rows.append((-INF, {int(j): 1.0 for j in selected}, 2.0))
    return p


FAMILIES = {
    "knapsack": build_knapsack,
    "facility": build_facility,
    "facility-big-m": lambda r: build_facility(r, 10.0 ** r.integers(4, 8)),
    "fixed-charge": build_fixed_charge,
    "scheduling": build_scheduling,
    "links": build_links,
    "general": build_general,
    "wide": lambda r: build_general(r, wide=True),
    "far": lambda r: build_general(r, shift=10 ** int(r.integers(2, 5))),
    "free": lambda r: build_general(r, free=True),
    "rescaled": build_rescaled,
    "magnitudes": build_magnitudes,
    "huge-objective": build_huge_objective,
    "tiny-objective": build_tiny_objective,
    "market-split": build_market_split,
    "infeasible": lambda r: build_market_split(r, False),
    "unbounded": build_unbounded,
    "machines": build_machines,
    "twins": build_twins,
    "linked-ray": build_linked_ray,
    "very-far": lambda r: build_general(r, shift=10 ** int(r.integers(5, 8))),
    "bins": build_bins,
    "circulant": build_circulant,
    "handler": build_handler,
    "lot-sizing": structured.build_lot_sizing,
    "charged-network": structured.build_network_design,
    "routing": structured.build_routing,
    "time-indexed": structured.build_time_indexed,
    "job-shop": structured.build_job_shop,
    **{
        k: lambda r, k=k: build_special(r, k)
        for k in ("indicator", "sos", "quadratic", "semicontinuous", "logic")
    },
}
DEFAULT_FAMILIES = list(FAMILIES)
FAMILIES["many-columns"] = build_many_columns  # slow, so only with --family


def generate_problem(rng: Generator, family: str) -> Problem:
    problem = FAMILIES[family](rng)
    if rng.random() < 0.4:
        problem.maximise, problem.cost = True, [-cost for cost in problem.cost]
    if rng.random() < 0.3 and family != "tiny-objective":
        problem.offset = float(rng.choice([-1e3, 0.37, 1e6, -1e8]))
    return problem
