"""The item placement benchmark of ML4CO 2021."""

import numpy as np

from branchwise.problems.lp_builder import LpBuilder
from branchwise.validation import NonNegativeInt, PositiveFloat, PositiveInt

_MAX_DEFICIT_WEIGHT = 10


def generate_item_placement(
    rng: np.random.Generator,
    small_items: PositiveInt = 100,
    large_items: NonNegativeInt = 5,
    bins: PositiveInt = 10,
    resources: PositiveInt = 3,
    slack: PositiveFloat = 2.0,
) -> LpBuilder:
    small_demand = rng.uniform(0, 0.1, (small_items, resources))
    demand = np.vstack([small_demand, rng.uniform(0.9, 1, (large_items, resources))])
    mean_load = demand.sum(axis=0) / bins
    builder = LpBuilder("Minimize")
    placement = np.array(
        [[builder.add_binary(f"place_{i}_{b}") for b in range(bins)] for i in range(len(demand))]
    )
    for i, names in enumerate(placement):
        builder.add_row(f"copies_ct_{i}", names, "=", 1)
    for r in range(resources):
        cost = _MAX_DEFICIT_WEIGHT * bins * resources
        max_deficit = builder.add_continuous(f"max_deficit_{r}", 1, cost)
        for b in range(bins):
            deficit = builder.add_continuous(f"deficit_{b}_{r}", 1, 1)
            load = list(zip(demand[:, r], placement[:, b], strict=True))
            relative_load = [(amount / mean_load[r], name) for amount, name in load]
            builder.add_row(f"supply_ct_{b}_{r}", load, "<=", slack * mean_load[r])
            builder.add_row(f"deficit_ct_{b}_{r}", [(1, deficit), *relative_load], ">=", 1)
            builder.add_row(f"max_deficit_ct_{b}_{r}", [(1, max_deficit), (-1, deficit)], ">=", 0)
    return builder
