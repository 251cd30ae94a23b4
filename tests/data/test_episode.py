import numpy as np
from support import build_knapsack, collect_at_nodes

from branchwise.data.decision import Decision, TreePosition
from branchwise.data.episode import Episode, EpisodeWriter
from branchwise.features import node
from branchwise.features.bipartite import extract_bipartite_state


def test_states_round_trip_while_cuts_change_the_rows(tmp_path):
    states = collect_at_nodes(
        build_knapsack(items=30),
        lambda scip: extract_bipartite_state(scip, node.get_candidates(scip)),
        40,
    )
    assert len({len(state.constraints) for state in states}) > 1
    writer = EpisodeWriter()
    for state in states:
        writer.add(Decision(0, np.zeros((1, 2)), graph=state), TreePosition(-1, 0, 0))
    writer.write(tmp_path / "e", {})
    for index, state in enumerate(states):
        for stored, original in zip(
            Episode(tmp_path / "e").get_decision(index, "graph").graph, state, strict=True
        ):
            np.testing.assert_array_equal(stored, original, strict=True)
