"""Data set statistics."""

import numpy as np

from branchwise.data.dataset import Dataset
from branchwise.data.transitions import build_transitions


def summarize_collection(data: Dataset) -> dict:
    """Return the size and cost of `data`, and its rewards in log2 buckets of the step."""
    summary = {
        "behaviour": data.description["behaviour"],
        "decisions": len(data),
        "solves": len(data.solves),
        "seconds": data.seconds,
    }
    if not data.description["consecutive"]:
        return summary
    reward = build_transitions(data, "sequence").reward
    steps = np.concatenate([np.arange(1, len(episode) + 1) for episode in data.episodes])
    buckets = np.log2(steps).astype(int)
    bucket_rewards = [reward[buckets == bucket] for bucket in range(buckets.max() + 1)]
    rewards = [
        {"step": 2**bucket, "mean": float(values.mean()), "rewarded": float(np.mean(values > 0))}
        for bucket, values in enumerate(bucket_rewards)
    ]
    return summary | {"rewarded": float(np.mean(reward > 0)), "rewards": rewards}
