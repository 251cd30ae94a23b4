"""What `refresh` returns."""

from dataclasses import dataclass, field
from pathlib import Path

from branchwise.evaluation.verdict import MIN_INSTANCE_COUNT
from branchwise.pipeline.drift import DriftCheck
from branchwise.pipeline.learn_result import LearnResult

HOLDS, REPLACED, KEPT, DRIFTED, TOO_FEW = "holds", "replaced", "kept", "drifted", "too few models"
# 1 and 2 are errors.
_EXIT_CODES = {HOLDS: 0, REPLACED: 3, KEPT: 4, DRIFTED: 5, TOO_FEW: 6}


@dataclass(frozen=True)
class RefreshResult:
    path: Path
    stored_speedup: float
    models: list[str]
    """The names of the newest models that the policy was not trained on."""
    check: DriftCheck | None = None
    learned: LearnResult | None = field(default=None, repr=False)
    backup: Path | None = None
    """The old policy, if it was replaced."""

    @property
    def outcome(self) -> str:
        if self.check is None:
            return TOO_FEW
        if self.learned:
            return REPLACED if self.backup else KEPT
        return DRIFTED if self.check.drift_reason else HOLDS

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.outcome]

    def as_json(self) -> dict:
        return {
            "outcome": self.outcome,
            "exit_code": self.exit_code,
            "policy": str(self.path),
            "backup": self.backup and str(self.backup),
            "models": self.models,
            "stored_speedup": self.stored_speedup,
            "drift_reason": self.check and self.check.drift_reason,
            "check": self.check and self.check.verdict.as_json(),
            "problems": self.check.problems if self.check else [],
            "learned": self.learned and self.learned.verdict.as_json(),
        }

    def summary(self) -> str:
        if self.check is None:
            return (
                f"Too few models: {self.path} was not trained on {len(self.models)} of the newest, "
                f"and a check takes {MIN_INSTANCE_COUNT}."
            )
        verdict, reason = self.check.verdict, self.check.drift_reason
        lines = [
            f"{self.path} measures {verdict.speedup} over default SCIP on the {verdict.models} "
            f"newest models; its stored gain is {self.stored_speedup:.2f}x.",
            *self.check.problems,
            f"Drifted: {reason}." if reason else "The gain holds.",
        ]
        if self.learned and self.backup:
            lines += [self.learned.summary(), f"The earlier policy is now {self.backup}."]
        elif self.learned:
            lines += [str(self.learned.explanation), f"{self.path} is unchanged."]
        return "\n".join(lines)
