"""The behaviour that distinguishes each method, on problems with a known answer."""

from types import SimpleNamespace

import numpy as np
import pyscipopt
import pytest
import torch
from support import collect_at_nodes, disable_preprocessing

from branchwise.data.dataset import Dataset
from branchwise.data.decision import Decision, LocalState, TreePosition
from branchwise.data.episode import Episode, EpisodeWriter
from branchwise.features import node
from branchwise.features.bipartite import extract_bipartite_state
from branchwise.features.observation import VariableFeature
from branchwise.learners.batch import Batch
from branchwise.learners.cambranch import CAMBranch, info_nce_loss, shift_state
from branchwise.learners.cql import CQL
from branchwise.learners.imitation import Imitation, imitation_loss
from branchwise.learners.ranker import PaperRanker
from branchwise.learners.rcac import (
    RCAC,
    PaperRCAC,
    actor_loss,
    normalize_values,
    standardize_values,
)
from branchwise.learners.tmdp import TreeMDP
from branchwise.learners.trainer import Trainer

IMMEDIATE, DELAYED, UNSEEN = 0, 1, 3
START, LOW_VALUE, HIGH_VALUE = range(3)
SHORT_RUN = {"epochs": 1, "batches": 400, "rate": 3e-3}


def create_decision(state, action):
    features = np.zeros((4, 31), np.float32)
    features[:, :4], features[:, 4 + state] = np.eye(4), 1
    local = LocalState(features, np.arange(4), np.zeros((4, 14), np.float32))
    return Decision(action, np.zeros((4, 2)), local)


def create_dataset(directory, episodes):
    """Each episode is a list of (state, action, parent, dual bound), and its final bound."""
    for index, (steps, final_bound) in enumerate(episodes):
        writer = EpisodeWriter()
        for state, action, parent, bound in steps:
            writer.add(create_decision(state, action), TreePosition(parent, bound, bound))
        writer.write(
            directory / str(index),
            {"finished": True, "final_bound": final_bound, "content": str(index)},
        )
    return Dataset(
        [Episode(directory / str(n)) for n in range(len(episodes))], {"consecutive": True}
    )


@pytest.fixture(scope="module")
def suboptimal_dataset(tmp_path_factory):
    """IMMEDIATE, the most frequent action, has rewards 1 and 0. DELAYED has rewards 0 and 10."""
    rng, episodes = np.random.default_rng(0), []
    for action in rng.choice(3, 150, p=[0.55, 0.35, 0.1]).tolist():
        first_reward, second_reward, state = (
            (0, 10, HIGH_VALUE) if action == DELAYED else (action == IMMEDIATE, 0, LOW_VALUE)
        )
        episodes.append(
            (
                [(START, action, -1, 0), (state, int(rng.integers(2)), 0, first_reward)],
                first_reward + second_reward,
            )
        )
    return create_dataset(tmp_path_factory.mktemp("toy"), episodes)


def select_first_action(module):
    return int(module(Batch([create_decision(START, 0)], torch.device("cpu"))).argmax())


def test_imitation_copies_the_most_frequent_action(suboptimal_dataset):
    assert (
        select_first_action(Trainer(suboptimal_dataset, "local").run(Imitation(**SHORT_RUN)))
        == IMMEDIATE
    )


@pytest.mark.parametrize("bonus", [0, 4])
def test_the_ranker_weights_rewarded_decisions_by_the_bonus(tmp_path, bonus):
    # Action 0 is rewarded in 1 episode and action 1 is unrewarded in 3: the optimum is (λ+1):3.
    episodes = [([(START, action, -1, 0)], 1 - action) for action in (0, 1, 1, 1)]
    trainer = Trainer(create_dataset(tmp_path, episodes), "local", holdout=False)
    ranker = trainer.run(PaperRanker(bonus=bonus, anneal=True, clip=None, **SHORT_RUN))
    probability = ranker(trainer.batch(np.array([0]))).softmax(1)[0, 0].item()
    assert probability == pytest.approx((bonus + 1) / (bonus + 4), abs=0.04)


def test_cql_finds_the_best_policy(suboptimal_dataset):
    assert (
        select_first_action(
            Trainer(suboptimal_dataset, "local").run(CQL(alpha=0.05, tau=0.9, **SHORT_RUN))
        )
        == DELAYED
    )


@pytest.mark.parametrize(("top_k", "expected"), [(2, DELAYED), (1, IMMEDIATE)])
def test_rcac_finds_the_best_policy_within_the_rankers_top_k(suboptimal_dataset, top_k, expected):
    trainer = Trainer(suboptimal_dataset, "local")
    assert (
        select_first_action(trainer.run(PaperRCAC(top_k=top_k, tau=0.9, **SHORT_RUN))) == expected
    )
    assert trainer.findings["actor_outside_top_k"] == 0


def test_normalized_values_make_the_actor_loss_independent_of_the_scale_of_q():
    scores, mask = torch.zeros(1, 3), torch.tensor([[True, True, False]])
    for scale in 1e-3, 1.0:
        values = normalize_values(scale * torch.tensor([[1.0, -3.0, 50.0]]), mask)
        assert actor_loss(scores, values, mask).item() == pytest.approx(0.5 - np.log(2 / 3), 1e-4)


