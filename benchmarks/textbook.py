"""Write four textbook families. Only `median` played a part in designing the race.

Usage: python benchmarks/textbook.py OUTPUT
"""

import itertools
import sys
from pathlib import Path

import numpy as np
from numpy.random import Generator
from pyscipopt import Model, quicksum

MODEL_COUNT = 24


def build_flow_shop(model: Model, rng: Generator, job_count: int = 7, stage_count: int = 5) -> None:
    """Manne's disjunctive model of a flow shop with total tardiness."""
    durations = rng.integers(1, 100, (job_count, stage_count)).tolist()
    horizon = int(np.sum(durations))
    starts = [[model.addVar(f"s{j}_{m}") for m in range(stage_count)] for j in range(job_count)]
    for job, (row, times) in enumerate(zip(starts, durations, strict=True)):
        for stage in range(1, stage_count):
            model.addCons(row[stage] >= row[stage - 1] + times[stage - 1])
        due_date = int(rng.integers(sum(times), 2 * sum(times)))
        model.addCons(model.addVar(f"t{job}", obj=1) >= row[-1] + times[-1] - due_date)
    for i, j in itertools.combinations(range(job_count), 2):
        is_before = model.addVar(f"y{i}_{j}", vtype="B")
        for m in range(stage_count):
            model.addCons(
                starts[i][m] + durations[i][m] <= starts[j][m] + horizon * (1 - is_before)
            )
            model.addCons(starts[j][m] + durations[j][m] <= starts[i][m] + horizon * is_before)


def build_transportation(model: Model, rng: Generator, size: int = 12) -> None:
    """Balinski's fixed-charge transportation problem."""
    supplies = rng.integers(1, 21, size)
    demands = rng.permutation(supplies).tolist()
    flows = [[model.addVar(f"x{i}_{j}") for j in range(size)] for i in range(size)]
    for i, j in itertools.product(range(size), repeat=2):
        is_open = model.addVar(f"y{i}_{j}", vtype="B", obj=int(rng.integers(200, 801)))
        model.addCons(flows[i][j] <= min(int(supplies[i]), demands[j]) * is_open)
    for k in range(size):
        model.addCons(quicksum(flows[k]) <= int(supplies[k]) + 1)
        model.addCons(quicksum(row[k] for row in flows) == demands[k] + k % 2)


def build_coloring(
    model: Model, rng: Generator, node_count: int = 32, color_count: int = 9
) -> None:
    """The assignment model of graph coloring."""
    is_used = [model.addVar(f"w{c}", vtype="B", obj=1) for c in range(color_count)]
    colors = [
        [model.addVar(f"x{v}_{c}", vtype="B") for c in range(color_count)]
        for v in range(node_count)
    ]
    for row in colors:
        model.addCons(quicksum(row) == 1)
    for first, second in itertools.combinations(colors, 2):
        if rng.random() < 0.4:
            for x, y, w in zip(first, second, is_used, strict=True):
                model.addCons(x + y <= w)
    for w, successor in itertools.pairwise(is_used):
        model.addCons(w >= successor)


def build_median(model: Model, rng: Generator, size: int = 60, median_count: int = 8) -> None:
    """The capacitated p-median problem."""
    points, demands = rng.uniform(0, 100, (size, 2)), rng.integers(1, 21, size).tolist()
    distances = np.linalg.norm(points[:, None] - points, axis=2).astype(int).tolist()
    x = [
        [model.addVar(f"x{i}_{j}", vtype="B", obj=distances[i][j]) for j in range(size)]
        for i in range(size)
    ]
    capacity = int(sum(demands) / median_count / 0.9)
    model.addCons(quicksum(x[j][j] for j in range(size)) == median_count)
    for k in range(size):
        model.addCons(quicksum(x[k]) == 1)
        model.addCons(quicksum(demands[i] * x[i][k] for i in range(size)) <= capacity * x[k][k])


def main() -> None:
    for build in build_flow_shop, build_transportation, build_coloring, build_median:
        directory = Path(sys.argv[1], build.__name__.removeprefix("build_"))
        directory.mkdir(parents=True, exist_ok=True)
        for seed in range(MODEL_COUNT):
            model = Model()
            build(model, np.random.default_rng(seed))
            model.writeProblem(str(directory / f"{seed:02}.mps"), verbose=False)


if __name__ == "__main__":
    main()
