"""A planner's Pyomo model, whose horizon moves on by one period each day."""

import numpy as np
import pyomo.environ as pyo


def build_day(day, product_count=3, period_count=5, capacity=150):
    """Orders are revised every day, and all of them must be met."""
    rng, products = np.random.default_rng(0), range(product_count)
    periods = range(day, day + period_count)
    setup_costs = rng.integers(200, 900, product_count).tolist()
    orders = rng.integers(20, 100, (product_count, 400))
    orders = (orders + np.random.default_rng(day).integers(-15, 15, orders.shape)).tolist()
    m = pyo.ConcreteModel()
    m.made, m.stock = (pyo.Var(products, periods, within=pyo.NonNegativeReals) for _ in range(2))
    m.setup = pyo.Var(products, periods, within=pyo.Binary)
    m.balance = pyo.Constraint(
        products, periods,
        rule=lambda m, p, t: (m.stock[p, t - 1] if t > day else 0) + m.made[p, t] - m.stock[p, t] == orders[p][t],
    )  # fmt: skip
    m.link = pyo.Constraint(
        products, periods,
        rule=lambda m, p, t: m.made[p, t] <= sum(orders[p][t : periods.stop]) * m.setup[p, t],
    )  # fmt: skip
    m.capacity = pyo.Constraint(
        periods,
        rule=lambda m, t: sum(m.made[p, t] + 10 * m.setup[p, t] for p in products) <= capacity * product_count,
    )  # fmt: skip
    m.cost = pyo.Objective(
        expr=sum(setup_costs[p] * m.setup[p, t] + 2 * m.stock[p, t] for p, t in m.setup)
    )
    return m
