"""What each part of a policy is worth: how many times longer solves take without it.

Times are geometric means of wall-clock seconds, attaching included, of one run after another.
They are not shifted, since many solves take well under a second.

Usage: python benchmarks/ablation.py MODELS POLICY [--parts NAME,...] [--threads N]
"""

import argparse
import statistics
import time
from dataclasses import fields
from pathlib import Path

import pyscipopt

import branchwise


def time_solve(policy: branchwise.Policy, threads: int, path: Path, time_limit: float) -> float:
    model = pyscipopt.Model()
    model.hideOutput()
    model.readProblem(str(path))
    model.setParam("limits/time", time_limit)
    policy.load_kernels()
    start_time = time.perf_counter()
    policy.attach(model, force=True, threads=threads)
    model.optimize()
    return time.perf_counter() - start_time


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("models", type=Path)
parser.add_argument("policy", type=branchwise.load)
parser.add_argument("--parts", type=lambda text: text.split(","), help="by default, all")
parser.add_argument("--threads", type=int, default=1, help="also time the policy on this many")
parser.add_argument("--time-limit", type=float, default=100.0)
arguments = parser.parse_args()

policy = arguments.policy
names = [name for name in policy.parts if name in (arguments.parts or policy.parts)]
solvers = {"policy": (policy, 1)} | {f"without {n}": (policy.without(n), 1) for n in names}
if "branching" in names and (alternative := policy.alternative):
    parts = {field.name: getattr(alternative, field.name) for field in fields(alternative)}
    solvers["best setup without a network"] = branchwise.Policy(**parts), 1
if arguments.threads > 1:
    solvers[f"{arguments.threads} threads"] = policy, arguments.threads
rows = [
    [time_solve(*solver, path, arguments.time_limit) for solver in solvers.values()]
    for path in sorted(arguments.models.glob("*.lp"))
]
means = [statistics.geometric_mean(column) for column in zip(*rows, strict=True)]
for name, seconds in zip(solvers, means, strict=True):
    print(f"{name}: {seconds:.3f} s, {seconds / means[0]:.2f} times the policy's")
