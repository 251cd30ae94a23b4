"""Capacitated facility location after Cornuéjols, Sridharan and Thizy."""

from typing import Literal

import numpy as np

from branchwise.problems.lp_builder import LpBuilder
from branchwise.validation import PositiveFloat, PositiveInt


def generate_facility(
    rng: np.random.Generator,
    customers: PositiveInt = 100,
    facilities: PositiveInt = 100,
    ratio: PositiveFloat = 5.0,
    single_source: bool = False,
    variant: Literal["ecole", "gasse"] = "ecole",
) -> LpBuilder:
    customer_xy, facility_xy = rng.random((customers, 2)), rng.random((facilities, 2))
    demand = rng.integers(5, 36, customers)
    base_capacity = rng.integers(10, 161, facilities)
    fixed_costs = rng.integers(100, 111, facilities) * np.sqrt(base_capacity)
    fixed_costs += rng.integers(0, 91, facilities)
    scaled_capacity = base_capacity * ratio * demand.sum() / base_capacity.sum()
    capacity = np.rint(scaled_capacity) if variant == "ecole" else np.floor(scaled_capacity)
    distances = np.linalg.norm(customer_xy[:, None] - facility_xy, axis=2)
    transport_costs = 10 * demand[:, None] * distances

    builder = LpBuilder("Minimize")
    is_open = [builder.add_binary(f"open{j}", int(cost)) for j, cost in enumerate(fixed_costs)]
    assignment = np.empty(transport_costs.shape, dtype=object)
    for (i, j), cost in np.ndenumerate(transport_costs):
        name = assignment[i, j] = f"serve{i}_{j}"
        if single_source:
            builder.add_binary(name, cost)
        else:
            builder.add_continuous(name, 1, cost)
    for i in range(customers):
        builder.add_row(f"demand{i}", assignment[i], ">=", 1)
    for j in range(facilities):
        load_terms = zip(demand, assignment[:, j], strict=True)
        builder.add_row(f"capacity{j}", [*load_terms, (-capacity[j], is_open[j])], "<=", 0)
    builder.add_row("total_capacity", zip(capacity, is_open, strict=True), ">=", int(demand.sum()))
    for (i, j), name in np.ndenumerate(assignment):
        builder.add_row(f"link{i}_{j}", [(1, name), (-1, is_open[j])], "<=", 0)
    return builder
