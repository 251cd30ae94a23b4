"""The workload apportionment benchmark of ML4CO 2021."""

import numpy as np

from branchwise.errors import InputError
from branchwise.problems.lp_builder import LpBuilder
from branchwise.validation import NonNegativeInt, PositiveFloat, PositiveInt

_MAX_ATTEMPTS = 200


def generate_load_balancing(
    rng: np.random.Generator,
    workers: PositiveInt = 1000,
    light_workloads: PositiveInt = 50,
    heavy_workloads: NonNegativeInt = 10,
    chance: PositiveFloat = 0.1,
    load_scale: PositiveFloat = 1.0,
) -> LpBuilder:
    """`chance` is the probability of a light-large or heavy-small pair; others have a tenth."""
    is_large = np.arange(workers) < workers // 2
    is_light = np.arange(light_workloads + heavy_workloads) < light_workloads
    for _ in range(_MAX_ATTEMPTS):
        capacity = rng.uniform(0.1, 0.3, workers) + 0.2 * is_large
        load = load_scale * rng.uniform(np.where(is_light, 1, 5), np.where(is_light, 5, 10))
        probability = np.where(is_light[:, None] == is_large, chance, chance / 10)
        allowed = rng.random((len(load), workers)) < probability
        if _is_feasible(capacity, load, allowed):
            return _build_instance(capacity, load, allowed)
    raise InputError(f"load-balancing: no feasible instance; increase {workers=} or {chance=}")


def _is_feasible(capacity: np.ndarray, load: np.ndarray, allowed: np.ndarray) -> bool:
    """Search for a capacity allocation in which every workload tolerates one worker failure."""
    weights = np.ones(len(load))
    for _ in range(_MAX_ATTEMPTS):
        pair_weights = allowed * weights[:, None]
        reserved = capacity * pair_weights / np.maximum(pair_weights.sum(axis=0), 1e-300)
        failover_capacity = reserved.sum(axis=1) - reserved.max(axis=1)
        if (failover_capacity >= load).all():
            return True
        weights *= np.clip(load / np.maximum(failover_capacity, 1e-9), 0.5, 2)
        weights /= weights.max()
    return False


def _build_instance(capacity: np.ndarray, load: np.ndarray, allowed: np.ndarray) -> LpBuilder:
    builder = LpBuilder("Minimize")
    used = [builder.add_binary(f"worker_used_{t}", 1) for t in range(len(capacity))]
    reserved = np.empty(allowed.shape, dtype=object)
    for (s, t), is_allowed in np.ndenumerate(allowed):
        upper_bound = is_allowed * capacity[t]
        reserved[s, t] = builder.add_continuous(f"reserved_capacity_{s}_{t}", upper_bound)
        link = [(max(capacity[t], load[s]), used[t]), (-1, str(reserved[s, t]))]
        builder.add_row(f"worker_used_ct_{s}_{t}", link, ">=", 0)
    for t, limit in enumerate(capacity):
        builder.add_row(f"worker_capacity_ct_{t}", reserved[:, t], "<=", limit)
    for s, amount in enumerate(load):
        worker_indices = np.flatnonzero(allowed[s])
        for failed in worker_indices:
            remaining = reserved[s, worker_indices[worker_indices != failed]]
            builder.add_row(f"workload_ct_{s}_failure_{failed}", remaining, ">=", amount)
    return builder
