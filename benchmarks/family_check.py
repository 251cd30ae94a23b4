"""Both error rates of the family check, over the generated families and any `DIRECTORY`.

A family is fingerprinted from half of its instances, and tested on the other half, on its larger
sizes, and on every other family's. Usage: python benchmarks/family_check.py [DIRECTORY...]
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import branchwise
from branchwise.instances.discovery import find_instances
from branchwise.instances.fingerprint import (
    Fingerprint,
    compute_fingerprint,
    is_in_family,
    select_prototypes,
)
from branchwise.instances.reader import open_model
from branchwise.problems.registry import FAMILIES


def read_fingerprints(directory: Path) -> list[Fingerprint]:
    fingerprints = []
    for instance in find_instances(directory):
        with open_model(instance.path) as model:
            fingerprints.append(compute_fingerprint(model))
    return fingerprints


def generate_fingerprints(family: str, size: str, count: int) -> list[Fingerprint]:
    with tempfile.TemporaryDirectory() as directory:
        return read_fingerprints(
            branchwise.generate(
                family, directory, size=size, count=count, seed=4, progress=False
            ).directory
        )


training, holdout = {}, {}
for name, (_, scaled) in FAMILIES.items():
    easy = generate_fingerprints(name, "easy", 6)
    larger = [
        item
        for size in ("medium", "hard")
        if scaled
        for item in generate_fingerprints(name, size, 2)
    ]
    training[name], holdout[name] = easy[::2], easy[1::2] + larger
for path in map(Path, sys.argv[1:]):
    fingerprints = read_fingerprints(path)
    name = path.name
    training[name] = training.get(name, []) if name in FAMILIES else fingerprints[::2]
    holdout[name] = holdout[name] + fingerprints if name in FAMILIES else fingerprints[1::2]

errors, pairs = Counter(), Counter()
for family, members in training.items():
    for other, candidates in holdout.items():
        error_type = "own models rejected" if other == family else "other families' models accepted"
        error_count = sum(
            is_in_family(select_prototypes(members), candidate) != (other == family)
            for candidate in candidates
        )
        errors[error_type] += error_count
        pairs[error_type] += len(candidates)
        if error_count:
            print(f"{family} misclassifies {error_count} of {len(candidates)} {other} models")
for error_type, count in pairs.items():
    print(f"{error_type}: {errors[error_type]} of {count}")
