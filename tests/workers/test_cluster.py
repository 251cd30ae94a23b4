import os
import signal
import time
from functools import partial

import distributed
import pytest
from support import NO_CUTS, wait_until

import branchwise
from branchwise import InputError
from branchwise.workers.cluster import _warn_if_exposed
from branchwise.workers.pool import Failure, Task, open_pool


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        # Without this, the schedulers of parallel test processes all ask for port 8787.
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as connected:
        yield connected


def test_a_cluster_collects_the_same_data_though_a_worker_is_killed(client, models, tmp_path):
    target_pid = next(iter(client.run(os.getpid).values()))
    marker = tmp_path / "killed"

    def score_by_fractionality(state):
        if os.getpid() == target_pid:
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return state.variables[:, 9]

    options = {
        "behaviour": score_by_fractionality,
        "samples": 500,
        "settings": NO_CUTS,
        "progress": False,
    }
    remote = branchwise.collect(models, tmp_path / "remote", cluster=client, **options)
    local = branchwise.collect(models, tmp_path / "local", jobs=1, **options)
    assert marker.exists()
    assert [e.lp_bound.tolist() for e in remote.episodes] == [
        e.lp_bound.tolist() for e in local.episodes
    ]
    wait_until(lambda: len(client.nthreads()) == 2)


def test_learning_and_evaluating_by_address(client, models, tmp_path):
    options = {"cluster": client.scheduler.address, "progress": False}
    learned = branchwise.learn(models, tmp_path / "p", budget=10, **options)
    assert len(branchwise.evaluate(models, learned.policy, **options).trials) == 12


def test_reproducing_on_a_cluster(client, tmp_path):
    options = {"scale": "smoke", "families": "auction", "methods": "gcnn", "seeds": 0}
    result = branchwise.reproduce("cambranch", tmp_path, cluster=client, progress=False, **options)
    assert result.results[0].evaluations["easy"].contenders == ["relpscost", "gcnn"]


def test_path_missing_on_the_workers_is_rejected(client, tmp_path):
    with (
        pytest.raises(InputError, match="shared file system"),
        open_pool(cluster=client, shared=[tmp_path / "elsewhere"]),
    ):
        pass


def test_queued_time_does_not_count_towards_the_timeout(client):
    hung = [Task(partial(time.sleep, 3), timeout=0.5) for _ in range(2)]
    with open_pool(cluster=client) as pool:
        results = pool.map([*hung, Task(partial(abs, -1), timeout=0.5)])
    assert [isinstance(result, Failure) for result in results[:2]] == [True, True]
    assert results[2] == 1


def test_a_cancelled_task_is_reported_as_a_restart(client):
    with open_pool(cluster=client) as pool:
        pool.on_tick = lambda: client.cancel(
            [distributed.Future(k, client) for k in client.futures]
        )
        with pytest.raises(branchwise.BranchwiseError, match="rerun to resume"):
            pool.map([Task(partial(time.sleep, 2))])


def test_unauthenticated_network_address_warns():
    for address in "tcp://127.0.0.1:8786", "tls://scheduler.example:8786", "inproc://a/1/1":
        _warn_if_exposed(address)
    with pytest.warns(UserWarning, match="no authentication"):
        _warn_if_exposed("tcp://scheduler.example:8786")


def test_task_that_kills_every_worker_fails_only_itself(client, monkeypatch):
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 0)
    with open_pool(1, client) as pool:
        crashed, result = pool.map([Task(partial(os._exit, 1)), Task(partial(abs, -1))])
    assert ("crashed" in crashed.reason, result) == (True, 1)
