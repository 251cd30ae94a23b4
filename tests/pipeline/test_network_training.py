from support import NO_CUTS

import branchwise
from branchwise.instances.discovery import find_instances, validate_instances
from branchwise.pipeline.network_training import NetworkCandidates
from branchwise.progress import Progress
from branchwise.scip.solve_options import SolveOptions
from branchwise.workers.pool import open_pool


def test_every_training_config_gives_a_candidate_that_a_rerun_loads(models, tmp_path):
    with open_pool(1) as pool:
        instances, _ = validate_instances(find_instances(models), pool, Progress(False))
        arguments = tmp_path, SolveOptions(), pool, Progress(False), 0
        candidates, policy = NetworkCandidates(*arguments), branchwise.Policy(NO_CUTS)
        for dataset in "probes", "vhb":
            counts = (
                candidates.collect(dataset, instances, policy, True, 2, 10) for _ in range(60)
            )
            assert any(count >= 100 for count in counts)
        candidates.train(False, 1)
        candidates.train(True, 4)
        resumed = NetworkCandidates(*arguments)
    types = sorted(network.network_type for network in resumed.get_networks().values())
    assert types == ["graph"] * 3 + ["local"] * 2
    assert len(resumed.get_curves()) == 7
