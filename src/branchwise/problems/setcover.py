"""Set cover after Balas and Ho."""

import numpy as np

from branchwise.errors import require
from branchwise.problems.lp_builder import LpBuilder
from branchwise.validation import PositiveFloat, PositiveInt


def generate_setcover(
    rng: np.random.Generator,
    rows: PositiveInt = 500,
    columns: PositiveInt = 1000,
    density: PositiveFloat = 0.05,
    max_cost: PositiveInt = 100,
) -> LpBuilder:
    nonzero_count = int(rows * columns * density)
    require(
        max(rows, 2 * columns) <= nonzero_count <= rows * columns,
        f"setcover: {density=} must be at most 1 and give 1 nonzero per row and 2 per column",
    )
    column_sizes = np.full(columns, 2)
    while (remaining_count := nonzero_count - column_sizes.sum()) > 0:
        sampled_columns = rng.choice(np.flatnonzero(column_sizes < rows), remaining_count)
        column_sizes += np.bincount(sampled_columns, minlength=columns)
        column_sizes = np.minimum(column_sizes, rows)

    builder = LpBuilder("Minimize")
    uncovered = rng.permutation(rows)
    row_variables: list[list[str]] = [[] for _ in range(rows)]
    for column, column_size in enumerate(column_sizes):
        name = builder.add_binary(f"x{column}", int(rng.integers(1, max_cost + 1)))
        assigned_rows, uncovered = uncovered[:column_size], uncovered[column_size:]
        other_rows = np.delete(np.arange(rows), assigned_rows)
        extra_rows = rng.choice(other_rows, column_size - len(assigned_rows), replace=False)
        for row in (*assigned_rows, *extra_rows):
            row_variables[row].append(name)
    for row, names in enumerate(row_variables):
        builder.add_row(f"cover{row}", names, ">=", 1)
    return builder
