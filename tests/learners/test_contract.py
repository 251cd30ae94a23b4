"""Every learner, on every network that it supports, through train, save, load and solve."""

import numpy as np
import pytest
import torch
from custom_module import Messages
from inline_workers import use_inline_workers  # noqa: F401
from support import QUIET

import branchwise
from branchwise import InputError
from branchwise.data.dataset import Dataset
from branchwise.learners import training_loop
from branchwise.learners.rcac import RCAC
from branchwise.learners.registry import LEARNERS
from branchwise.learners.schedule import Schedule
from branchwise.pipeline.rollouts import Rollouts

# The paper's variants differ from the others only in their defaults, so one pair covers them.
_EXCLUDED = {
    ("cambranch", "local"),
    ("ranker-paper", "local"),
    ("ranker-paper", "graph"),
    ("rcac-paper", "local"),
}
PAIRS = [(m, n) for m in LEARNERS for n in ("local", "graph") if (m, n) not in _EXCLUDED]
PAIRS.append(("imitation", "graph-mean"))
SHORT_RUN = QUIET | {"epochs": 2, "batches": 3, "batch_size": 8}


@pytest.mark.parametrize(("method", "network"), PAIRS)
def test_train_save_load_solve(method, network, data, models, tmp_path):
    source, options = (
        (models, {"episodes": 1, "batches": 1, "protocol": "paper"})
        if method == "tmdp"
        else (data, {})
    )
    path = tmp_path / "p.policy"
    trained = branchwise.train(source, path, method=method, network=network, **SHORT_RUN | options)
    assert all(len(curve) == 2 and "validation" in curve[0] for curve in trained.curves.values())
    assert [file.name for file in tmp_path.iterdir()] == ["p.policy"]
    result = branchwise.solve(models / "k3.lp", path)
    assert result.policy_applied
    assert result.decisions > 0
    assert result.objective == pytest.approx(branchwise.solve(models / "k3.lp").objective)


@pytest.mark.parametrize("network", ["local", "graph"])
def test_imitation_learns_strong_branching(network, data):
    trained = branchwise.train(data, network=network, epochs=4, batches=40, rate=3e-3, **QUIET)
    uniform_loss = np.mean(
        [np.log(len(data.get_decision(i, "local").gains)) for i in range(len(data))]
    )
    stage_count = 2 if network == "local" else 1
    assert trained.curves["imitation"][-1]["loss"] < 0.85 * stage_count * uniform_loss


def test_imitation_can_choose_its_epoch_by_solving(data, monkeypatch):
    costs = iter([1.0, 2.0])
    monkeypatch.setattr(
        "branchwise.pipeline.rollouts.SolveValidator.__call__", lambda *_: next(costs)
    )
    selected = branchwise.train(data, select="solving", device="cpu", **SHORT_RUN)
    first = branchwise.train(data, device="cpu", **SHORT_RUN | {"epochs": 1})
    assert selected.policy.compute_cache_key() == first.policy.compute_cache_key()


