"""A policy beside default SCIP, HiGHS, the best SCIP without learning, and Ecole with a GCNN.

It also compares the policy's branching with `relpscost` under the paper protocol. All the runs on
one model are made by one worker, in rotating order. With --threads, every solver gets that many and
is timed by the wall clock, and the peers under the paper protocol are left out.
Usage: python benchmarks/peers.py MODELS POLICY [--no-network POLICY] [--gcnn POLICY]
"""

import argparse
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import branchwise
from branchwise.evaluation.results import Evaluation
from branchwise.evaluation.runs import Run, run_solver
from branchwise.evaluation.solver_config import SolverConfig, create_baseline
from branchwise.instances.discovery import Instance, find_instances
from branchwise.scip.solve_options import PAPER_SETTINGS, SolveOptions
from branchwise.storage.filesystem import compute_digest
from branchwise.storage.journal import Journal
from branchwise.workers.pool import Failure, Task, open_pool
from branchwise.workers.resources import limit_thread_count

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
BRANCHING = "paper: policy"


def create_peer_run(instance: Instance, solved: bool, **measured: Any) -> Run:
    return Run(
        status="optimal" if solved else "timelimit", model=instance.name, seed=0, contender="",
        dual_bound=None, gap=None, limit=None, maximise=False, primal_dual_integral=0,
        policy_applied=False, decisions=0, decision_seconds=0, **measured,
    )  # fmt: skip


def run_scip(
    contender: SolverConfig, protocol: str | None, instance: Instance, limit: float, threads: int
) -> Run:
    options = SolveOptions.create(time_limit=limit, protocol=protocol, threads=threads)
    return run_solver(instance, 0, contender, options)


def run_highs(instance: Instance, limit: float, threads: int) -> Run:
    import highspy

    solver = highspy.Highs()
    options = {"output_flag": False, "threads": threads, "mip_rel_gap": 0.0, "time_limit": limit}
    options |= {"parallel": "on"} if threads > 1 else {}
    for option, value in options.items():
        solver.setOptionValue(option, value)
    solver.readModel(str(instance.path))
    cpu_start, wall_start = time.process_time(), time.perf_counter()
    solver.run()
    cpu_seconds, wall_seconds = time.process_time() - cpu_start, time.perf_counter() - wall_start
    info = solver.getInfo()
    return create_peer_run(
        instance,
        solver.getModelStatus() == highspy.HighsModelStatus.kOptimal,
        objective=info.objective_function_value,
        nodes=info.mip_node_count,
        seconds=wall_seconds if threads > 1 else cpu_seconds,
        cpu_seconds=cpu_seconds,
        threads=threads,
    )


def run_ecole(policy: branchwise.Policy, instance: Instance, limit: float, threads: int) -> Run:
    import ecole
    from plain_gcnn import PlainGCNN

    network = PlainGCNN(policy.network.weights)
    parameters = PAPER_SETTINGS | {"limits/time": limit}
    environment = ecole.environment.Branching(
        ecole.observation.NodeBipartite(), scip_params=parameters
    )
    model = ecole.scip.Model.from_file(str(instance.path))
    start_time = time.process_time()
    state, actions, _, finished_keys, _ = environment.reset(model)
    while not finished_keys:
        best = actions[network.score_ecole_observation(state)[actions].argmax()]
        state, actions, _, finished_keys, _ = environment.step(best)
    seconds, model = time.process_time() - start_time, environment.model.as_pyscipopt()
    return create_peer_run(
        instance,
        model.getStatus() == "optimal",
        objective=model.getPrimalbound(),
        nodes=model.getNTotalNodes(),
        seconds=seconds,
    )


def run_trial(
    solvers: dict, instance: Instance, limit: float, threads: int, first: int
) -> list[Run]:
    names = np.roll(list(solvers), first).tolist()
    return [replace(solvers[name](instance, limit, threads), contender=name) for name in names]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("models")
parser.add_argument("policy", type=branchwise.load)
parser.add_argument(
    "--no-network", type=branchwise.load, help="from learn --no-network, on the same budget"
)
parser.add_argument(
    "--gcnn", type=branchwise.load, help="a graph policy whose weights Ecole is to use"
)
parser.add_argument("--only", help="the peers to run, joined by commas")
parser.add_argument("--time-limit", type=float, default=300.0)
parser.add_argument("--journal", type=Path, help="keeps finished runs, so that a rerun skips them")
parser.add_argument("--jobs", type=int)
parser.add_argument("--threads", type=int, default=1)
arguments = parser.parse_args()
threads = limit_thread_count(arguments.threads)

unlearned = create_baseline("settings", arguments.no_network or arguments.policy)
branching = arguments.policy.without("settings,lazy,cuts,inference,primal,fallback")
solvers = {
    "default": (partial(run_scip, create_baseline("default"), None), None),
    "HiGHS": (run_highs, None),
    "Ecole": (partial(run_ecole, arguments.gcnn), arguments.gcnn),
    "settings": (partial(run_scip, unlearned, None), unlearned.policy),
    "relpscost": (partial(run_scip, create_baseline("relpscost"), "paper"), None),
    BRANCHING: (partial(run_scip, SolverConfig("", branching), "paper"), branching),
    "policy": (
        partial(run_scip, SolverConfig("", arguments.policy, force=False), None),
        arguments.policy,
    ),
}
peers = [name for name in list(solvers)[:-2] if arguments.gcnn or name != "Ecole"]
if threads > 1:
    peers = [name for name in peers if name not in ("Ecole", "relpscost")]
candidates = {
    name: BRANCHING if name == "relpscost" else "policy"
    for name in (arguments.only.split(",") if arguments.only else peers)
}
names = [*candidates, *dict.fromkeys(candidates.values())]
instances = find_instances(arguments.models)


def compute_key(instance: Instance, name: str) -> str:
    policy = solvers[name][1]
    return compute_digest(
        [
            compute_digest(instance.path.read_bytes()),
            name,
            policy and policy.compute_cache_key(),
            arguments.time_limit,
            threads,
        ]
    )


with open_pool(arguments.jobs, threads=threads) as pool, TemporaryDirectory() as directory:
    journal = Journal(arguments.journal or Path(directory, "runs.jsonl"))
    finished_keys = {entry["key"] for entry in journal.entries}
    tasks = [
        Task(partial(run_trial, missing, instance, arguments.time_limit, threads, index), instance)
        for index, instance in enumerate(instances)
        if (
            missing := {
                name: solvers[name][0]
                for name in names
                if compute_key(instance, name) not in finished_keys
            }
        )
    ]
    for task, finished in pool.stream(tasks):
        assert not isinstance(finished, Failure), finished.reason
        for run in finished:
            journal.append({"key": compute_key(task.tag, run.contender), "run": vars(run)})

stored = {entry["key"]: Run(**entry["run"]) for entry in journal.entries}
trials = [[stored[compute_key(instance, name)] for name in names] for instance in instances]
for runs in trials:
    optima = [run.objective for run in runs if run.solved]
    np.testing.assert_allclose(optima, optima[:1] * len(optima), rtol=1e-5, err_msg=runs[0].model)
result = Evaluation(names, [run for runs in trials for run in runs])
print(result.summary())
for peer, candidate in candidates.items():
    print(f"{candidate} over {peer}: {result.ratio(peer, candidate)}")
