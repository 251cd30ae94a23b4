"""Learn a policy for each family, and time it beside default SCIP and HiGHS.

The test models are `sorted(files)[1::3][:6]`, and the policy is learned from the rest. Where
default SCIP does not reach the family's gap in 30 s, every solver is timed to just above the gap
that it had then (100% without a solution), with a limit of 60 s. Finished work is kept in OUTPUT.

With --threads, every solver gets that many and is timed by the wall clock; SCIP then uses its
concurrent solving. With --scaling too, the policy on one thread takes the place of SCIP.
--without names parts to leave out, or `predictions` for `primal` without what it has learned.

Usage: python benchmarks/real_families.py OUTPUT DIRECTORY[:GAP]... [--threads N [--scaling]]
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import highspy
import pyscipopt

import branchwise
from branchwise.policy.parts.primal import Primal
from branchwise.scip.concurrent import optimize_concurrently
from branchwise.workers.resources import count_usable_cores

REFERENCE_SECONDS, TIME_LIMIT = 30.0, 60.0
GAP_MARGIN = 1.001


class GapTrace(pyscipopt.Eventhdlr):
    """Records the CPU seconds and the gap whenever a bound improves."""

    def __init__(self) -> None:
        self.points: list[tuple[float, float]] = []
        self.start_time = time.process_time()

    def eventinit(self) -> None:
        self.model.catchEvent(pyscipopt.SCIP_EVENTTYPE.GAPUPDATED, self)

    def eventexec(self, event: object) -> None:
        self.points.append((time.process_time() - self.start_time, self.model.getGap()))


def read_model(path: Path, gap: float, time_limit: float) -> pyscipopt.Model:
    model = pyscipopt.Model()
    model.hideOutput()
    model.readProblem(str(path))
    # SCIP keeps its wall clock, since its CPU clock slows it down by about a tenth.
    model.setParams({"limits/gap": gap, "limits/time": time_limit})
    return model


def time_default_scip(path: Path, gap: float) -> dict:
    """Return the target gap of the model, and the seconds in which default SCIP reaches it."""
    model, trace = read_model(path, gap, REFERENCE_SECONDS), GapTrace()
    model.includeEventhdlr(trace, "gap-trace", "")
    model.optimize()
    seconds = time.process_time() - trace.start_time
    if model.getStatus() == "timelimit" and model.getNSols():
        gap = GAP_MARGIN * model.getGap()
        seconds = next((moment for moment, value in trace.points if value <= gap), seconds)
    elif model.getStatus() == "timelimit":
        gap = 1.0
        model.setParams({"limits/gap": gap, "limits/time": TIME_LIMIT})
        model.optimize()
        seconds = time.process_time() - trace.start_time
    bounds = {"primal": model.getPrimalbound(), "dual": model.getDualbound()}
    return {"gap": gap, "seconds": min(seconds, TIME_LIMIT)} | bounds


def time_call(call: Callable[[], object], is_wall: bool) -> dict:
    cpu_start, wall_start = time.process_time(), time.perf_counter()
    call()
    cpu_seconds, wall_seconds = time.process_time() - cpu_start, time.perf_counter() - wall_start
    return {"seconds": wall_seconds if is_wall else cpu_seconds, "cpu_seconds": cpu_seconds}


def time_model(model: pyscipopt.Model, call: Callable[[], object], is_wall: bool) -> dict:
    result = time_call(call, is_wall)
    if model.getStatus() == "timelimit":
        result["seconds"] = TIME_LIMIT
    return result | {"primal": model.getPrimalbound(), "dual": model.getDualbound()}


def time_concurrent_scip(path: Path, gap: float, threads: int) -> dict:
    model = read_model(path, gap, TIME_LIMIT)
    return time_model(model, partial(optimize_concurrently, model, threads), True)


def time_highs(path: Path, gap: float, threads: int) -> dict:
    solver = highspy.Highs()
    # SCIP divides the gap by the smaller of the bounds, and HiGHS by the primal bound.
    options = {"mip_rel_gap": gap / (1 + gap), "time_limit": TIME_LIMIT, "threads": threads}
    options |= {"parallel": "on"} if threads > 1 else {}
    for option, value in {"output_flag": False, **options}.items():
        solver.setOptionValue(option, value)
    solver.readModel(str(path))
    result, info = time_call(solver.run, threads > 1), solver.getInfo()
    if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        result["seconds"] = TIME_LIMIT
    return result | {"primal": info.objective_function_value, "dual": info.mip_dual_bound}


def time_policy(
    policy: branchwise.Policy, path: Path, gap: float, threads: int, is_wall: bool
) -> dict:
    policy.load_kernels()
    policy.portfolio.load_kernels(policy, threads)
    model = read_model(path, gap, TIME_LIMIT)

    def solve() -> None:
        policy.attach(model, threads=threads)
        model.optimize()

    return time_model(model, solve, is_wall)


def remove_parts(policy: branchwise.Policy, names: list[str]) -> branchwise.Policy:
    if "predictions" in names and policy.primal:
        policy = replace(policy, primal=Primal(policy.primal.time_ratio))
    return policy.without([name for name in names if name != "predictions"])


def run_cached(result_path: Path, call: Callable[[], dict]) -> dict:
    if not result_path.exists():
        result_path.write_text(json.dumps(call()))
    return json.loads(result_path.read_text())


def time_solvers(
    arguments: argparse.Namespace, directory: Path, gap: float, path: Path
) -> tuple[float, dict]:
    """Return the target gap and each solver's result."""
    prefix, threads = directory / path.name, arguments.threads
    scip = run_cached(Path(f"{prefix}.scip.json"), partial(time_default_scip, path, gap))
    gap, suffix = scip["gap"], f"-threads{threads}" * (threads > 1)
    names = ["scip", "highs", "policy"]
    calls = {
        "scip": partial(time_concurrent_scip, path, gap, threads),
        "highs": partial(time_highs, path, gap, threads),
    }
    if not arguments.baselines_only:
        policy = branchwise.load(directory / f"seed{arguments.seed}.policy")
        run_policy = partial(time_policy, remove_parts(policy, arguments.without), path, gap)
        name = "-".join([f"policy{arguments.seed}", *arguments.without])
        if arguments.scaling:
            names[0] = "one thread"
            calls = {f"{name}-serial": partial(run_policy, 1, True), "highs": calls["highs"]}
        calls[name] = partial(run_policy, threads, threads > 1)
    results = [run_cached(Path(f"{prefix}.{k}{suffix}.json"), call) for k, call in calls.items()]
    return gap, dict(zip(names, results, strict=False))


