"""Optional: needs conda-forge's `ecole`, and a PySCIPOpt compiled against its SCIP."""

import numpy as np
import pytest

import branchwise
from branchwise.features import node
from branchwise.features.bipartite import extract_bipartite_state
from branchwise.scip.library import get_handle

ecole = pytest.importorskip("ecole")

SIZES = {
    "setcover": {"rows": 400, "columns": 600},
    "auction": {},
    "facility": {"customers": 30, "facilities": 30},
    "indset": {"nodes": 400},
}


@pytest.mark.parametrize("family", SIZES)
def test_the_state_equals_ecoles_at_the_same_nodes(family, tmp_path):
    options = {"separating/maxroundsroot": 2, "limits/autorestartnodes": 10}
    environment = ecole.environment.Branching(
        ecole.observation.NodeBipartite(), scip_params=options
    )
    compared_count = 0
    for path in branchwise.generate(
        family, tmp_path, count=3, progress=False, **SIZES[family]
    ).files:
        expected, actions, _, done, _ = environment.reset(str(path))
        for _ in range(20):
            if done:
                break
            scip = get_handle(environment.model.as_pyscipopt())
            actual = extract_bipartite_state(scip, node.get_candidates(scip))
            tolerances = {"atol": 1e-6, "rtol": 1e-5}
            np.testing.assert_allclose(
                actual.variables, np.nan_to_num(expected.variable_features), **tolerances
            )
            np.testing.assert_allclose(actual.constraints, expected.row_features, **tolerances)
            np.testing.assert_array_equal(actual.edge_index(), expected.edge_features.indices)
            np.testing.assert_allclose(
                actual.edge_values, expected.edge_features.values, **tolerances
            )
            np.testing.assert_array_equal(actual.candidates, actions)
            compared_count += 1
            expected, actions, _, done, _ = environment.step(actions[0])
    assert compared_count >= 10
