import importlib.util
import os
import subprocess
import sys

import pytest
from support import run_cli

from branchwise import kernel_cache

SOURCE = """
import numba
from branchwise.jit import kernel

@kernel(numba.int64)
def double(x):
    return 2 * x
"""


@pytest.fixture
def load_kernel(tmp_path, monkeypatch):
    """Return a function that imports a module with one kernel again, and returns that kernel."""
    (tmp_path / "example.py").write_text(SOURCE)
    monkeypatch.setattr(kernel_cache, "get_kernel_directory", lambda: tmp_path / "cache")

    def import_kernel():
        spec = importlib.util.spec_from_file_location("package.example", tmp_path / "example.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, spec.name, module)
        spec.loader.exec_module(module)
        assert module.double(21) == 42
        return module.double

    return import_kernel


def was_cached(kernel):
    return bool(kernel.load()._cache_hits)


@pytest.mark.parametrize(
    "corrupt", [lambda data: b"", lambda data: data[:1000], lambda data: data[:-900] + bytes(900)]
)
def test_a_corrupt_entry_is_compiled_again_and_replaced(load_kernel, tmp_path, corrupt):
    assert [was_cached(load_kernel()) for _ in range(2)] == [False, True]
    (path,) = tmp_path.rglob("*.nbc")
    path.write_bytes(corrupt(path.read_bytes()))
    assert [was_cached(load_kernel()) for _ in range(2)] == [False, True]


def test_a_full_disk_only_costs_a_compilation(load_kernel, tmp_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    assert [was_cached(load_kernel()) for _ in range(2)] == [False, False]
    assert not any(path.is_file() for path in (tmp_path / "cache").rglob("*"))


def test_without_the_compiler_default_scip_solves_with_a_warning(models):
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    process = run_cli("solve", models / "k0.lp", "--policy", "auction", "--force", env=environment)
    assert (process.returncode, len(process.stderr.splitlines())) == (0, 1)
    assert "not applied: NUMBA_DISABLE_JIT" in process.stderr
    assert "optimal" in process.stdout


def test_editing_any_source_file_changes_the_cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_cache, "__file__", str(tmp_path / "kernel_cache.py"))
    (tmp_path / "package").mkdir()
    directories = set()
    for value in 1, 2, 1:
        (tmp_path / "package" / "constants.py").write_text(f"TOLERANCE = {value}")
        directories.add(kernel_cache.get_kernel_directory.__wrapped__())
    assert len(directories) == 2


def test_only_the_requested_kernels_are_compiled_and_in_other_processes(tmp_path):
    (tmp_path / "package").mkdir()
    for name in "first", "second", "unused":
        (tmp_path / "package" / f"{name}.py").write_text(SOURCE)
    script = """
from package import first, second, unused
from branchwise.parallel_compilation import compile_in_parallel
from branchwise.workers import local
local.count_usable_cores = lambda: 2
with compile_in_parallel():
    functions = [module.double.load() for module in (first, second)]
print([f(21) for f in functions], [bool(m.double.load()._cache_hits) for m in (first, second, unused)])
"""
    environment = os.environ | {"BRANCHWISE_CACHE": str(tmp_path / "cache")}
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True
    )
    assert output == "[42, 42] [True, True, False]\n"
