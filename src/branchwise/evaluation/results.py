"""The result of a paired comparison."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property

import numpy as np

from branchwise.evaluation.runs import Run
from branchwise.evaluation.statistics import Ratio, compute_ratio, compute_shifted_geometric_mean
from branchwise.evaluation.trials import describe_ignored_starts
from branchwise.storage.csv_text import format_csv


@dataclass(frozen=True)
class SolverSummary:
    """One solver's figures. Ratios compare it with the baseline; above 1 is better."""

    name: str
    seconds: float | None
    nodes: float | None
    """Over the trials that every solver solved."""
    runs: int
    solved: int
    wins: int
    without_solution: int
    policy_applied: int
    speedup: Ratio
    worst_slowdown: float
    decision_share: float
    primal_dual_integral: float | None
    integral_ratio: Ratio
    final_gap: float | None
    dual_integral: float | None
    cpu_seconds: float | None = None


@dataclass(frozen=True)
class Evaluation:
    """Every solver's run on every trial. The first solver is the baseline."""

    contenders: list[str]
    runs: list[Run] = field(repr=False)
    skipped: list[str] = field(default_factory=list)

    def get_runs(self, name: str) -> list[Run]:
        runs = (run for run in self.runs if run.contender == name)
        return sorted(runs, key=lambda run: (run.model, run.seed))

    def select(self, names: Sequence[str]) -> Evaluation:
        """Return only these solvers, on the trials that all of them ran."""
        trials = (t for t in self.trials.values() if set(names) <= {run.contender for run in t})
        runs = [run for trial in trials for run in trial if run.contender in names]
        return Evaluation(list(names), runs, self.skipped)

    def ratio(self, baseline: str, contender: str, measure: str = "seconds") -> Ratio:
        return compute_ratio(self.get_runs(baseline), self.get_runs(contender), measure)

    @cached_property
    def trials(self) -> dict[tuple[str, int], list[Run]]:
        grouped = defaultdict(list)
        for run in self.runs:
            grouped[run.model, run.seed].append(run)
        return dict(grouped)

    @cached_property
    def standings(self) -> dict[str, SolverSummary]:
        return {name: self._summarize(name) for name in self.contenders if self.runs}

    @property
    def models(self) -> int:
        return len({run.model for run in self.runs})

    @property
    def threads(self) -> int:
        return max((run.threads for run in self.runs), default=1)

    @property
    def time_unit(self) -> str:
        return (
            f"wall-clock seconds on {self.threads} threads" if self.threads > 1 else "CPU seconds"
        )

    def as_json(self) -> dict:
        return {
            "baseline": self.contenders[0],
            "models": self.models,
            "threads": self.threads,
            "standings": {name: asdict(summary) for name, summary in self.standings.items()},
            "skipped": self.skipped,
            "runs": [vars(run) for run in self.runs],
        }

    def build_table(self) -> list[list[str]]:
        """Return a header, then one row of text for each solver."""
        unfinished = not all(run.solved for run in self.runs)
        rows = []
        for s in self.standings.values():
            row = {
                "": s.name,
                "seconds": format_number(s.seconds, ".2f"),
                **(
                    {"CPU seconds": format_number(s.cpu_seconds, ".2f")} if self.threads > 1 else {}
                ),
                "speed-up (95% interval)": "" if s.name == self.contenders[0] else str(s.speedup),
                "nodes": format_number(s.nodes, ".0f"),
                "solved": f"{s.solved}/{s.runs}",
                "wins": str(s.wins),
                "deciding": f"{s.decision_share:.1%}" if s.decision_share else "",
            }
            if unfinished:
                row["primal-dual integral"] = format_number(s.primal_dual_integral, ".1f")
                row["final gap"] = format_number(s.final_gap, ".2%")
            if s.dual_integral is not None:
                row["ML4CO score"] = f"{s.dual_integral:.2f}"
            rows.append(row)
        return [list(rows[0]), *(list(row.values()) for row in rows)] if rows else []

    def summary(self) -> str:
        from tabulate import tabulate

        table = self.build_table()
        alignment = ["left", *["right"] * (len(table[0]) - 1)] if table else None
        lines = [tabulate(table, tablefmt="plain", colalign=alignment, disable_numparse=True)]
        lines.append(
            f"{len(self.trials)} trials on {self.models} models; geometric means of "
            f"{self.time_unit} and nodes, shifted by 1; speed-ups are over {self.contenders[0]}"
        )
        return "\n".join([*lines, *self.describe_problems()])

    def describe_problems(self) -> list[str]:
        """Return a line for each failed run and skipped file, and one on ignored warm starts."""
        lines = [
            f"{run.contender} failed on {run.model} (seed {run.seed}): {run.failure}"
            for run in self.runs
            if run.failure
        ]
        lines += [f"skipped {reason}" for reason in self.skipped]
        return [*lines, *filter(None, [describe_ignored_starts(self.runs)])]

    def format_csv(self) -> str:
        columns = ["model", "seed", "contender"]
        columns += [f.name for f in fields(Run) if f.name not in (*columns, "bounds")]
        rows = ([getattr(run, column) for column in columns] for run in self.runs)
        return format_csv([columns, *rows])

    def _summarize(self, name: str) -> SolverSummary:
        runs, baseline = self.get_runs(name), self.contenders[0]
        trials = [self.trials[run.model, run.seed] for run in runs]
        paired = list(zip(runs, trials, strict=True))
        gaps = [run.gap for run in runs if run.gap is not None]
        scores = [run.dual_integral for run in runs if run.dual_integral is not None]
        return SolverSummary(
            name=name,
            seconds=compute_shifted_geometric_mean(runs, "seconds"),
            nodes=compute_shifted_geometric_mean(
                [r for r, trial in paired if all(t.solved for t in trial)], "nodes"
            ),
            runs=len(runs),
            solved=sum(run.solved for run in runs),
            wins=sum(
                r.solved and all(r.seconds <= t.seconds for t in trial if t.solved)
                for r, trial in paired
            ),
            without_solution=sum(run.objective is None and not run.solved for run in runs),
            policy_applied=sum(run.policy_applied for run in runs),
            speedup=self.ratio(baseline, name),
            worst_slowdown=max(
                run.seconds / max(other.seconds, 1e-6)
                for run, other in zip(runs, self.get_runs(baseline), strict=True)
            ),
            decision_share=sum(r.decision_seconds for r in runs)
            / max(sum(r.seconds for r in runs), 1e-6),
            primal_dual_integral=compute_shifted_geometric_mean(runs, "primal_dual_integral"),
            integral_ratio=self.ratio(baseline, name, "primal_dual_integral"),
            final_gap=float(np.mean(gaps)) if gaps else None,
            dual_integral=float(np.mean(scores)) if scores else None,
            cpu_seconds=compute_shifted_geometric_mean(runs, "cpu_seconds"),
        )


def format_number(value: float | None, style: str, missing: str = "-") -> str:
    return missing if value is None else format(value, style)
