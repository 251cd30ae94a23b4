import itertools

import numpy as np
import pytest
from support import build_knapsack

import branchwise
from branchwise.instances.fingerprint import compute_fingerprint, is_in_family
from branchwise.instances.reader import open_model

FAMILIES = ["setcover", "auction", "facility", "indset"]


@pytest.fixture(scope="module")
def medium_fingerprints(tmp_path_factory):
    fingerprints = {}
    for family in FAMILIES:
        directory = tmp_path_factory.mktemp(family)
        (path,) = branchwise.generate(
            family, directory, size="medium", count=1, seed=5, progress=False
        ).files
        with open_model(path) as model:
            fingerprints[family] = compute_fingerprint(model)
    return fingerprints


@pytest.mark.parametrize(("policy", "family"), list(itertools.product(FAMILIES, repeat=2)))
def test_pretrained_policy_accepts_larger_instances_of_its_family_only(
    medium_fingerprints, policy, family
):
    assert is_in_family(branchwise.load(policy).family, medium_fingerprints[family]) == (
        policy == family
    )


def test_fingerprint_is_invariant_to_order_sign_and_scale():
    order = np.random.default_rng(0).permutation(22)
    assert compute_fingerprint(
        build_knapsack(order=order, negate=True, row_scale=7)
    ) == compute_fingerprint(build_knapsack())
