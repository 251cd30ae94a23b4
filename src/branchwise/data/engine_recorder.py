"""Recording the engine's decisions during a solve."""

from pathlib import Path

from branchwise.data.engine_decisions import EngineDecisions, build_decisions, concatenate_decisions
from branchwise.engine.runner import SearchResult
from branchwise.engine.schema import MAX_RECORD_COUNT
from branchwise.policy.policy import Policy
from branchwise.policy.session import prepare_solve
from branchwise.scip.parameters import set_time_limit
from branchwise.scip.solve_options import SolveOptions
from branchwise.search.engine_host import Recording
from branchwise.search.subtree import create_subtree_search


def record_searches(
    instance_path: Path,
    policy: Policy,
    options: SolveOptions,
    seed: int,
    label_probability: float,
    time_limit: float,
    output_path: Path,
) -> tuple[int, int]:
    """Solve with a policy that has a search. Return the counts of decisions and labeled ones."""
    search = policy.search
    assert search
    parts: list[EngineDecisions] = []
    # These parts would spend the time limit on other solves.
    policy = policy.without("primal,inference,fallback")
    with prepare_solve(instance_path, options, policy, seed=seed) as session:
        model, host = session.model, session.attachment

        def add_result(result: SearchResult) -> None:
            _, branches, open_nodes, records, solution_index = result
            if records:
                parts.append(build_decisions(records, branches, open_nodes, solution_index))
            if sum(map(len, parts)) >= MAX_RECORD_COUNT:
                set_time_limit(model, 0)

        if host.search:
            recording = Recording(label_probability, add_result)
            host.search = create_subtree_search(
                policy.network, search.node_limit, host, recording, search.is_deepening
            )
        set_time_limit(model, time_limit)
        model.setParam("misc/catchctrlc", False)
        session.optimize()
    if not parts:
        return 0, 0
    decisions = concatenate_decisions(parts)
    decisions.save(output_path)
    return len(decisions), int(decisions.is_labeled.sum())
