import threading

import pytest

from branchwise.policy.thread_allocation import ThreadAllocation


class Simulation:
    def __init__(self, thread_count, min_helper_count=0):
        self.time = 0.0
        self.allocation = ThreadAllocation(thread_count, min_helper_count, lambda: self.time)

    def run(self, seconds, search_fraction):
        """Return the thread count of the last search call."""
        for _ in range(round(100 * seconds)):
            self.time += 0.01 * (1 - search_fraction)
            with self.allocation.reserve_search_threads() as count:
                self.time += 0.01 * search_fraction / count
            self.allocation.update()
        return count


@pytest.mark.parametrize(
    ("thread_count", "min_helper_count", "search_fraction", "expected"),
    [(2, 0, 0.9, 2), (2, 0, 0.4, 1), (2, 1, 0.9, 1), (16, 0, 0.9, 14), (16, 0, 0.1, 1)],
)
def test_the_search_gets_the_threads_if_it_does_most_of_the_work(
    thread_count, min_helper_count, search_fraction, expected
):
    assert Simulation(thread_count, min_helper_count).run(3, search_fraction) == expected


@pytest.mark.parametrize(("search_fraction", "expected"), [(0.4, 0), (0.1, 1)])
def test_a_stalled_helper_yields_to_the_search_until_it_improves(search_fraction, expected):
    simulation = Simulation(2)
    allocation = simulation.allocation
    simulation.run(1, search_fraction)
    allocation.acquire(1)
    simulation.run(2, search_fraction)
    assert allocation.helper_count == expected
    allocation.record_improvement()
    allocation.update()
    assert allocation.helper_count == 1


def test_the_search_and_a_helper_never_have_the_same_thread():
    simulation = Simulation(2)
    allocation = simulation.allocation
    with allocation.reserve_search_threads() as count:
        allocation.helper_count = 1
        helper = threading.Thread(target=allocation.acquire, args=(1,))
        helper.start()
        helper.join(0.05)
        assert (count, helper.is_alive()) == (2, True)
    helper.join()
    assert (simulation.run(1, 0.99), allocation.helper_count) == (1, 0)
    allocation.release(1)
    assert simulation.run(0.01, 0.99) == 2


def test_a_long_search_gets_the_thread_of_a_helper_that_pauses():
    simulation = Simulation(2)
    allocation = simulation.allocation
    allocation.update()
    allocation.acquire(1)
    with allocation.reserve_search_threads() as count:
        simulation.time += 1
        allocation.update()
        assert (count, allocation.update_search_threads()) == (1, 1)
        allocation.release(1)
        assert allocation.update_search_threads() == 2
