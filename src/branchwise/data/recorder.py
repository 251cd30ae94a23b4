"""Solving one instance while its decisions are recorded."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyscipopt

from branchwise.data.behavior_policies import (
    TABLEAU_CANDIDATE_COUNT,
    BehaviorPolicy,
    BranchingChoice,
)
from branchwise.data.decision import Decision, LocalState, TreePosition
from branchwise.data.episode import EpisodeWriter
from branchwise.features import node
from branchwise.features.bipartite import extract_bipartite_state
from branchwise.features.extra import FeatureFunction, compute_extra_features
from branchwise.instances.discovery import Instance
from branchwise.policy.graph_rule import load_graph_kernels
from branchwise.policy.policy import Policy
from branchwise.policy.session import prepare_solve
from branchwise.scip.library import to_original_objective
from branchwise.scip.parameters import set_time_limit
from branchwise.scip.result import FINISHED_STATUSES, finite_or_none
from branchwise.scip.solutions import get_objective_sign
from branchwise.scip.solve_options import SolveOptions


@dataclass(frozen=True)
class RecordingOptions:
    """How to record: a solve stops at whichever of its limits comes first."""

    behavior: BehaviorPolicy
    features: tuple[str, ...]
    options: SolveOptions
    policy: Policy | None = None
    """Its parts apply, except those that branch or that would end the tree early."""
    max_decisions: int = 5000
    max_seconds: float = math.inf
    objective_limit: float | None = None
    extra_features: FeatureFunction | None = None


def record_episode(recording: RecordingOptions, instance: Instance, seed: int, path: Path) -> dict:
    """Write one episode to `path`, and return its metadata."""
    policy = recording.policy and recording.policy.without("search,branching,inference,fallback")
    policy = policy if policy and policy.parts else None
    with prepare_solve(
        instance.path, recording.options, policy, seed=seed, start_path=instance.find_start()
    ) as session:
        model = session.model
        model.setParam("misc/catchctrlc", False)
        set_time_limit(model, min(recording.options.time_limit, recording.max_seconds))
        if recording.objective_limit is not None:
            model.setObjlimit(recording.objective_limit)
        recorder = _Recorder(model, recording, np.random.default_rng(seed))
        load_graph_kernels()
        session.set_rule(recorder.decide)
        session.optimize()
        metadata = {
            "model": str(instance.path),
            "content": instance.content_hash,
            "canonical_hash": instance.canonical_hash,
            "fingerprint": instance.fingerprint,
            "seed": seed,
            "decisions": len(recorder.writer.positions),
            "branchings": session.attachment.decisions,
            "nodes": model.getNTotalNodes(),
            "finished": model.getStatus() in FINISHED_STATUSES,
            "final_bound": finite_or_none(recorder.sign * model.getDualbound()),
            "seconds": session.cpu_seconds,
        }
    recorder.writer.write(path, metadata)
    return metadata


class _Recorder:
    def __init__(
        self, model: pyscipopt.Model, recording: RecordingOptions, rng: np.random.Generator
    ) -> None:
        self.model, self.recording, self.rng = model, recording, rng
        # A separate generator, so that the features stored never change the search.
        self.tableau_rng = rng.spawn(1)[0]
        self.sign = get_objective_sign(model)
        self.writer = EpisodeWriter()
        self.decision_indices: dict[int, int] = {}

    def decide(self, scip: int) -> bool:
        variables = node.get_candidates(scip)
        if len(variables) == 0:
            return False
        choice = self.recording.behavior.choose(scip, variables, self.rng)
        if choice.record:
            self.writer.add(
                self._create_decision(scip, variables, choice), self._get_position(scip)
            )
            if len(self.writer.positions) >= self.recording.max_decisions:
                self.model.setParam("limits/totalnodes", self.model.getNTotalNodes())
        node.branch_on_variable(scip, choice.variables[choice.action])
        return True

    def _create_decision(
        self, scip: int, variables: np.ndarray, choice: BranchingChoice
    ) -> Decision:
        requested, function = self.recording.features, self.recording.extra_features
        graph = extract_bipartite_state(scip, choice.variables) if "graph" in requested else None
        return Decision(
            choice.action,
            np.zeros((len(choice.variables), 2)) if choice.gains is None else choice.gains,
            self._create_local_state(scip, variables, choice) if "local" in requested else None,
            graph,
            compute_extra_features(function, scip, graph) if function and graph else None,
        )

    def _create_local_state(
        self, scip: int, variables: np.ndarray, choice: BranchingChoice
    ) -> LocalState:
        # Features are relative to all the node's candidates, however few the behavior policy kept.
        indices = {variable: k for k, variable in enumerate(variables.tolist())}
        features = node.extract_candidate_features(scip, variables)[
            [indices[v] for v in choice.variables]
        ]
        # Half are random, or an action with poor pseudocosts would stand out by being listed.
        ranking = np.argsort(-node.compute_pseudocost_scores(scip, choice.variables), kind="stable")
        self.tableau_rng.shuffle(ranking[TABLEAU_CANDIDATE_COUNT // 2 :])
        others = ranking[ranking != choice.action][: TABLEAU_CANDIDATE_COUNT - 1]
        shortlist = np.sort(np.append(others, choice.action))
        return LocalState(
            features, shortlist, node.extract_tableau_features(scip, choice.variables[shortlist])
        )

    def _get_position(self, scip: int) -> TreePosition:
        current = self.model.getCurrentNode()
        parent = current.getParent()
        if parent is None:
            self.decision_indices.clear()  # a restart numbers its nodes afresh
        self.decision_indices[current.getNumber()] = len(self.writer.positions)
        return TreePosition(
            -1 if parent is None else self.decision_indices.get(parent.getNumber(), -1),
            self.sign * to_original_objective(scip, self.model.getLPObjVal()),
            self.sign * self.model.getDualbound(),
        )
