import numpy as np
import pytest
from support import NO_CUTS, QUIET

import branchwise
from branchwise.data.dataset import Dataset
from branchwise.data.decision import Decision, TreePosition
from branchwise.data.episode import Episode, EpisodeWriter
from branchwise.data.transitions import (
    NO_SUCCESSOR,
    build_transitions,
    compute_child_gains,
    compute_subtree_sizes,
)


@pytest.mark.parametrize("finished", [True, False])
def test_transitions_match_a_worked_example(tmp_path, finished):
    writer = EpisodeWriter()
    for position in (-1, 10, 10), (0, 12, 10), (0, 14, 13), (1, 15, 14):
        writer.add(Decision(0, np.zeros((1, 2))), TreePosition(*position))
    writer.write(tmp_path / "e", {"finished": finished, "final_bound": 16})
    episode = Episode(tmp_path / "e")
    data = Dataset([episode, episode], {"consecutive": True})
    sequence, tree = build_transitions(data, "sequence"), build_transitions(data, "tree")
    assert sequence.reward[:4].tolist() == [0, 3, 1, 2]
    assert sequence.successors[:, 0].tolist() == [1, 2, 3, NO_SUCCESSOR, 5, 6, 7, NO_SUCCESSOR]
    assert sequence.is_observed[:4].tolist() == [True, True, True, finished]
    assert tree.successors[4:].tolist() == [
        [5, 6],
        [7, NO_SUCCESSOR],
        [NO_SUCCESSOR, NO_SUCCESSOR],
        [NO_SUCCESSOR, NO_SUCCESSOR],
    ]
    assert tree.is_observed[:4].tolist() == [True, finished, finished, finished]
    assert tree.reward[: 4 if finished else 1].tolist() == [3, 3.5, 2, 1][: 4 if finished else 1]
    assert build_transitions(data, "weighted-tree").reward[0] == pytest.approx(0.8 * 2 + 0.2 * 4)


def write_episode(path, positions, final_bound):
    writer = EpisodeWriter()
    for parent, bound in positions:
        writer.add(Decision(0, np.zeros((1, 2))), TreePosition(parent, bound, 0))
    writer.write(path, {"finished": True, "final_bound": final_bound})
    return Episode(path)


def test_a_pruned_child_gains_the_gap_to_the_cutoff_of_its_time(tmp_path):
    # The node at 19 was branched on, so until then the incumbent was worse than the optimum of 16.
    episode = write_episode(tmp_path / "e", [(-1, 10), (0, 12), (1, 19), (0, 14)], 16)
    gains, gaps = compute_child_gains(episode)
    assert gains.tolist() == [[2, 4], [7, 7], [0, 0], [2, 2]]
    assert gaps.tolist() == [9, 7, 0, 2]


def test_score_rewards_ignore_the_scale_of_each_objective(tmp_path):
    positions = [(-1, 10), (0, 12), (0, 18)]
    scaled = [(parent, 1000 * bound) for parent, bound in positions]
    episodes = (
        write_episode(tmp_path / "a", positions, 19),
        write_episode(tmp_path / "b", scaled, 19_000),
    )
    transitions = build_transitions(Dataset(episodes, {"consecutive": True}), "score")
    # The scores are √(2·8) = 4, 7 and 1.
    assert transitions.reward == pytest.approx(np.sqrt(1.5) * np.array([0, 1, -1] * 2))
    assert (transitions.successors == NO_SUCCESSOR).all()


def test_score_rewards_compare_only_decisions_with_a_similar_gap(tmp_path, monkeypatch):
    monkeypatch.setattr("branchwise.data.transitions._MIN_GAP_BIN_SIZE", 2)
    # The gaps are 100, 99, 4 and 2, and the scores √(1·100), √(95·97), 4 and 2.
    episode = write_episode(tmp_path / "e", [(-1, 0), (0, 1), (1, 96), (1, 98)], 100)
    transitions = build_transitions(Dataset([episode], {"consecutive": True}), "score")
    assert transitions.reward == pytest.approx([-1, 1, 1, -1])


def test_rounding_error_in_the_bound_gives_zero_reward(tmp_path):
    writer = EpisodeWriter()
    for bound in 1e6, 1e6 + 1e-9, 1e6 + 1:
        writer.add(Decision(0, np.zeros((1, 2))), TreePosition(-1, bound, bound))
    writer.write(tmp_path / "e", {"finished": True, "final_bound": 1e6 + 1})
    data = Dataset([Episode(tmp_path / "e")], {"consecutive": True})
    assert (build_transitions(data, "sequence").reward > 0).tolist() == [False, True, False]


def test_subtree_sizes_equal_an_independent_count(models, tmp_path):
    options = NO_CUTS | {"presolving/maxrestarts": 0}
    data = branchwise.collect(models, tmp_path, samples=300, settings=options, **QUIET)
    finished = [episode for episode in data.episodes if episode.description["finished"]]
    assert finished
    for episode in finished:
        descendants = np.zeros(len(episode), int)
        for decision in range(len(episode)):
            while decision != NO_SUCCESSOR:
                descendants[decision] += 1
                decision = episode.parent[decision]
        assert compute_subtree_sizes(episode).tolist() == (2 * descendants + 1).tolist()
        # SCIP does not count the children that it prunes without visiting.
        assert (
            len(episode)
            <= episode.description["nodes"]
            <= compute_subtree_sizes(episode)[0]
            == 2 * len(episode) + 1
        )
        assert (np.diff(episode.dual_bound) >= -1e-9).all()
        assert (episode.lp_bound[1:] >= episode.lp_bound[episode.parent[1:]] - 1e-6).all()
