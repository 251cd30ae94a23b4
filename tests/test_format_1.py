"""Files of format 1 keep their meaning. `golden.json` holds what release 0.1.0 computed from them."""

import json
import subprocess
import sys
import zlib

import numpy as np
import pytest
import safetensors.numpy
from support import FIXTURES

import branchwise
from branchwise.data.dataset import list_episode_paths
from branchwise.data.decision import Decision, TreePosition
from branchwise.data.episode import Episode, EpisodeWriter
from branchwise.features.observation import ConstraintFeature, VariableFeature
from branchwise.features.schema import CandidateFeature, TableauFeature
from branchwise.networks.mlp import compute_stage_scores, get_stage_layers
from branchwise.policy.graph_rule import create_graph_scorer

DIRECTORY = FIXTURES / "format-1"
GOLDEN = json.loads((DIRECTORY / "golden.json").read_text())


@pytest.mark.parametrize(("index", "expected"), GOLDEN["scores"].items())
def test_stored_networks_give_their_released_scores(index, expected):
    data = branchwise.open_data(DIRECTORY / "data")
    local, graph = (branchwise.load(DIRECTORY / f"{n}.policy").network for n in ("local", "graph"))
    state = data.get_decision(int(index), "local").local
    second_stage_features = np.hstack([state.features[state.shortlist], state.tableau])
    actual = {
        "screen": compute_stage_scores(state.features, get_stage_layers(local.weights, "screen")),
        "pick": compute_stage_scores(
            second_stage_features, get_stage_layers(local.weights, "pick")
        ),
        "graph": create_graph_scorer(graph)(data.get_decision(int(index), "graph").graph),
    }
    for name, scores in expected.items():
        np.testing.assert_allclose(actual[name], scores, rtol=1e-4, atol=1e-5)


def test_features_keep_the_indices_that_stored_networks_read():
    enums = {
        "Local": CandidateFeature,
        "Tableau": TableauFeature,
        "Variable": VariableFeature,
        "Constraint": ConstraintFeature,
    }
    actual = {key: [member.name for member in sorted(enum)] for key, enum in enums.items()}
    assert actual == GOLDEN["features"]


def test_loading_a_policy_does_not_import_numba():
    code = "import sys, branchwise; branchwise.load(sys.argv[1]); sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, DIRECTORY / "local.policy"]).returncode == 0


def test_an_episode_is_written_with_the_released_schema(tmp_path):
    def read_tensors(path):
        tensors = safetensors.numpy.load_file(path)
        end = tensors.pop("block_starts")[1]
        tensors |= safetensors.numpy.load(zlib.decompress(tensors.pop("blocks")[:end]))
        return {name: (array.dtype, array.tolist()) for name, array in tensors.items()}

    episode, writer = Episode(list_episode_paths(DIRECTORY / "data")[0]), EpisodeWriter()
    for index in range(len(episode)):
        local, graph = episode.get_decision(index, "local"), episode.get_decision(index, "graph")
        position = episode.parent[index], episode.lp_bound[index], episode.dual_bound[index]
        writer.add(
            Decision(local.action, local.gains, local.local, graph.graph), TreePosition(*position)
        )
    writer.write(tmp_path / "copy", episode.description)
    assert read_tensors(tmp_path / "copy") == read_tensors(episode.path)
