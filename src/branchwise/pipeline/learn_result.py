"""What `learn` returns, and the files that it writes."""

from dataclasses import dataclass, field
from pathlib import Path

from branchwise.duration import format_duration
from branchwise.evaluation.results import Evaluation
from branchwise.evaluation.verdict import Verdict
from branchwise.pipeline.deployment import format_deploy_lines
from branchwise.pipeline.setup_description import describe_setup
from branchwise.policy.learned_options import get_learned_options
from branchwise.policy.policy import Policy
from branchwise.storage.filesystem import write_atomically
from branchwise.tuning.search_space import get_network_name


@dataclass(frozen=True)
class LearnResult:
    policy: Policy
    verdict: Verdict
    path: Path
    report: Path
    seconds: float
    evaluation: Evaluation = field(repr=False)
    disqualified: list[str] = field(default_factory=list)
    """The configurations that crashed or gave a wrong answer in the race."""
    kept_earlier: bool = False
    explanation: str | None = None
    """Why the policy of `from_policy` was or was not kept."""
    origin: dict = field(default_factory=dict, repr=False)
    """The provenance of this run. A policy that was kept has that of an earlier one."""

    @property
    def skipped(self) -> list[str]:
        return self.evaluation.skipped

    @property
    def winning_network(self) -> str:
        """Its method and round, such as `engine rcac 1`, or the empty string."""
        setup = self.policy.provenance.get("setup", {})
        return get_network_name(setup) if self.policy.network else ""

    def as_json(self) -> dict:
        return {
            "policy": str(self.path),
            "report": str(self.report),
            "seconds": self.seconds,
            "verdict": self.verdict.as_json(),
            "parts": self.policy.describe_parts(),
            "settings": self.policy.settings,
            "network": self.policy.network and self.policy.network.network_type,
            "winning_network": self.winning_network or None,
            "skipped": self.skipped,
            "disqualified": self.disqualified,
            "kept_earlier": self.kept_earlier,
            "evaluation": self.evaluation.as_json(),
        }

    def summary(self) -> str:
        names = ", ".join(self.policy.parts)
        content = f"has the parts {names}" if names else "leaves SCIP as it is"
        lines = [
            *self.verdict.format_lines(),
            *self.disqualified,
            *self.evaluation.describe_problems(),
        ]
        lines += [f"The winning network is {self.winning_network}."] if self.winning_network else []
        lines += [self.explanation] if self.explanation else []
        return "\n".join([*lines, f"{self.path} {content}. The report is {self.report}."])

    def write_outputs(self, curves: dict, overwrite: bool) -> None:
        from branchwise.evaluation.report import render_report

        headline, *lines = self.verdict.format_lines()
        details = {k.strip(): v.strip() for k, _, v in (line.partition(":") for line in lines)}
        if self.winning_network:
            details["winning network"] = self.winning_network
        if self.explanation:
            details["earlier policy"] = self.explanation
        if budget := self.origin.get("budget"):
            details["budget"] = (
                f"{format_duration(budget)}, of which {format_duration(self.seconds)} were used"
            )
        options = get_learned_options(self.origin)
        html = render_report(
            self.evaluation, headline, details, options, curves, self.disqualified,
            describe_setup(self.policy) or {"default SCIP": "no change was proven to help"},
            format_deploy_lines(self.path, options),
        )  # fmt: skip
        write_atomically(self.report, html, overwrite)
        try:
            self.policy.save(self.path, overwrite)
        except BaseException:
            self.report.unlink()  # or a rerun would refuse to replace it
            raise
