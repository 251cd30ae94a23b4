"""Whether `learn`'s verdicts can be believed, on real solves.

`coverage` takes the speed-up on many fresh models as the truth, and counts how often the interval
from a verdict's worth of them holds it. `null` races default SCIP against itself.
Usage: python benchmarks/verdicts.py coverage FRESH_MODELS POLICY | null MODELS
"""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import branchwise
from branchwise.evaluation.solver_config import DEFAULT
from branchwise.evaluation.statistics import Ratio, compute_ratio
from branchwise.evaluation.verdict import POLICY
from branchwise.policy.allowlist import ALLOWED_VALUES
from branchwise.scip.parameters import PART_SWITCHES, get_defaults

DRAWS = 1000


def coverage(models: str, source: str) -> None:
    policy = branchwise.load(source)
    verdict = policy.provenance["verdict"]
    result = branchwise.evaluate(models, {POLICY: policy}, time_limit=300)
    truth, sides = (
        result.ratio(DEFAULT, POLICY),
        [result.get_runs(DEFAULT), result.get_runs(POLICY)],
    )
    draws = np.random.default_rng(0).integers(result.models, size=(DRAWS, verdict["models"]))
    held = 0
    for drawn in draws:
        # A model that is drawn twice must count as two.
        runs = [[replace(side[i], model=str(n)) for n, i in enumerate(drawn)] for side in sides]
        sample = compute_ratio(*runs, "seconds")
        held += sample.low <= truth.value <= sample.high
    print(f"the verdict, on {verdict['models']} models: {Ratio(**verdict['speedup'])}")
    print(f"{result.models} fresh models: {truth}")
    print(f"intervals from {verdict['models']} of them hold that in {held / DRAWS:.1%} of draws")


def null(models: str) -> None:
    """The user's own parameters are never raced, so pinning all leaves only default SCIP."""
    pinned = {name: (get_defaults() | PART_SWITCHES)[name] for name in ALLOWED_VALUES}
    with TemporaryDirectory() as directory:
        output = Path(directory, "null.policy")
        learned = branchwise.learn(models, output, budget="1m", settings=pinned, network=False)
    print(learned.summary())


{"coverage": coverage, "null": null}[sys.argv[1]](*sys.argv[2:])
