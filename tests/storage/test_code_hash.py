import os
import subprocess
import sys

import pytest
from support import NO_CUTS, QUIET

import branchwise
from branchwise import InputError

SOURCE = """
import numpy as np
import torch
from branchwise.storage.code_hash import hash_callable

WEIGHTS, NAMES = np.array([1.0, 2.0]), {"a", "b", "c"}
torch.manual_seed(0)

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2, 1)

    def forward(self, x):
        return self.layer(x) + 1

def scale(x):
    return x * WEIGHTS[0] * len(NAMES)

def make(offset, net):
    return lambda state: scale(net(state)) + offset + 3

hashes.append(hash_callable(make(5, Net())))
"""
EDITS = ("+ 3", "+ 4"), ("make(5", "make(6"), ("x * W", "x + W"), ("1.0,", "1.5,"), ("+ 1\n", "- 1\n"), ("seed(0", "seed(1")  # fmt: skip


def compute_hashes(sources, hash_seed):
    script = f"hashes = []\nfor source in {sources!r}: exec(source)\nprint(*hashes)"
    environment = os.environ | {"PYTHONHASHSEED": hash_seed}
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=environment, check=True
    )
    return process.stdout.split()


def test_the_hash_changes_with_every_edit_and_not_with_the_process():
    hashes = compute_hashes([SOURCE, *(SOURCE.replace(*edit) for edit in EDITS)], "1")
    assert len(set(hashes)) == 1 + len(EDITS)
    assert compute_hashes([SOURCE], "2") == hashes[:1]


def test_collect_does_not_return_the_data_of_another_function(models, tmp_path):
    def collect(scorer, **overrides):
        options = {"samples": 20, "settings": NO_CUTS, **QUIET}
        data = branchwise.collect(models, tmp_path, behaviour=scorer, **options, **overrides)
        return data.episodes[0].lp_bound.tolist()

    first = collect(lambda state: state.variables[:, 9])
    assert collect(lambda state: state.variables[:, 9]) == first
    with pytest.raises(InputError, match="changed: behaviour code"):
        collect(lambda state: -state.variables[:, 9])
    assert collect(lambda state: -state.variables[:, 9], overwrite=True) != first
