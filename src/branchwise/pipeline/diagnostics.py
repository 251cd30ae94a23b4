"""Checking that the installation works."""

import platform
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pyscipopt

from branchwise.dependencies import has_extra
from branchwise.parallel_compilation import compile_in_parallel
from branchwise.policy.parts.part_set import COMPILED_PARTS
from branchwise.scip import library
from branchwise.scip.branchrule import CallbackBranchrule, optimize_model
from branchwise.workers.resources import count_usable_cores, get_usable_memory

_KERNEL_DECORATOR = re.compile(rb"^@(jit\.)?kernel\(", re.MULTILINE)


@dataclass(frozen=True)
class DiagnosticReport:
    checks: dict[str, tuple[bool, str]]

    @property
    def ok(self) -> bool:
        return all(passed for passed, _ in self.checks.values())

    def as_json(self) -> dict:
        checks = {name: {"ok": ok, "detail": detail} for name, (ok, detail) in self.checks.items()}
        return {"ok": self.ok, "checks": checks}

    def summary(self) -> str:
        rows = self.checks.items()
        return "\n".join(
            f"{'ok' if ok else 'FAILED':<7}{name}: {text}" for name, (ok, text) in rows
        )


def doctor(compile_all: bool = False) -> DiagnosticReport:
    """Check SCIP, the bindings and the kernel cache, and compile the solving kernels.

    `compile_all` adds every other kernel, so that a container image never compiles any.
    """
    checks: dict[str, Callable[[], str]] = {
        "versions": _get_versions,
        "SCIP": _check_scip,
        "kernels": lambda: _check_kernels(compile_all),
        "bindings": _check_bindings,
        "workers": lambda: (
            f"{count_usable_cores()} cores and {get_usable_memory() / 2**30:.0f} GiB"
        ),
        "extras": lambda: ", ".join(
            f"{e} {'installed' if has_extra(e) else 'not installed'}" for e in ("learn", "cluster")
        ),
    }
    results = {}
    for name, check in checks.items():
        try:
            results[name] = True, check()
        except Exception as error:
            results[name] = False, str(error).partition("\n")[0]
    return DiagnosticReport(results)


def _get_versions() -> str:
    versions = (f"{name} {version(name)}" for name in ("branchwise", "pyscipopt", "numba"))
    return f"{', '.join(versions)}, Python {platform.python_version()}"


def _check_scip() -> str:
    library.require_supported()
    return library.get_version()


def _check_kernels(compile_all: bool) -> str:
    from branchwise.jit import load_kernels
    from branchwise.kernel_cache import get_kernel_directory
    from branchwise.policy import graph_rule, local_rule

    start_time = time.monotonic()
    with compile_in_parallel():
        for part in COMPILED_PARTS:
            part.load_kernels()
        load_kernels(*(_find_kernel_modules() if compile_all else [local_rule.__name__]))
        graph_rule.load_graph_kernels()
    directory = get_kernel_directory()
    is_cached = any(directory.rglob("*.nbc"))
    location = f"cached in {directory}" if is_cached else f"can't be cached in {directory}"
    return f"ready in {time.monotonic() - start_time:.1f} s; {location}"


def _find_kernel_modules() -> list[str]:
    """Return the modules that define a kernel, without importing the others."""
    root = Path(__file__).parents[1]
    paths = (path for path in root.rglob("*.py") if _KERNEL_DECORATOR.search(path.read_bytes()))
    modules = sorted(path.relative_to(root.parent).with_suffix("").parts for path in paths)
    return [".".join(parts) for parts in modules if parts[1] != "learners" or has_extra("learn")]


def _check_bindings() -> str:
    """Compare the kernels' LP values with PySCIPOpt's at every node of a small knapsack."""
    from branchwise.features import node
    from branchwise.features.bipartite import extract_bipartite_state
    from branchwise.features.observation import VariableFeature

    model, rng = pyscipopt.Model(), np.random.default_rng(0)
    model.hideOutput()
    model.setSeparating(pyscipopt.SCIP_PARAMSETTING.OFF)
    items = [model.addVar(vtype="B", obj=-value) for value in rng.uniform(50, 100, 20)]
    for weights in rng.uniform(1, 100, (3, len(items))):
        activity = pyscipopt.quicksum(w * x for w, x in zip(weights, items, strict=True))
        model.addCons(activity <= weights.sum() / 2)
    matches = []

    def compare_values(scip: int) -> bool:
        state = extract_bipartite_state(scip, node.get_candidates(scip))
        values = [column.getPrimsol() for column in model.getLPColsData()]
        matches.append(np.allclose(state.variables[:, VariableFeature.VALUE], values, atol=1e-6))
        return False

    branchrule = CallbackBranchrule(compare_values)
    branchrule.include_in(model)
    optimize_model(model, branchrule)
    model.free()
    if not (matches and all(matches)):
        raise RuntimeError("the kernels and PySCIPOpt read different LP values")
    return f"agree with PySCIPOpt at {len(matches)} nodes"
