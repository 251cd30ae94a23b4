"""Returned solutions hold in absolute terms once their integers are rounded."""

import itertools

import numpy as np
import pyscipopt
import pytest
from support import build_knapsack

import branchwise
from branchwise.scip.big_m import enforce_big_m_rows

JOB_COUNT, BIG_M = 5, 5e6


class Schedule:
    """Weighted start times on one machine, with a disjunction for each pair of jobs."""

    def __init__(self, seed):
        rng, model = np.random.default_rng(seed), pyscipopt.Model()
        self.durations, self.releases, self.weights = (
            rng.integers(*bounds, JOB_COUNT).tolist() for bounds in ((3, 20), (0, 25), (1, 9))
        )
        model.hideOutput()
        self.model, self.pairs = model, [(i, j) for i in range(JOB_COUNT) for j in range(i)]
        self.starts = starts = [
            model.addVar(f"s{j}", lb=self.releases[j], obj=self.weights[j])
            for j in range(JOB_COUNT)
        ]
        for i, j in self.pairs:
            order = model.addVar(vtype="I", ub=1)
            model.addCons(starts[i] - starts[j] + BIG_M * order <= BIG_M - self.durations[i])
            model.addCons(starts[j] - starts[i] - BIG_M * order <= -self.durations[j])

    def enumerate_optimum(self):
        def compute_cost(jobs):
            time = cost = 0
            for job in jobs:
                time = max(time, self.releases[job])
                cost, time = cost + self.weights[job] * time, time + self.durations[job]
            return cost

        return min(map(compute_cost, itertools.permutations(range(JOB_COUNT))))

    def get_overlap(self):
        start = np.array([self.model.getVal(variable) for variable in self.starts])
        end = start + self.durations
        return max(min(end[i] - start[j], end[j] - start[i]) for i, j in self.pairs)


def find_seed_with_overlap():
    for seed in range(40):
        schedule = Schedule(seed)
        schedule.model.optimize()
        if schedule.get_overlap() > 0.5:
            return seed, schedule
    pytest.fail("default SCIP returns no overlap on any seed, so this test has no failing case")


@pytest.mark.parametrize("policy", ["facility", "auction", branchwise.Policy()])
def test_schedules_have_the_enumerated_optimum_and_no_overlap(policy):
    for seed in range(12):
        schedule = Schedule(seed)
        branchwise.load(policy).attach(schedule.model, force=True)
        schedule.model.optimize()
        assert schedule.model.getObjVal() == pytest.approx(schedule.enumerate_optimum())
        assert schedule.get_overlap() < 1e-5


def test_solve_without_a_policy_rejects_an_overlapping_warm_start(tmp_path):
    seed, baseline = find_seed_with_overlap()
    Schedule(seed).model.writeProblem(str(tmp_path / "day.lp"), verbose=False)
    baseline.model.writeBestSol(str(tmp_path / "day.sol"))
    result = branchwise.solve(tmp_path / "day.lp")
    assert result.start == str(tmp_path / "day.sol")
    assert result.objective == pytest.approx(baseline.enumerate_optimum())


def test_rows_added_between_two_solves_are_enforced():
    model = pyscipopt.Model()
    model.hideOutput()
    x = [model.addVar(vtype="I", ub=None, obj=-1) for _ in range(2)]
    model.addCons(x[0] - x[1] == 1)
    branchwise.Policy().attach(model, force=True)
    model.optimize()
    model.freeTransform()
    model.addCons(x[0] + x[1] <= 10**8)
    start = model.createSol()
    start[x[0]], start[x[1]] = 5 * 10**7 + 10, 5 * 10**7 + 9
    model.addSol(start)
    model.optimize()
    assert model.getObjVal() == 1 - 10**8


def test_handler_does_not_change_a_solve_without_big_m_rows():
    baseline, candidate = build_knapsack(items=35), build_knapsack(items=35)
    enforce_big_m_rows(candidate)
    for model in baseline, candidate:
        model.optimize()
    assert baseline.getNLPIterations() == candidate.getNLPIterations() > 100
    assert baseline.getNTotalNodes() == candidate.getNTotalNodes()
