import numpy as np
import pytest

from branchwise.experiments.metrics import summarize_collection


def test_the_first_reward_bucket_holds_the_root_decisions(data):
    root_rewards = [episode.dual_bound[1] - episode.dual_bound[0] for episode in data.episodes]
    buckets = summarize_collection(data)["rewards"]
    assert buckets[0]["mean"] == pytest.approx(np.mean(root_rewards))
    assert [bucket["step"] for bucket in buckets[:3]] == [1, 2, 4]
