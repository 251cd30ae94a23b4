"""The research commands: generate, collect, train and reproduce."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import branchwise
from branchwise.cli import options as o

_FAMILIES = "setcover, auction, facility, indset, item-placement, load-balancing or unit-commitment"
_create_output_option = partial(Option, "--output", "-o", readable=False)
_OutputDirectory = Annotated[Path, _create_output_option(help="The directory to write.")]
_CODE = "FILE.py:NAME"
_Device = Annotated[str, Option(metavar="auto|cpu|cuda", help="The training device.")]


def generate(
    family: Annotated[str, Argument(help=f"{_FAMILIES}.")],
    output: _OutputDirectory,
    size: Annotated[
        str, Option(metavar="easy|medium|hard", help="One of the published sizes.")
    ] = "easy",
    count: Annotated[int, Option(help="Models to write.")] = 100,
    seed: o.Seed = 0,
    param: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="A generator parameter; repeatable.")
    ] = None,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
) -> None:
    """Write models of a benchmark family.

    Example: branchwise generate setcover --count 100 --param rows=700 -o models/
    """
    arguments = o.get_library_arguments(locals())
    parameters = o.parse_json_assignments(arguments.pop("param"))
    o.print_result(branchwise.generate(**arguments | parameters), json)


def collect(
    models: o.Models,
    output: _OutputDirectory,
    behaviour: Annotated[
        str, Option(help="vhb, fsb, expert, or a policy to follow and label, or FILE.py:NAME.")
    ] = "vhb",
    samples: Annotated[int, Option(help="Decisions to record, at least.")] = 10_000,
    features: Annotated[
        str, Option(metavar="NAME,...", help="The feature sets to store.")
    ] = "local,graph",
    extra_features: Annotated[
        str | None, Option(metavar=_CODE, help="Your own features, or a module that has them.")
    ] = None,
    protocol: o.Protocol = None,
    gap: o.Gap = None,
    time_limit: o.TimeLimit = None,
    settings: o.Settings = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    cluster: o.Cluster = None,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
) -> None:
    """Record branching decisions. A rerun resumes.

    Example: branchwise collect models/ -o data/ --behaviour vhb --samples 5000 --protocol paper
    """
    arguments = o.get_library_arguments(locals())
    arguments["features"] = features.split(",")
    o.print_result(branchwise.collect(**arguments), json)


def train(
    data: Annotated[
        Path,
        Argument(
            help="A directory written by collect; for tmdp, a directory of models.", readable=False
        ),
    ],
    output: Annotated[Path, _create_output_option(help="The policy file to write.")],
    method: Annotated[
        str,
        Option(
            help="imitation, ranker, rcac, ranker-paper, rcac-paper, cambranch, cql, tmdp, "
            f"or your own as {_CODE}."
        ),
    ] = "imitation",
    network: Annotated[
        str, Option(metavar=f"local|graph|graph-mean|{_CODE}", help="The network to train.")
    ] = "local",
    reward: Annotated[str | None, Option(metavar=_CODE, help="Your own reward function.")] = None,
    epochs: Annotated[int | None, Option(help="Maximum epochs. [default: the method's]")] = None,
    option: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="A field of the method's config; repeatable."),
    ] = None,
    validate: Annotated[
        str | None,
        Option(
            metavar="DIR|none",
            help="Models for validation solves. [default: the data's holdout set]",
        ),
    ] = None,
    share: Annotated[float, Option(help="The fraction of the data to train on.")] = 1.0,
    protocol: Annotated[
        str | None, Option(metavar="paper|ml4co", help="The protocol of tmdp's solves.")
    ] = None,
    device: _Device = "auto",
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    cluster: o.Cluster = None,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
) -> None:
    """Train one network by one method. A rerun resumes from the last epoch.

    Example: branchwise train data/ -o rcac.policy --method rcac --network graph --option top_k=10
    """
    arguments = o.get_library_arguments(locals())
    arguments |= o.parse_json_assignments(arguments.pop("option"))
    if arguments["epochs"] is None:
        del arguments["epochs"]
    arguments["validate"] = True if validate is None else validate != "none" and validate
    o.print_result(branchwise.train(**arguments), json)


def _create_filter_option(name: str) -> Any:
    return Option(
        f"--{name}", metavar="NAME,...", help=f"Only this {name}, or these. [default: all]"
    )


def reproduce(
    paper: Annotated[str, Argument(help="rcac or cambranch.")],
    output: Annotated[
        Path | None, _create_output_option(help="The work directory. [default: PAPER-SCALE]")
    ] = None,
    scale: Annotated[
        str,
        Option(
            metavar="smoke|small|large|paper", help="From a smoke test to the published protocol."
        ),
    ] = "small",
    families: Annotated[str | None, _create_filter_option("family")] = None,
    methods: Annotated[str | None, _create_filter_option("method")] = None,
    sizes: Annotated[str | None, _create_filter_option("size")] = None,
    seeds: Annotated[str | None, _create_filter_option("seed")] = None,
    add: Annotated[
        list[str] | None, Option(metavar=_CODE, help="Your own method, as a row; repeatable.")
    ] = None,
    train_only: Annotated[
        bool, Option("--train-only", help="Stop before the timed solves.")
    ] = False,
    device: _Device = "auto",
    jobs: o.Jobs = None,
    cluster: o.Cluster = None,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
) -> None:
    """Run a paper's experiments. A rerun resumes.

    Example: branchwise reproduce rcac --scale small --family auction,indset -o rcac/
    """
    o.print_result(branchwise.reproduce(**o.get_library_arguments(locals())), json)
