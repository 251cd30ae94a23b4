"""No holdout instance is a copy or a near copy of a training instance."""

import numpy as np
import pyscipopt
import pytest
from support import QUIET

import branchwise
from branchwise import InputError
from branchwise.instances.discovery import collect_hashes, find_instances, validate_instances
from branchwise.pipeline.split import split_instances, split_with_test_set
from branchwise.progress import Progress
from branchwise.workers.pool import open_pool


def write_instance(path, seed, change=None, prefix="x", reverse=False, demand_seed=None):
    """Write a covering model. `change` may edit its costs and demands in place."""
    rng, model = np.random.default_rng(seed), pyscipopt.Model()
    matrix = rng.integers(1, 50, (20, 40)) * (rng.random((20, 40)) < 0.3)
    costs = rng.uniform(10, 100, 40)
    demands = np.random.default_rng(seed if demand_seed is None else demand_seed).uniform(5, 80, 20)
    if change:
        change(costs, demands)
    step = -1 if reverse else 1
    x = {j: model.addVar(f"{prefix}{j}", "I", obj=costs[j]) for j in range(40)[::step]}
    for row, demand in zip(matrix[::step], demands[::step], strict=True):
        model.addCons(pyscipopt.quicksum(int(row[j]) * x[j] for j in x if row[j]) >= demand)
    model.writeProblem(str(path), verbose=False)


@pytest.fixture(scope="module")
def read_instances():
    with open_pool(1) as pool:
        yield lambda directory: validate_instances(find_instances(directory), pool, Progress(False))


def get_groups(models):
    return [model.name.partition("-")[0] for model in models]


def change_one_demand(costs, demands):
    demands[3] += 20


def perturb_all_costs(costs, demands):
    costs *= np.random.default_rng(0).uniform(0.998, 1.002, len(costs))


def test_a_renamed_and_reordered_copy_is_a_duplicate(tmp_path, read_instances):
    write_instance(tmp_path / "a.lp", 0)
    write_instance(tmp_path / "b.mps", 0, prefix="item", reverse=True)
    write_instance(tmp_path / "c.lp", 0, change_one_demand)
    models, skipped = read_instances(tmp_path)
    assert [model.name for model in models] == ["a.lp", "c.lp"]
    assert skipped == [f"{tmp_path / 'b.mps'}: is a duplicate of a.lp"]


def test_near_copies_never_span_the_training_and_holdout_sets(tmp_path, read_instances):
    for seed in range(12):
        write_instance(tmp_path / f"{seed}-original.lp", seed)
        write_instance(tmp_path / f"{seed}-demand.lp", seed, change_one_demand, prefix="y")
        write_instance(tmp_path / f"{seed}-costs.lp", seed, perturb_all_costs, reverse=True)
    models, _ = read_instances(tmp_path)
    for seed in range(3):
        training, holdout = split_instances(
            np.random.default_rng(seed).permutation(models).tolist(), (), 0
        )
        assert len(set(get_groups(holdout))) == len(holdout) == 8
        assert set(get_groups(holdout)).isdisjoint(get_groups(training))
        assert len(training) == 12

    with_copies = [m for m in models if "original" in m.name or int(m.name.split("-")[0]) < 2]
    for is_ordered, expected in (False, {"0", "1"}), (True, set()):
        training, holdout = split_instances(with_copies, (), 0, is_ordered)
        assert (len(holdout) > 5, {"0", "1"} & set(get_groups(training))) == (True, expected)

    test_instances = [model for model in models if "costs" in model.name][:6]
    originals = [model for model in models if "original" in model.name]
    training, holdout = split_with_test_set(
        originals, test_instances, collect_hashes(originals[:2])
    )
    assert (get_groups(holdout), get_groups(training)[:3]) == (list("2345"), list("016"))


@pytest.mark.parametrize("plant_count", [1, 2])
def test_daily_demands_on_fixed_plants_are_not_near_copies(tmp_path, read_instances, plant_count):
    for day in range(20):
        write_instance(tmp_path / f"{day}.lp", day % plant_count, demand_seed=day)
    training, holdout = split_instances(read_instances(tmp_path)[0], (), 0)
    assert (len(training), len(holdout)) == (10, 10)


@pytest.mark.parametrize(
    ("count", "expected"), [(8, (4, 4)), (10, (5, 5)), (12, (5, 7)), (15, (7, 8))]
)
def test_few_instances_go_to_the_verdict_first(tmp_path, read_instances, count, expected):
    for seed in range(count):
        write_instance(tmp_path / f"{seed}.lp", seed)
    assert tuple(map(len, split_instances(read_instances(tmp_path)[0], (), 0))) == expected


def test_trained_policy_is_never_evaluated_on_its_training_instances(data, models, tmp_path):
    trained = branchwise.train(data, epochs=1, batches=1, validate=False, **QUIET)
    (tmp_path / "test").mkdir()
    for episode in data.episodes[:2]:
        model = pyscipopt.Model()
        model.hideOutput()
        model.readProblem(episode.description["model"])
        branchwise.save_model(model, tmp_path / "test")
    with pytest.raises(InputError, match="trained on every test model"):
        branchwise.learn(
            models, tmp_path / "p", test=tmp_path / "test", from_policy=trained.policy, **QUIET
        )
