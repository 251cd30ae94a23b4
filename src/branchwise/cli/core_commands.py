"""The commands for people with models to solve."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import branchwise
from branchwise.cli import options as o
from branchwise.errors import require

_NO_SOLUTION_EXIT_CODE = 3


def demo(
    output: Annotated[
        Path, Option("--output", "-o", help="The directory to work in.", readable=False)
    ] = Path("demo"),
    quick: Annotated[
        bool, Option("--quick", help="Try a pretrained policy; needs no torch.")
    ] = False,
    budget: Annotated[str, Option(metavar="TIME", help="Time to learn for.")] = "3m",
    jobs: o.Jobs = None,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
) -> None:
    """Generate a small family, learn a policy, and show the verdict.

    Example: branchwise demo --quick
    """
    o.print_result(
        branchwise.demo(output, quick=quick, budget=budget, jobs=jobs, overwrite=overwrite), json
    )


def learn(
    models: o.Models,
    output: Annotated[
        Path, Option("--output", "-o", help="The policy file to write.", readable=False)
    ],
    budget: Annotated[
        str, Option(metavar="TIME", help="Wall-clock time, such as 10m or 2h.")
    ] = "10m",
    test: Annotated[
        Path | None,
        Option(help="Judge on this directory, and learn on all of MODELS.", readable=False),
    ] = None,
    holdout: Annotated[
        str, Option(metavar="random|last", help="Which models to hold out; last is by name.")
    ] = "random",
    from_policy: Annotated[
        str | None, Option("--from", metavar="POLICY", help="A policy to improve on.")
    ] = None,
    network: Annotated[
        bool, Option(help="Learn a branching rule, besides the other parts.")
    ] = True,
    without: o.Without = "",
    gap: o.Gap = None,
    time_limit: o.TimeLimit = None,
    settings: o.Settings = None,
    threads: o.Threads = 1,
    starts: o.Starts = "auto",
    report: Annotated[
        Path | None, Option(help="The HTML report to write. [default: OUTPUT.html]", readable=False)
    ] = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    cluster: o.Cluster = None,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
) -> None:
    """Learn a policy from a directory of models, and measure its gain.

    Example: branchwise learn models/ --budget 10m -o mine.policy
    """
    o.print_result(branchwise.learn(**o.get_library_arguments(locals())), json)


def solve(
    model: Annotated[Path, Argument(help="An LP or MPS file, gzipped or not.", readable=False)],
    policy: Annotated[
        str | None, Option(help="A policy file, or setcover, auction, facility or indset.")
    ] = None,
    force: o.Force = False,
    without: o.Without = "",
    gap: o.Gap = None,
    time_limit: o.TimeLimit = None,
    settings: o.Settings = None,
    params: Annotated[
        list[str] | None,
        Option("--param", metavar="NAME=VALUE", help="A SCIP parameter; repeatable."),
    ] = None,
    threads: o.Threads = 1,
    start: Annotated[
        Path | None,
        Option(
            help="A warm start, repaired if needed. [default: NAME.sol beside the model]",
            readable=False,
        ),
    ] = None,
    solution: Annotated[Path | None, Option(help="The .sol file to write.", readable=False)] = None,
    require_solution: Annotated[
        bool, Option("--require-solution", help="Exit with 3 if there is no solution.")
    ] = False,
    duals: Annotated[
        Path | None,
        Option(help="A CSV file for the duals of the LP with the integers fixed.", readable=False),
    ] = None,
    pool: Annotated[
        Path | None, Option(help="A CSV file for the best solutions found.", readable=False)
    ] = None,
    pool_size: Annotated[int, Option(help="The maximum number of solutions in --pool.")] = 10,
    iis: Annotated[
        bool, Option("--iis", help="If the model is infeasible, list rows that conflict.")
    ] = False,
    log: Annotated[
        bool, Option("--log", help="Show SCIP's log; with --json, on standard error.")
    ] = False,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
) -> None:
    """Solve one model. Without a policy this is default SCIP.

    Example: branchwise solve tomorrow.mps --policy mine.policy --solution plan.sol
    """
    arguments = o.get_library_arguments(locals())
    from branchwise.scip.parameters import parse_assignments

    del arguments["require_solution"]
    arguments["params"] = parse_assignments(params or [])
    with o.redirect_stdout_to_stderr(json):
        result = branchwise.solve(**arguments)
    if result.notice:
        print(f"{model}: {result.notice}", file=sys.stderr)
    o.print_result(result, json)
    if require_solution and result.objective is None:
        raise Exit(_NO_SOLUTION_EXIT_CODE)


def evaluate(
    models: o.Models,
    more_policies: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,
    policies: Annotated[list[str] | None, Option("--policy", help="One or more policies.")] = None,
    against: Annotated[
        str,
        Option(
            metavar="NAME,...",
            help="Any of default, relpscost, pscost, vhb, fsb and settings. "
            "Speed-ups refer to the first.",
        ),
    ] = "default",
    protocol: o.Protocol = None,
    seeds: Annotated[int, Option(help="Solver seeds for each model.")] = 1,
    gap: o.Gap = None,
    time_limit: o.TimeLimit = None,
    settings: o.Settings = None,
    threads: o.Threads = 1,
    starts: o.Starts = "auto",
    force: o.Force = False,
    without: o.Without = "",
    report: o.Report = None,
    csv: Annotated[Path | None, Option(help="The table of runs to write.", readable=False)] = None,
    jobs: o.Jobs = None,
    cluster: o.Cluster = None,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
) -> None:
    """Compare policies with SCIP's own rules, in pairs.

    Example: branchwise evaluate fresh/ --policy mine.policy --against default,settings
    """
    arguments = o.get_library_arguments(locals())
    arguments["policies"] = [*(policies or []), *(arguments.pop("more_policies") or [])]
    o.print_result(branchwise.evaluate(**arguments), json)


def refresh(
    models: o.Models,
    policy: Annotated[
        Path, Option(help="The policy file to check, and to replace.", readable=False)
    ],
    count: Annotated[int, Option(help="How many of the newest models to check on.")] = 10,
    tolerance: Annotated[
        str, Option(metavar="PERCENT", help="The loss of speed-up that counts as drift.")
    ] = "25%",
    relearn: Annotated[bool, Option(help="Learn again after drift.")] = True,
    window: Annotated[int, Option(help="How many of the newest models to learn from.")] = 40,
    budget: Annotated[
        str | None, Option(metavar="TIME", help="Time to learn for. [default: the policy's]")
    ] = None,
    without: o.Without = "",
    threads: Annotated[
        int | None, Option(help="Threads for each solve. [default: the policy's]")
    ] = None,
    jobs: o.Jobs = None,
    cluster: o.Cluster = None,
    json: o.Json = False,
) -> None:
    """Check a policy on the newest models, and learn again if its gain has drifted.

    Exit codes: 0 the gain holds, 3 replaced, 4 drifted but nothing better was learned, 5 drifted
    under --no-relearn, 6 too few new models.

    Example: branchwise refresh models/ --policy mine.policy
    """
    result = branchwise.refresh(**o.get_library_arguments(locals()))
    o.print_result(result, json)
    raise Exit(result.exit_code)


def show(
    source: Annotated[str, Argument(help="A policy, or a directory written by collect.")],
    as_settings: Annotated[
        bool, Option("--set", help="Print only a policy's settings, as a .set file.")
    ] = False,
    json: o.Json = False,
) -> None:
    """Say what a policy or a data set holds.

    Example: branchwise show mine.policy --set > mine.set
    """
    if as_settings:
        require(not json, "--set and --json can't be combined")
        print(branchwise.load(source).settings_text(), end="")
    else:
        o.print_result(branchwise.show(source), json)


def doctor(
    compile_all: Annotated[
        bool, Option("--compile", help="Compile all kernels, not only those for solving.")
    ] = False,
    json: o.Json = False,
) -> None:
    """Check that this installation works, and compile its kernels.

    Example: branchwise doctor --compile
    """
    report = branchwise.doctor(compile_all)
    o.print_result(report, json)
    raise Exit(0 if report.ok else 1)
