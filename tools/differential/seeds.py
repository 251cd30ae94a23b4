"""What a seed determines: a problem, a mode and three policies. And who causes each error."""

import copy
import functools
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

import branchwise
from branchwise.networks.weights import Network, NetworkType, get_weight_shapes
from branchwise.policy.parts.inference import Inference
from branchwise.policy.parts.search import SubtreeSearch
from branchwise.policy.portfolio import Portfolio
from branchwise.tuning.search_space import SearchSpace
from branchwise.tuning.structure import Structure
from tools.differential.families import DEFAULT_FAMILIES, generate_problem
from tools.differential.problem import INF, Problem
from tools.differential.reference import Reference
from tools.differential.runner import MODES, Case, Outcome, run_case

# SCIP only reoptimises mixed binary programs.
_REOPTIMISABLE = ("knapsack", "facility", "bins", "huge-objective")
_POLICIES_PER_SEED = 3
_PROBABILITIES = {"symmetry": 0.3, "conflicts": 0.5, "primal": 0.4, "structure cuts": 1, "lazy": 1}


class SeedReport(NamedTuple):
    family: str
    mode: str
    counts: Counter[str]
    messages: list[str]


def check_seed(
    seed: int,
    families: Sequence[str] = DEFAULT_FAMILIES,
    modes: Sequence[str] = MODES,
    threads: int = 1,
) -> SeedReport:
    rng, family = np.random.default_rng(seed), families[seed % len(families)]
    problem = generate_problem(rng, family)
    mode = modes[rng.integers(len(modes))]
    if mode == "reopt" and family not in _REOPTIMISABLE:
        mode = "resolve"
    case = _create_case(rng, problem, mode)
    policies = [draw_policy(rng) for _ in range(_POLICIES_PER_SEED)]
    if threads > 1:
        partners = (draw_policy(rng).get_part_set() for _ in range(threads))
        portfolio = Portfolio(tuple(replace(parts, network=None) for parts in partners))
        policies[1:] = [replace(policy, portfolio=portfolio) for policy in policies[1:]]
    counts, messages, label = Counter(models=1), [], f"seed {seed} {family} {mode}"
    with warnings.catch_warnings(action="ignore", category=branchwise.PolicyWarning):
        plain = run_case(case, None)
        outcomes = [run_case(case, policy, threads=threads) for policy in policies]
        if error := plain.find_error():
            counts["plain_wrong"] = 1
            messages.append(f"plain    {label}: {error}")
        for index, (policy, outcome) in enumerate(zip(policies, outcomes, strict=True)):
            counts.update(outcome.usage, runs=1)
            if error := outcome.find_error():
                counts[cause := _find_cause(case, policy, plain)] += 1
                messages.append(f"{cause:8} {label} policy {index}: {error}")
    return SeedReport(family, mode, counts, messages)


def _create_case(rng: Generator, problem: Problem, mode: str) -> Case:
    if mode == "reopt":
        problem.offset = 0.0
    first, second = Reference(problem), None
    if mode == "objlimit" and problem.special:
        run_case(Case("plain", first), None)
    if mode in ("resolve", "reopt"):
        modified = copy.deepcopy(problem)
        modified.cost = [cost * int(rng.integers(1, 3)) for cost in modified.cost]
        if mode == "resolve":
            columns = np.flatnonzero(modified.integer)[:5]
            rhs = sum(min(modified.upper[j], 1e6) for j in columns) - 2
            modified.add_row(-INF, columns, [1] * 5, rhs)
        second = Reference(modified)
    return Case(mode, first, second, rng.random(), first.best)


def draw_policy(rng: Generator) -> branchwise.Policy:
    """Return a pretrained policy or a random configuration of the race, with the search on."""
    pretrained = _load_pretrained()
    if rng.random() < 0.2:
        policy = pretrained[rng.integers(len(pretrained))]
        return replace(policy, search=policy.search or SubtreeSearch(200))
    # Every class of row is lazy.
    space = SearchSpace(structure=Structure(True, True, tuple(range(1, 256))))
    configuration = {
        name: str(rng.choice(space.list_choices(name)))
        for name in space.hyperparameters
        if rng.random() < _PROBABILITIES.get(name, 0.6)
    }
    configuration["cuts"] = str(rng.choice(["own", "own", "default", "off", "few", "aggressive"]))
    policy = space.create_policy(configuration)
    networks = None, _draw_network(rng, "local"), _draw_network(rng, "engine")
    # The race offers no limit below 200 nodes. On problems this small, 10 gives as many commits.
    search = SubtreeSearch(
        int(rng.choice([10, 10, 200, 2000, 2_000_000, 2_000_000])), bool(rng.integers(2))
    )
    # Without initial time, clause learning ends the solve from inside the tree.
    inference = policy.inference and [Inference(0.1, 0), Inference(0, 20)][rng.integers(2)]
    return replace(policy, network=networks[rng.integers(3)], search=search, inference=inference)


def _draw_network(rng: Generator, network_type: NetworkType) -> Network:
    shapes = get_weight_shapes(network_type)
    weights = {k: rng.normal(0, 0.3, shape).astype(np.float32) for k, shape in shapes.items()}
    return Network(network_type, weights)


@functools.cache
def _load_pretrained() -> list[branchwise.Policy]:
    return [branchwise.load(name) for name in ("setcover", "auction", "facility", "indset")]


def _find_cause(case: Case, policy: branchwise.Policy, plain: Outcome) -> str:
    if plain.find_error() or any(run_case(case, None, seed).find_error() for seed in range(1, 5)):
        return "SCIP"
    settings_only = branchwise.Policy(policy.settings)
    is_wrong = any(run_case(case, settings_only, seed).find_error() for seed in range(5))
    return "SETTINGS" if is_wrong else "PRODUCT"