def test_rcac_prefers_the_rare_action_with_the_best_score(tmp_path):
    # Both children of an action gain its entry. Their own decisions end the tree.
    rng, gains, episodes = np.random.default_rng(0), [1, 4, 2], []
    for action in rng.choice(3, 60, p=[0.6, 0.15, 0.25]).tolist():
        episodes.append(([(START, action, -1, 0), *[(LOW_VALUE, 0, 0, gains[action])] * 2], 10))
    trainer = Trainer(create_dataset(tmp_path, episodes), "local", holdout=False)
    options = {"bonus": 0, "top_k": 3, "epochs": 1, "batches": 100, "rate": 5e-3}
    assert select_first_action(trainer.run(RCAC(**options))) == 1


def test_standardized_values_ignore_offset_scale_and_masked_entries():
    mask = torch.tensor([[True, True, False], [True, True, False]])
    values = torch.tensor([[1e-3, 3e-3, -1e9], [7e-3, 5e-3, 4.0]])
    assert standardize_values(values, mask).tolist() == [
        pytest.approx(row, abs=1e-4) for row in ([-1, 1, 0], [1, -1, 0])
    ]


def test_tmdp_moves_towards_the_smaller_subtree(suboptimal_dataset, tmp_path):
    def sample_rollouts(module, count, search, seed):
        probabilities = module(Batch([create_decision(START, 0)], torch.device("cpu"))).softmax(1)[
            0
        ]
        actions = torch.multinomial(probabilities, count, replacement=True).tolist()
        subtree = [(LOW_VALUE, 0, 0, 0), (LOW_VALUE, 1, 0, 0)]
        return create_dataset(
            tmp_path, [([(START, a, -1, 0), *subtree * (a != UNSEEN)], 0) for a in actions]
        )

    learner = TreeMDP(epochs=1, batches=60, rate=5e-3, node_share=1.0, episodes=12)
    assert (
        select_first_action(
            Trainer(suboptimal_dataset, "local", rollouts=sample_rollouts).run(learner)
        )
        == UNSEEN
    )


def test_candidates_that_tie_are_all_correct():
    batch = Batch(
        [Decision(0, np.array([[2, 3], [3, 2], [1, 1]], np.float32))], torch.device("cpu")
    )
    scores = torch.tensor([[0.2, 0.3, 0.5]]).log()
    assert imitation_loss(scores, batch).item() == pytest.approx(-np.log(0.5))


def test_info_nce_by_hand():
    assert info_nce_loss(torch.eye(2), torch.eye(2)).item() == pytest.approx(
        -2 * np.log(np.e / (np.e + 1))
    )


def test_cambranch_loss_by_hand():
    # Two originals, then their shifted copies.
    probabilities = torch.tensor([[0.5, 0.5], [0.2, 0.8], [0.25, 0.75], [0.4, 0.6]])
    pooled = torch.tensor([[1.0, 0], [0, 1], [1, 0], [0.6, 0.8]])
    batch = Batch(
        [Decision(action, np.zeros((2, 2))) for action in (0, 1, 0, 1)], torch.device("cpu")
    )
    module = SimpleNamespace(score_and_embed=lambda batch: (probabilities.log(), None))
    loss = CAMBranch(contrast=0.3, consistency=7).compute_loss(module, lambda *_: pooled, batch)
    imitation = -np.log([0.5, 0.8, 0.25, 0.6]).mean()
    contrast = np.log(1 + np.exp(0.6 - 1)) + np.log(1 + np.exp(0 - 0.8))
    consistency = 2 * 0.25**2 + 2 * 0.2**2
    assert loss.item() == pytest.approx(imitation + 0.3 * contrast + 7 * consistency)


@pytest.mark.parametrize("with_solution", [False, True])
def test_shift_state_equals_the_state_of_a_shifted_instance(with_solution):
    rng = np.random.default_rng(1)
    matrix, costs = rng.uniform(-20, 100, (5, 12)), rng.uniform(-100, -20, 12)
    variable_types, upper_bounds = "BBBBIIIICCCC", [1] * 4 + [3] * 8
    shift = np.concatenate([[0, 0, 2, -1], rng.integers(-2, 3, 4), rng.uniform(-2, 2, 4)])

    def observe_root(s):
        model = disable_preprocessing(pyscipopt.Model())
        model.hideOutput()
        x = [
            model.addVar(
                f"{j}",
                "I" if variable_type == "B" and s[j] else variable_type,
                s[j],
                s[j] + upper_bounds[j],
                costs[j],
            )
            for j, variable_type in enumerate(variable_types)
        ]
        for row in matrix:
            activity = pyscipopt.quicksum(a * y for a, y in zip(row, x, strict=True))
            model.addCons(row @ s - 50 <= (activity <= row.sum() * 0.6 + row @ s))
        if with_solution:
            start = model.createSol()
            for y, value in zip(x, s, strict=True):
                start[y] = value
            model.addSol(start)

        def extract_state(scip):
            variables = node.get_candidates(scip)
            order = np.argsort([int(column.getVar().name[2:]) for column in model.getLPColsData()])
            state = extract_bipartite_state(scip, variables)
            gains = node.compute_strong_branching_gains(scip, variables, 1000)
            return state, order, gains[np.argsort(np.argsort(order)[state.candidates])]

        return collect_at_nodes(model, extract_state, nodes=1)[0]

    (original, order, gains), (expected, expected_order, expected_gains) = (
        observe_root(np.zeros(12)),
        observe_root(shift),
    )
    actual = shift_state(original, shift[np.argsort(order)].astype(np.float32))
    compared = [feature for feature in VariableFeature if feature != VariableFeature.AGE]
    assert original.has_solution.all() == with_solution
    assert actual.variables[order][:, compared] == pytest.approx(
        expected.variables[expected_order][:, compared], abs=1e-5
    )
    assert actual.constraints == pytest.approx(expected.constraints, abs=1e-5)
    assert gains == pytest.approx(expected_gains)
