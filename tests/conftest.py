import os
import signal

import pytest
from support import NO_CUTS, QUIET, build_knapsack

import branchwise

# Two test processes share two cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A shell starts background jobs with Ctrl-C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """Start the longest tests first, so that no test process idles at the end."""
    items.sort(key=lambda item: item.path.name not in ("test_manual.py", "test_examples.py"))


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """Twelve small knapsacks."""
    directory = tmp_path_factory.mktemp("models")
    for seed in range(12):
        build_knapsack(seed).writeProblem(str(directory / f"k{seed}.lp"), verbose=False)
    return directory


@pytest.fixture(scope="session")
def data(models, tmp_path_factory):
    directory = tmp_path_factory.mktemp("data")
    return branchwise.collect(
        models, directory, behaviour="fsb", samples=400, settings=NO_CUTS, **QUIET
    )
