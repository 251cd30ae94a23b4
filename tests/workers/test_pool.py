import os
import signal
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest
from support import wait_until

from branchwise.workers.local import LocalWorkers
from branchwise.workers.pool import Pool, Task, open_pool


def test_crash_or_timeout_fails_only_its_task():
    crash = partial(signal.raise_signal, signal.SIGSEGV)
    tasks = [
        Task(crash),
        Task(partial(abs, -1)),
        Task(partial(time.sleep, 600), timeout=1),
        Task(partial(abs, -2)),
    ]
    with open_pool(2) as pool:
        crashed, one, hung, two = pool.map(tasks)
    assert (one, two) == (1, 2)
    assert "crashed" in crashed.reason
    assert "hung" in hung.reason


def test_idle_worker_is_detected_without_a_timeout(monkeypatch):
    monkeypatch.setattr("branchwise.workers.local.IDLE_TIMEOUT", 1)
    with open_pool(1) as pool:
        frozen, after = pool.map(
            [Task(lambda: os.kill(os.getpid(), signal.SIGSTOP)), Task(lambda: 3)]
        )
    assert ("hung" in frozen.reason, after) == (True, 3)


def test_worker_over_its_memory_limit_is_killed():
    workers = LocalWorkers(1, memory_limit=200 << 20)
    (result,) = Pool(workers).map([Task(lambda: (b"x" * (400 << 20), time.sleep(600)), timeout=60)])
    workers.close()
    assert "memory limit" in result.reason


def test_unexpected_exception_propagates():
    with open_pool(1) as pool, pytest.raises(ZeroDivisionError):
        pool.map([Task(lambda: 1 / 0)])


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_script_without_a_main_guard_runs_once_within_its_cpu_affinity(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os\nos.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        "from branchwise.workers.pool import Task, open_pool\n"
        "with open_pool() as pool: print(pool.size, pool.map([Task(lambda: 7)]))"
    )
    result = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("1 [7]\n", "")


def test_timeout_kills_the_worker():
    with open_pool(1) as pool:
        pid, _ = pool.map([Task(os.getpid), Task(partial(time.sleep, 600), timeout=0.1)])
        assert not psutil.pid_exists(pid)


def test_worker_is_reused_after_it_grows_within_its_memory_limit():
    def allocate():
        sys.retained = b"x" * (350 << 20)

    # loky samples a worker's memory after a task, at most once a second.
    calls = os.getpid, allocate, partial(time.sleep, 1.1), os.getpid
    with open_pool(1) as pool:
        pids = pool.map(map(Task, calls))
    assert pids[0] == pids[-1]


def test_worker_killed_while_idle_is_replaced():
    with open_pool(1) as pool:
        (pid,) = pool.map([Task(os.getpid)])
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not psutil.pid_exists(pid))
        assert pool.map([Task(lambda: 3)]) == [3]


def test_unrelated_exception_with_the_name_of_a_crash_propagates():
    def raise_error():
        raise type("KilledWorker", (ArithmeticError,), {})

    with open_pool(1) as pool, pytest.raises(ArithmeticError):
        pool.map([Task(raise_error)])


@pytest.mark.parametrize(
    ("send", "signal_number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)]
)
def test_no_worker_outlives_its_parent(send, signal_number):
    script = """
import os, time
from branchwise.workers.pool import Task, open_pool

def sleep():
    print(os.getpid(), flush=True)
    time.sleep(600)

with open_pool(1) as pool:
    pool.map([Task(sleep)])
"""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", script], **options) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        send(parent.pid, signal_number)

    def has_exited():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(has_exited)
