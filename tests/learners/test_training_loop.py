import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from branchwise.learners import training_loop
from branchwise.learners.schedule import Schedule
from branchwise.learners.training_loop import fit_module


def measure_rates(schedule, validations=None, checkpoint=None, after_update=None):
    """Return each update's rate, which is Adam's step size under a constant gradient."""
    module, weights = torch.nn.Linear(1, 1, bias=False).double(), []

    def sample_losses(rng):
        weights.append(module.weight.item())
        yield module.weight.sum()

    def record_update():
        weights[-1] -= module.weight.item()
        if after_update:
            after_update()

    validate = validations and iter(validations).__next__
    fit_module(module, sample_losses, schedule, validate, record_update, 0, checkpoint, print)
    return weights


def test_plateaus_reduce_the_rate_and_then_stop_training():
    schedule = Schedule(rate=1, batches=1, cut_after=2, stop_after=5)
    rates = measure_rates(schedule, [3, 3, 2, 2, 2, 2, 2, 2, 1])
    assert rates == pytest.approx([1, 1, 1, 1, 1, 0.2, 0.2, 0.04])


def test_annealing_follows_a_cosine_across_a_resume(tmp_path):
    schedule, countdown = Schedule(rate=1, epochs=4, batches=2, anneal=True), iter(range(4))
    expected = [(1 + math.cos(math.pi * update / 8)) / 2 for update in range(8)]
    assert measure_rates(schedule) == pytest.approx(expected)
    with pytest.raises(StopIteration):
        measure_rates(schedule, None, tmp_path / "checkpoint", countdown.__next__)
    assert measure_rates(schedule, None, tmp_path / "checkpoint") == pytest.approx(expected[4:])


def test_annealing_follows_the_time_limit(monkeypatch):
    ticks = []
    monkeypatch.setattr(training_loop, "time", SimpleNamespace(monotonic=lambda: len(ticks)))
    rates = measure_rates(
        Schedule(rate=1, anneal=True, seconds=4), None, None, lambda: ticks.append(1)
    )
    assert rates == pytest.approx((1 + np.cos(np.pi * np.arange(4) / 4)) / 2)