def test_an_interrupted_run_ends_with_the_same_weights(data, tmp_path, monkeypatch):
    options = SHORT_RUN | {"method": "rcac", "validate": False, "epochs": 3, "device": "cpu"}
    expected = branchwise.train(data, **options).policy
    write, writes = training_loop.write_atomically, []

    def write_and_interrupt(path, content):
        write(path, content)
        writes.append(path.name)
        if len(writes) == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(training_loop, "write_atomically", write_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        branchwise.train(data, tmp_path / "p", **options)
    with pytest.raises(InputError, match="changed: seed"):
        branchwise.train(data, tmp_path / "p", seed=1, **options)
    assert (
        branchwise.train(data, tmp_path / "p", **options).policy.compute_cache_key()
        == expected.compute_cache_key()
    )
    assert len(writes) == 6


def test_the_seed_alone_determines_the_weights(data):
    options = SHORT_RUN | {
        "method": "cambranch",
        "network": "graph",
        "device": "cpu",
        "max_shift": 0,
    }
    identities = []
    for global_seed, seed in (1, 0), (2, 0), (2, 1):
        expected_state = torch.manual_seed(global_seed).get_state()
        identities.append(branchwise.train(data, seed=seed, **options).policy.compute_cache_key())
        assert torch.equal(torch.get_rng_state(), expected_state)
    assert identities[0] == identities[1] != identities[2]


def test_share_trains_on_the_leading_episodes(data):
    episode_count = next(index for index, start in enumerate(data.starts) if start >= len(data) / 2)
    leading = Dataset(data.episodes[:episode_count], data.description)
    actual, expected, full = (
        branchwise.train(source, share=share, device="cpu", **SHORT_RUN).policy.compute_cache_key()
        for source, share in ((data, 0.5), (leading, 1), (data, 1))
    )
    assert actual == expected != full


@pytest.mark.parametrize("search", ["depth-first", "objective-limit"])
def test_tmdp_episodes_follow_the_search_mode(models, monkeypatch, search):
    sample, is_on_path = Rollouts.sample, []

    def sample_and_check(*arguments):
        data = sample(*arguments)
        for episode in data.episodes:
            # In depth-first order, a node's parent is on the path to the previous node.
            path = [-1]
            for index, parent in enumerate(episode.parent):
                is_on_path.append(parent in path)
                path = [*(node for node in path if node <= parent), index]
        return data

    monkeypatch.setattr(Rollouts, "sample", sample_and_check)
    options = {"epochs": 1, "batches": 1, "episodes": 4, "protocol": "paper", "validate": False}
    branchwise.train(models, method="tmdp", search=search, **options, **QUIET)
    assert len(is_on_path) > 20
    assert all(is_on_path) == (search == "depth-first")


def test_rcac_starts_from_a_stored_ranker(data, tmp_path):
    options = SHORT_RUN | {"validate": False, "device": "cpu"}
    branchwise.train(data, tmp_path / "g", method="ranker", **options)
    stored = options | {"method": "rcac", "ranker": str(tmp_path / "g")}
    unchanged = branchwise.train(data, rate=0.0, **stored)
    assert list(unchanged.curves) == ["actor"]
    assert (
        unchanged.policy.compute_cache_key() == branchwise.load(tmp_path / "g").compute_cache_key()
    )
    with pytest.raises(InputError, match="holds no graph network"):
        branchwise.train(data, network="graph", **stored)


@pytest.mark.parametrize(("costs", "expected"), [([1, 2], "ranker"), ([2, 1], "actor")])
def test_rcac_can_keep_the_better_of_ranker_and_actor(data, monkeypatch, costs, expected):
    networks = []

    def get_cost(validation, network):
        """The ranker is the first network to be validated, and the actor the second."""
        networks.extend([network] * (network not in networks))
        return costs[networks.index(network)]

    monkeypatch.setattr("branchwise.pipeline.rollouts.SolveValidator.__call__", get_cost)
    trained = branchwise.train(data, method="rcac", keep="best", transitions="tree", **SHORT_RUN)
    assert trained.findings["kept"] == expected
    assert trained.module is networks[costs.index(1)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "cambranch"}, "needs --network graph"),
        ({"select": "solving", "validate": False}, "needs validation models"),
        ({"method": "dagger"}, "unknown method"),
        ({"top_k": 3}, "unknown option top_k"),
        ({"rate": "fast"}, "rate='fast': Expected `float`"),
        ({"epochs": 0}, "epochs=0: Expected `int` >= 1"),
        ({"method": "cql", "transitions": "x"}, "transitions='x': Expected one of"),
        ({"method": RCAC(top_k=0)}, "top_k=0"),
    ],
)
def test_invalid_options(data, options, cause):
    with pytest.raises(InputError, match=cause):
        branchwise.train(data, **SHORT_RUN | options)


@pytest.mark.parametrize("returns_embeddings", [False, True])
@pytest.mark.parametrize("method", ["rcac", "cambranch"])
def test_a_custom_module(method, returns_embeddings, data, models):
    module = Messages(returns_embeddings)
    trained = branchwise.train(data, method=method, network=module, validate=False, **SHORT_RUN)
    assert not torch.equal(trained.module.out.weight.cpu(), module.out.weight)
    result = branchwise.evaluate(
        models / "k0.lp", {"custom": trained.rule}, protocol="paper", **QUIET
    )
    assert result.get_runs("custom")[0].decisions > 0


def test_a_custom_learner(data, models, tmp_path):
    class Regression:
        def train(self, trainer):
            module = trainer.new_net()

            def sample_losses(rng):
                batch = trainer.batch(rng.choice(trainer.training, 16))
                yield (module(batch) - batch.strong_scores)[batch.mask].square().mean()

            trainer.fit("regression", module, sample_losses, Schedule(epochs=3, batches=20))
            return module

    trained = branchwise.train(data, tmp_path / "p", method=Regression(), network="graph", **QUIET)
    first, *_, last = trained.curves["regression"]
    assert last["loss"] < first["loss"]
    assert branchwise.solve(models / "k0.lp", tmp_path / "p").decisions > 0
