"""Learn a policy for a PuLP lot-sizing model, then plan a new week with it.

Usage: python lot_sizing.py [BUDGET]
"""

import sys

import numpy as np
import pulp

import branchwise

PRODUCTS, PERIODS = 8, 8
rng = np.random.default_rng(0)
SETUP_COST = rng.integers(200, 900, PRODUCTS).tolist()
SETUP_HOURS = rng.integers(10, 50, PRODUCTS).tolist()
HOLDING_COST = rng.integers(1, 5, PRODUCTS).tolist()
CAPACITY, LATE_COST = 118 * PRODUCTS, 40


def build_week(week_index: int) -> pulp.LpProblem:
    """Return the model of one week. Weeks differ only in their orders."""
    orders = np.random.default_rng(week_index).integers(20, 170, (PRODUCTS, PERIODS)).tolist()
    problem = pulp.LpProblem("lot_sizing")
    costs, hours = [], [[] for _ in range(PERIODS)]
    for p in range(PRODUCTS):
        previous_stock = 0
        for t in range(PERIODS):
            production, stock, lost = (
                problem.add_variable(f"{name}_{p}_{t}", 0) for name in ("made", "stock", "lost")
            )
            setup = problem.add_variable(f"setup_{p}_{t}", cat="Binary")
            problem += previous_stock + production + lost == orders[p][t] + stock
            problem += production <= min(CAPACITY, sum(orders[p][t:])) * setup
            hours[t].append(production + SETUP_HOURS[p] * setup)
            costs.append(SETUP_COST[p] * setup + HOLDING_COST[p] * stock + LATE_COST * lost)
            previous_stock = stock
    for period_hours in hours:
        problem += pulp.lpSum(period_hours) <= CAPACITY
    problem += pulp.lpSum(costs)
    return problem


budget = sys.argv[1] if len(sys.argv) > 1 else "3m"
result = branchwise.learn(build_week, "lot_sizing.policy", count=40, budget=budget, overwrite=True)
print(result.summary())

next_week = build_week(100)
next_week.solve(branchwise.pulp_solver("lot_sizing.policy", msg=False))
print(next_week.solverModel.getStatus(), round(pulp.value(next_week.objective)))