def format_result(result: dict, threads: int) -> str:
    cpu_text = f" ({result['cpu_seconds']:.2f} s CPU)" if threads > 1 else ""
    return f"{result['seconds']:.2f} s{cpu_text}"


def check_bounds(path: Path, results: dict) -> None:
    """Fail if one solver's dual bound excludes another's solution."""
    sign = -1 if read_model(path, 0, 0).getObjectiveSense() == "maximize" else 1
    best = min(sign * result["primal"] for result in results.values())
    for name, result in results.items():
        if sign * result["dual"] > best + 1e-5 * max(1, abs(best)):
            raise SystemExit(f"{path}: the dual bound of {name} excludes a solution: {results}")


def compute_shifted_mean(seconds: list[float]) -> float:
    return statistics.geometric_mean(value + 1 for value in seconds) - 1


def measure_family(arguments: argparse.Namespace, specification: str) -> dict[str, float]:
    """Return the shifted geometric mean of each solver's seconds."""
    source, _, gap_text = specification.partition(":")
    gap, directory = float(gap_text or 0), arguments.output / Path(source).name
    directory.mkdir(parents=True, exist_ok=True)
    files = sorted(path for path in Path(source).iterdir() if {".mps", ".lp"} & {*path.suffixes})
    test_files = files[1::3][:6]
    policy_path, threads = directory / f"seed{arguments.seed}.policy", arguments.threads
    jobs = min(arguments.jobs, count_usable_cores() // threads)
    if not (policy_path.exists() or arguments.baselines_only):
        training_files = [path for path in files if path not in test_files]
        options = {"budget": arguments.budget, "seed": arguments.seed, "jobs": jobs}
        options |= {"threads": threads}
        print(branchwise.learn(training_files, policy_path, gap=gap or None, **options).summary())
    with ProcessPoolExecutor(jobs) as pool:
        results = pool.map(partial(time_solvers, arguments, directory, gap), test_files)
        gaps, rows = zip(*results, strict=True)
    for path, target_gap, row in zip(test_files, gaps, rows, strict=True):
        check_bounds(path, row)
        times = ", ".join(f"{name} {format_result(r, threads)}" for name, r in row.items())
        print(f"  {path.name} to {target_gap:.2%}: {times}", flush=True)
    return {name: compute_shifted_mean([row[name]["seconds"] for row in rows]) for name in rows[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("families", nargs="+", metavar="DIRECTORY[:GAP]")
    parser.add_argument("--budget", default="6m")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--without", type=lambda text: text.split(","), default=[])
    parser.add_argument("--baselines-only", action="store_true")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--scaling", action="store_true")
    arguments = parser.parse_args()
    if not 1 + arguments.scaling <= arguments.threads <= count_usable_cores():
        parser.error(f"--threads must be from {1 + arguments.scaling} to {count_usable_cores()}")
    means = {Path(name).name: measure_family(arguments, name) for name in arguments.families}
    solvers = list(next(iter(means.values())))
    means["geometric mean"] = {
        solver: statistics.geometric_mean(row[solver] for row in means.values())
        for solver in solvers
    }
    for name, row in means.items():
        times = ", ".join(f"{solver} {row[solver]:.2f} s" for solver in solvers)
        ratios = [f"{row[s] / row[solvers[-1]]:.2f}x {s}" for s in solvers[:-1]]
        print(f"{name}: {times}; {', '.join(ratios)}")


if __name__ == "__main__":
    main()
