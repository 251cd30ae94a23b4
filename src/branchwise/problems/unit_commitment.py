"""Thermal unit commitment with a fixed fleet, a random demand forecast and a warm start."""

import numpy as np

from branchwise.problems.lp_builder import LpBuilder
from branchwise.validation import NonNegativeInt, PositiveInt

_RESERVE_FACTOR = 1.1
_SHEDDING_COST = 1000


def generate_unit_commitment(
    rng: np.random.Generator,
    units: PositiveInt = 40,
    periods: PositiveInt = 24,
    fleet: NonNegativeInt = 0,
) -> LpBuilder:
    """`fleet` is the seed of the generating units, which all instances of a family share."""
    fleet_rng = np.random.default_rng(fleet)
    max_power = fleet_rng.uniform(50, 450, units).round()
    min_power = (max_power * fleet_rng.uniform(0.25, 0.45, units)).round()
    ramp_limit = (max_power * fleet_rng.uniform(0.25, 0.5, units)).round()
    fuel_cost = 32 - max_power / 30 + fleet_rng.uniform(-3, 3, units)
    no_load_cost = max_power * fleet_rng.uniform(2, 5, units)
    startup_cost = max_power * fleet_rng.uniform(10, 30, units)
    min_uptime = 1 + (max_power / 70 * fleet_rng.uniform(0.6, 1.4, units)).astype(int)

    hours = rng.integers(24) + np.arange(periods)
    profile = 0.75 - 0.18 * np.cos(np.pi * (hours - 3) / 12)
    profile -= 0.07 * np.cos(np.pi * (hours - 2) / 6)
    demand = max_power.sum() * rng.uniform(0.65, 0.8) * profile * rng.normal(1, 0.02, periods)
    reserve = _RESERVE_FACTOR * demand
    fuel_cost = fuel_cost * rng.uniform(0.95, 1.05, units)
    merit_order = np.argsort(fuel_cost + no_load_cost / max_power)
    cheaper_capacity = np.empty(units)
    cheaper_capacity[merit_order] = np.cumsum(max_power[merit_order]) - max_power[merit_order]

    builder = LpBuilder("Minimize")
    on, power = np.empty((2, units, periods), dtype=object)
    for g in range(units):
        starts, stops = [], []
        for t in range(periods):
            on[g, t] = builder.add_binary(f"on_{g}_{t}", no_load_cost[g])
            power[g, t] = builder.add_continuous(f"power_{g}_{t}", max_power[g], fuel_cost[g])
            starts.append(builder.add_binary(f"start_{g}_{t}", startup_cost[g]))
            stops.append(builder.add_binary(f"stop_{g}_{t}"))
            # The units that peak demand requires are on in every period.
            builder.warm_start[on[g, t]] = float(cheaper_capacity[g] < reserve.max())
            window = slice(max(0, t + 1 - min_uptime[g]), t + 1)
            switch = [(1, on[g, t]), (-1, starts[t]), (1, stops[t])]
            switch += [(-1, on[g, t - 1])] if t else []
            was_on = t == 0 and cheaper_capacity[g] < reserve[0]
            builder.add_row(f"switch_{g}_{t}", switch, "=", float(was_on))
            builder.add_row(f"up_{g}_{t}", [*starts[window], (-1, on[g, t])], "<=", 0)
            builder.add_row(f"down_{g}_{t}", [*stops[window], (1, on[g, t])], "<=", 1)
            builder.add_row(f"most_{g}_{t}", [power[g, t], (-max_power[g], on[g, t])], "<=", 0)
            builder.add_row(f"least_{g}_{t}", [power[g, t], (-min_power[g], on[g, t])], ">=", 0)
            for name, high, low, event in (
                [("rise", t, t - 1, starts[t]), ("fall", t - 1, t, stops[t])] if t else []
            ):
                terms = [(1, power[g, high]), (-1, power[g, low])]
                terms += [(-ramp_limit[g], on[g, low]), (-min_power[g], event)]
                builder.add_row(f"{name}_{g}_{t}", terms, "<=", 0)
    for t in range(periods):
        shed = builder.add_continuous(f"shed_{t}", demand[t], _SHEDDING_COST)
        builder.add_row(f"demand_{t}", [*power[:, t], shed], ">=", demand[t])
        builder.add_row(f"reserve_{t}", zip(max_power, on[:, t], strict=True), ">=", reserve[t])
    return builder
