import numpy as np
import pytest
import torch
from plain_gcnn import PlainGCNN
from support import QUIET, build_knapsack, create_random_network

import branchwise
from branchwise.features import node
from branchwise.learners.modules import MODULE_CLASSES
from branchwise.learners.trainer import Trainer
from branchwise.networks.mlp import compute_stage_scores, get_stage_layers
from branchwise.networks.torch_adapter import create_observation
from branchwise.networks.weights import LOCAL_STAGES
from branchwise.policy.graph_rule import create_graph_scorer, create_scorer_rule
from branchwise.policy.local_rule import create_local_rule
from branchwise.scip.branchrule import CallbackBranchrule, optimize_model

DEVICES = [
    "cpu",
    pytest.param(
        "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
    ),
]


@pytest.fixture(scope="module")
def sparse_data(tmp_path_factory):
    """Facility location, where the candidates' neighbourhood is a small part of the graph."""
    directory = tmp_path_factory.mktemp("facility")
    models = branchwise.generate(
        "facility", directory / "models", count=2, customers=15, facilities=15, progress=False
    )
    options = {"separating/maxroundsroot": 1, "presolving/maxrestarts": 0}
    return branchwise.collect(models, directory / "data", samples=8, settings=options, **QUIET)


def load_module(network, device="cpu"):
    net = MODULE_CLASSES[network.network_type]()
    net.load_state_dict({name: torch.tensor(array) for name, array in network.weights.items()})
    return net.to(device)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("use_full_graph", [False, True])
def test_the_fused_network_and_its_gradients_match_the_plain_one(
    sparse_data, use_full_graph, device
):
    network = create_random_network("graph")
    batch = Trainer(sparse_data, "graph", device=torch.device(device)).batch(np.arange(6))
    fused, plain = load_module(network, device), PlainGCNN(network.weights)
    actual = fused.score_and_embed(batch)[0] if use_full_graph else fused(batch)
    actual = actual[batch.mask].cpu()
    expected = torch.cat(
        [plain(*create_observation(state))[state.candidates] for state in batch.states]
    )
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    for scores in actual, expected:
        (scores * torch.linspace(-1, 2, len(scores))).sum().backward()
    for name, parameter in fused.named_parameters():
        gradient = getattr(plain, name).grad
        assert gradient.abs().max() > 0
        tolerance = 1e-3 * gradient.abs().max()
        torch.testing.assert_close(parameter.grad.cpu(), gradient, atol=tolerance, rtol=1e-3)


@pytest.mark.parametrize(("name", "is_invariant"), [("graph", False), ("graph-mean", True)])
def test_only_the_mean_network_ignores_the_length_of_a_row(sparse_data, name, is_invariant):
    trainer = Trainer(sparse_data, name, holdout=False)
    module, batch = trainer.new_net(), trainer.batch(np.arange(1))
    state, scorer = batch.graph, create_graph_scorer(module.export_rule())
    expected = module(batch)[0].detach().numpy()
    np.testing.assert_allclose(scorer(state), expected, atol=1e-4)
    # Each variable gets a twin in the same rows, which doubles their lengths.
    twins = np.column_stack([state.edge_variables, state.edge_variables + len(state.variables)])
    doubled = state._replace(
        variables=np.tile(state.variables, (2, 1)),
        row_starts=2 * state.row_starts,
        edge_variables=twins.ravel(),
        edge_values=state.edge_values.repeat(2),
    )
    assert np.allclose(scorer(doubled), expected, atol=1e-4) == is_invariant


def test_prenorms_standardise_the_activations_of_the_plain_network(sparse_data):
    trainer = Trainer(sparse_data, "graph", holdout=False)
    batch, net = trainer.batch(np.arange(8)), MODULE_CLASSES["graph"]()
    net.fit_prenorms(batch)
    plain, deviations = PlainGCNN(net.export_rule().weights), {}
    rescale = plain.rescale

    def record_deviation(name, x):
        deviations[name] = rescale(name, x).std(correction=0).item()
        return rescale(name, x)

    plain.rescale = record_deviation
    plain(*create_observation(batch.graph))
    inner = [
        deviation for name, deviation in deviations.items() if name.startswith(("to_", "edges"))
    ]
    assert inner == pytest.approx([1] * 5, abs=1e-3)


def test_deployed_graph_scores_match_training(sparse_data):
    network = create_random_network("graph")
    batch = Trainer(sparse_data, "graph").batch(np.arange(6))
    scorer = create_graph_scorer(network)
    # A small graph first, so that the buffers must grow.
    scorer(batch.states[0]._replace(candidates=batch.states[0].candidates[:1]))
    deployed = np.concatenate([scorer(state) for state in batch.states])
    expected = load_module(network)(batch)[batch.mask].detach().numpy()
    assert deployed == pytest.approx(expected, abs=1e-4)


def test_the_compiled_local_rule_selects_the_same_variable_as_the_torch_network():
    network, model = create_random_network("local"), build_knapsack(rows=8)
    weights, is_local = load_module(network).get_weights(), network.network_type == "local"
    compiled_rule = (
        create_local_rule(network) if is_local else create_scorer_rule(create_graph_scorer(network))
    )
    first_stage, second_stage = (get_stage_layers(weights, stage) for stage in LOCAL_STAGES)
    matches = []

    def branch_and_compare(scip):
        variables = node.get_candidates(scip)
        features = torch.tensor(node.extract_candidate_features(scip, variables))
        top = compute_stage_scores(features, first_stage).argsort(descending=True)[:4]
        extra = torch.tensor(node.extract_tableau_features(scip, variables[top.numpy()]))
        scores = compute_stage_scores(torch.cat([features[top], extra], 1), second_stage)
        expected = variables[top[scores.argmax()]]
        compiled_rule(scip)
        matches.append(model.getChildren()[0].getParentBranchings()[0][0].ptr() == expected)
        return True

    branchrule = CallbackBranchrule(branch_and_compare)
    branchrule.include_in(model)
    model.setParam("limits/totalnodes", 60)
    optimize_model(model, branchrule)
    assert len(matches) > 20
    assert all(matches)
