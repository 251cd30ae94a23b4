"""Memory over many solves, growth with size and count, and the largest documented workloads.

Usage: python benchmarks/footprint.py soak | growth | training | load-balancing MODEL
"""

import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import psutil
from measuring import BRANCHWISE, measure_seconds_and_megabytes

import branchwise
from branchwise.data.dataset import get_episode_path

QUIET = {"progress": False}


def measure_command(label: str, *arguments: object) -> None:
    seconds, megabytes = measure_seconds_and_megabytes(*BRANCHWISE, *arguments)
    print(f"{label:<44}{seconds:7.1f} s {megabytes:7.0f} MB", flush=True)


def measure_soak(directory: Path) -> None:
    files = branchwise.generate("auction", directory, count=20, items=50, bids=200, **QUIET).files
    graph_path = Path(__file__).parents[1] / "tests" / "fixtures" / "format-1" / "graph.policy"
    auction = branchwise.load("auction")
    # Under SCIP's own settings, these models would hardly branch.
    graph = replace(branchwise.load(graph_path), settings=auction.settings)
    decisions = 0
    for index in range(1, 2001):
        policy = graph if index % 4 == 0 else auction
        decisions += branchwise.solve(files[index % 19], policy, force=True).decisions
        if index in (20, 100, 500, 1000, 2000):
            megabytes = psutil.Process().memory_info().rss / 1e6
            print(f"after {index} solves and {decisions} decisions: {megabytes:.0f} MB", flush=True)


def measure_growth(directory: Path) -> None:
    """The node count is fixed, since the tree does not grow linearly with the instance."""
    solve_options = "--policy", "setcover", "--param", "limits/totalnodes=20"
    for columns in 1000, 10_000:
        models = branchwise.generate(
            "setcover", directory / str(columns), count=1, columns=columns, **QUIET
        )
        measure_command(
            f"solve, set cover with {25 * columns} non-zeros",
            "solve",
            models.files[0],
            *solve_options,
        )
    for count in 100, 1000:
        models = branchwise.generate(
            "auction", directory / f"n{count}", count=count, items=20, bids=50, **QUIET
        )
        measure_command(
            f"evaluate, {count} small auctions", "evaluate", models.directory, "--policy", "auction"
        )


def measure_training(directory: Path) -> None:
    """Copies of a few real episodes use as much memory as 100,000 distinct decisions."""
    models = branchwise.generate("setcover", directory / "models", count=4, seed=3, **QUIET)
    data = branchwise.collect(models, directory / "data", samples=800, protocol="paper", **QUIET)
    print(f"{data.as_json()['bytes'] / len(data) / 1000:.1f} kB a decision, over {len(data)}")
    for index in range(len(data.episodes) * (100_000 // len(data))):
        source = data.episodes[index % len(data.episodes)].path
        shutil.copyfile(source, get_episode_path(directory / "data", 1000 + index))
    training_options = "--network", "graph", "--epochs", 1, "--option", "batches=200"
    label = f"train on {len(branchwise.open_data(directory / 'data'))} decisions"
    measure_command(label, "train", directory / "data", "-o", directory / "p", *training_options)


def measure_load_balancing(directory: Path, model: str) -> None:
    (directory / "s.set").write_text("separating/maxroundsroot = 0\nseparating/maxrounds = 0\n")
    solve_options = "--settings", directory / "s.set", "--time-limit", 90
    data, policy = directory / "data", directory / "p"
    collect_options = "--samples", 12, "--protocol", "ml4co", "--jobs", 1
    measure_command("collect", "collect", model, "-o", data, *collect_options, *solve_options)
    training_options = "--epochs", 1, "--option", "batches=3", "--validate", "none"
    measure_command(
        "train",
        "train",
        data,
        "-o",
        policy,
        "--method",
        "rcac",
        "--network",
        "graph",
        *training_options,
    )
    measure_command(
        "solve",
        "solve",
        model,
        "--policy",
        policy,
        "--param",
        "limits/totalnodes=10",
        *solve_options,
    )


with tempfile.TemporaryDirectory() as temporary_directory:
    benchmarks = {
        "soak": measure_soak,
        "growth": measure_growth,
        "training": measure_training,
        "load-balancing": measure_load_balancing,
    }
    benchmarks[sys.argv[1]](Path(temporary_directory), *sys.argv[2:])
