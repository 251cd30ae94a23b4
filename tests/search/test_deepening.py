import math

import pytest

from branchwise.search.deepening import CutoffSchedule


def count_trial_nodes(get_node_count, cutoff):
    schedule, counts = CutoffSchedule(100, 100, cutoff), []
    while (trial_cutoff := schedule.get_next(cutoff)) < math.inf:
        assert trial_cutoff < cutoff
        counts.append(get_node_count(trial_cutoff))
        schedule.record(trial_cutoff, counts[-1])
    return counts


@pytest.mark.parametrize("growth_rate", [1.0, 1.5])
def test_each_large_tree_is_four_times_the_previous_one(growth_rate):
    counts = count_trial_nodes(lambda cutoff: int(math.exp(growth_rate * (cutoff - 100))), 112)
    assert counts[-1] / counts[-2] == pytest.approx(4, rel=0.01)
    assert sum(counts) < math.exp(growth_rate * 12) / 2


def test_a_tree_that_does_not_grow_is_searched_only_a_few_times():
    assert len(count_trial_nodes(lambda cutoff: 500, 200)) <= 10


def test_a_step_that_rounding_would_absorb_ends_the_schedule():
    cutoff = 1e9 + 1e-6
    assert CutoffSchedule(1e9, 1e9, cutoff).get_next(cutoff) == math.inf
