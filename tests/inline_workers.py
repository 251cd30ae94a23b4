"""Workers in the test's own process, for tests that would otherwise mostly start Python."""

from concurrent.futures import Future

import cloudpickle
import pytest


class InlineWorkers:
    """Calls and results are still pickled, as for a worker process."""

    size, crash_errors = 1, ()

    def __init__(self, jobs, thread_count):
        self.thread_count = thread_count

    def submit(self, call, timeout):
        future = Future()
        result = cloudpickle.loads(cloudpickle.dumps(call))()
        future.set_result(cloudpickle.loads(cloudpickle.dumps(result)))
        return future

    def release(self, future, is_healthy):
        pass

    def require_shared(self, path):
        pass

    def close(self):
        pass


@pytest.fixture(autouse=True)
def use_inline_workers(monkeypatch):
    """Applies to each test file that imports it."""
    monkeypatch.setattr("branchwise.workers.pool.LocalWorkers", InlineWorkers)
