import json

import numpy as np
import pytest
import safetensors.numpy
from support import FIXTURES, create_random_policy

import branchwise
from branchwise import InputError, Policy
from branchwise.policy.parts.part_set import PartSet
from branchwise.storage import container


def write_policy_file(path, arrays=None, **fields):
    content = {"settings": {}, "family": [], "provenance": {}} | fields
    container.write_container(path, "policy", arrays or {}, content)


@pytest.mark.parametrize("network_type", ["local", "graph"])
def test_a_saved_policy_builds_the_same_tree(network_type, models, tmp_path):
    policy = create_random_policy(network_type)
    policy.save(tmp_path / "p")
    first, second = (
        branchwise.solve(models / "k0.lp", p, force=True) for p in (policy, tmp_path / "p")
    )
    assert (first.nodes, first.decisions) == (second.nodes, second.decisions)
    assert first.decisions > 0


def test_corrupt_or_truncated_file_is_refused(tmp_path):
    path = tmp_path / "p.policy"
    create_random_policy().save(path)
    content = path.read_bytes()
    for index in np.random.default_rng(0).integers(len(content), size=100):
        flipped = content[:index] + bytes([content[index] ^ 0x10]) + content[index + 1 :]
        for damaged in flipped, content[:index]:
            path.write_bytes(damaged)
            with pytest.raises(InputError, match=r"p\.policy"):
                branchwise.load(path)


@pytest.mark.parametrize(
    "settings",
    [
        {"limits/gap": 0.5},
        {"numerics/feastol": 0.1},
        {"visual/vbcfilename": "x"},
        {"lp/pricing": "?"},
        {"heuristics/completesol/freq": -1},
    ],
)
def test_settings_outside_allowlist_are_refused_on_save_and_load(settings, tmp_path):
    for policy in Policy(settings), Policy(alternative=PartSet(settings)):
        with pytest.raises(InputError, match="may not set"):
            policy.save(tmp_path / "p")
    assert not (tmp_path / "p").exists()
    write_policy_file(tmp_path / "p", settings=settings)
    with pytest.raises(InputError, match="may not set"):
        branchwise.load(tmp_path / "p")


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"search": {"node_limit": -1}}, "damaged"),
        ({"inference": {"initial_seconds": 1}}, "damaged.*time_ratio"),
        ({"primal": {"time_ratio": 1, "weights": [1]}}, "damaged"),
        ({"oracle": {}}, "unknown part 'oracle'"),
    ],
)
def test_invalid_parts_are_refused(parts, cause, tmp_path):
    write_policy_file(tmp_path / "p", parts=parts)
    with pytest.raises(InputError, match=cause):
        branchwise.load(tmp_path / "p")


@pytest.mark.parametrize(
    ("array", "cause"),
    [(np.full(32, np.nan, np.float32), "finite"), (np.zeros(3, np.float32), "do not fit")],
)
def test_bad_weights_are_refused(array, cause, tmp_path):
    policy = create_random_policy()
    policy.network.weights["pick/first/bias"] = array
    write_policy_file(
        tmp_path / "p", policy.network.weights, network={"kind": "local", "shortlist": 4}
    )
    with pytest.raises(InputError, match=cause):
        branchwise.load(tmp_path / "p")


def test_newer_foreign_and_huge_files_are_refused(tmp_path):
    path = tmp_path / "p"
    header = {"kind": "policy", "format": container.FORMAT_VERSIONS["policy"] + 1}
    safetensors.numpy.save_file({}, path, {"branchwise": json.dumps(header)})
    with pytest.raises(InputError, match="upgrade Branchwise"):
        branchwise.load(path)
    safetensors.numpy.save_file({"w": np.zeros(2)}, path)
    with pytest.raises(InputError, match="not a Branchwise policy"):
        branchwise.load(path)
    with path.open("wb") as file:
        file.truncate(1 << 32)
    with pytest.raises(InputError, match="over the limit"):
        branchwise.load(path)


@pytest.mark.parametrize("network_type", ["local", "graph"])
def test_format_1_policy_is_applied(network_type, models):
    result = branchwise.solve(models / "k0.lp", FIXTURES / "format-1" / f"{network_type}.policy")
    assert result.policy_applied
    assert result.decisions > 0
