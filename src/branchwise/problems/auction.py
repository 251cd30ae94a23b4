"""Combinatorial auctions after Leyton-Brown, Pearson and Shoham's "arbitrary" scheme."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np

from branchwise.errors import require
from branchwise.problems.lp_builder import LpBuilder
from branchwise.validation import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

_ADD_ITEM_PROBABILITY = {"ecole": 0.65, "gasse": 0.7}
Bundle = frozenset[int]


@dataclass(frozen=True)
class _Bidder:
    interests: np.ndarray
    values: np.ndarray
    compatibility: np.ndarray
    additivity: float
    variant: str

    def compute_price(self, bundle: Bundle) -> float:
        return float(self.values[sorted(bundle)].sum() + len(bundle) ** (1 + self.additivity))

    def sample_bundle(self, first_item: int, size: int, rng: np.random.Generator) -> Bundle:
        bundle, compatibility = [first_item], self.compatibility
        while len(bundle) < size:
            if self.variant == "gasse":
                # Gasse et al.'s generator reads only rows 0 and 1 of the matrix.
                outside_count = len(compatibility) - len(bundle)
                affinity = outside_count * compatibility[0] + len(bundle) * compatibility[1]
            else:
                affinity = compatibility[:, bundle].sum(axis=1)
            weights = self.interests * affinity
            weights[bundle] = 0
            bundle.append(_sample_index(weights, rng))
        return frozenset(bundle)


def generate_auction(
    rng: np.random.Generator,
    items: PositiveInt = 100,
    bids: PositiveInt = 500,
    min_value: NonNegativeFloat = 1.0,
    max_value: PositiveFloat = 100.0,
    deviation: NonNegativeFloat = 0.5,
    max_substitutes: NonNegativeInt = 5,
    additivity: NonNegativeFloat = 0.2,
    budget_factor: PositiveFloat = 1.5,
    resale_factor: NonNegativeFloat = 0.5,
    integer_prices: bool = False,
    variant: Literal["ecole", "gasse"] = "ecole",
) -> LpBuilder:
    require(items >= 2, f"auction: {items=} must be at least 2")
    require(min_value <= max_value, f"auction: {min_value=} exceeds {max_value=}")
    common_values = rng.uniform(min_value, max_value, items)
    pair_weights = np.triu(rng.random((items, items)), 1)
    pair_weights += pair_weights.T
    compatibility = pair_weights / pair_weights.sum(axis=1)

    builder = LpBuilder("Maximize")
    bids_by_row: dict[str, list[str]] = defaultdict(list)
    while (bid_count := len(builder.binaries)) < bids:
        interests = rng.random(items)
        values = common_values + max_value * deviation * (2 * interests - 1)
        bidder = _Bidder(interests, values, compatibility, additivity, variant)
        size = min(items, int(rng.geometric(1 - _ADD_ITEM_PROBABILITY[variant])))
        main_bundle = bidder.sample_bundle(_sample_index(interests, rng), size, rng)
        if bidder.compute_price(main_bundle) < 0:
            continue
        bundles = [main_bundle]
        substitutes = [bidder.sample_bundle(item, size, rng) for item in sorted(main_bundle)]
        budget = budget_factor * bidder.compute_price(main_bundle)
        min_resale_value = resale_factor * common_values[sorted(main_bundle)].sum()
        for bundle in sorted(substitutes, key=bidder.compute_price, reverse=True):
            is_within_budget = 0 <= bidder.compute_price(bundle) <= budget
            has_resale_value = common_values[sorted(bundle)].sum() >= min_resale_value
            if is_within_budget and has_resale_value and bundle not in bundles:
                bundles.append(bundle)
        bundles = bundles[: min(1 + max_substitutes, bids - bid_count)]
        for bundle in bundles:
            name, price = f"bid{len(builder.binaries)}", bidder.compute_price(bundle)
            builder.add_binary(name, int(price) if integer_prices else price)
            for item in sorted(bundle):
                bids_by_row[f"item{item}"].append(name)
            if len(bundles) > 2:
                bids_by_row[f"bidder{bid_count}"].append(name)
    for row, names in bids_by_row.items():
        builder.add_row(row, names, "<=", 1)
    return builder


def _sample_index(weights: np.ndarray, rng: np.random.Generator) -> int:
    return int(rng.choice(len(weights), p=weights / weights.sum()))
