"""The report's tables, as rows that map column names to text."""

from collections.abc import Mapping, Sequence

import numpy as np
import scipy.stats

from branchwise.data.accuracy import TOP_KS
from branchwise.evaluation.results import Evaluation, format_number
from branchwise.evaluation.statistics import compute_margin_of_error
from branchwise.experiments.hypotheses import Finding, compute_gain, compute_seed_gains
from branchwise.experiments.reference_results import get_collection_hours, get_published_tables
from branchwise.experiments.results import FamilyResult
from branchwise.experiments.spec import REFERENCE, Claim, Study

Rows = list[dict[str, str]]


def build_claim_rows(claim: Claim, findings: Sequence[Finding]) -> Rows:
    return [
        {
            "family": finding.family,
            "size": finding.size,
            "pair": f"{finding.method} over {finding.rival}",
            "models": str(finding.models),
            "gain (95% interval)": str(finding.ratio or "-"),
            "p over seeds": format_number(finding.p_value, ".2g", missing=""),
            "verdict": finding.verdict,
        }
        for finding in findings
        if finding.claim == claim.text
    ]


def build_solving_rows(study: Study, result: FamilyResult, size: str) -> Rows:
    untested = {method.name for method in result.experiment.methods if method.untested}
    published = get_published_tables(study.name, result.family, size)
    format_columns = _format_dual_task_columns if result.is_time_limited else _format_solve_columns
    rows = []
    for name in result.all_evaluations[size].contenders:
        evaluation, notes = result.evaluations[size], ["untested"] if name in untested else []
        if is_truncated := name not in evaluation.contenders:
            evaluation = result.all_evaluations[size].select([REFERENCE, name])
            notes.append("1 model" if evaluation.models == 1 else f"{evaluation.models} models")
        row = {"method": f"{name} ({', '.join(notes)})" if notes else name}
        row |= format_columns(evaluation, name)
        row["deciding"] = _format_decision_time(evaluation, name)
        if is_truncated:
            row["wins/solved"] = f"-/{evaluation.standings[name].solved}"
        for source, table in published.items():
            row[f"published: {source}"] = _format_published(table.get(name))
        rows.append(row)
    return rows


def build_ablation_rows(result: FamilyResult, setting: str, methods: Mapping[str, str]) -> Rows:
    evaluation, baseline = result.evaluations["easy"], next(iter(methods.values()))
    rows = []
    for value, name in methods.items():
        gain = compute_gain(evaluation, name, baseline, "nodes") if name != baseline else None
        row = {setting: value, "nodes": format_number(evaluation.standings[name].nodes, ".0f")}
        row["gain in nodes over the first row"] = str(gain or "")
        rows.append(row | _format_accuracy(result.training[name].accuracy))
    return rows


def build_training_rows(result: FamilyResult) -> Rows:
    rows = []
    for name, summary in result.training.items():
        row = {"method": name, "samples seen": f"{summary.samples:,.0f}"}
        row["samples/s"] = f"{summary.samples / summary.seconds:,.0f}" if summary.seconds else ""
        selections = (", ".join(f"{k}={v}" for k, v in item.items()) for item in summary.selected)
        row["selected"] = "; ".join(filter(None, selections))
        outside = format_number(summary.outside_top_k, ".1%", missing="")
        rows.append(row | _format_accuracy(summary.accuracy) | {"outside the top k": outside})
    return rows


def build_collection_rows(study: Study, results: Sequence[FamilyResult]) -> Rows:
    rows = []
    for result in results:
        paper_collections = study.build_experiment(result.family, "paper").collections
        for name, summary in result.collections.items():
            factor = paper_collections[name].samples / summary["decisions"]
            published_hours = get_collection_hours(study.name, result.family, name)
            row = {
                "family": result.family,
                "data": f"{name} ({summary['behaviour']})",
                "decisions": f"{summary['decisions']:,}",
                "solves": str(summary["solves"]),
                "CPU seconds": f"{summary['seconds']:.0f}",
                "with a reward": f"{summary['rewarded']:.0%}" if "rewarded" in summary else "",
                "CPU hours at the paper's size": f"{factor * summary['seconds'] / 3600:.1f}",
                "published hours": format_number(published_hours, ".1f"),
            }
            rows.append(row)
    return rows


def _format_solve_columns(evaluation: Evaluation, name: str) -> dict[str, str]:
    summary, is_reference = evaluation.standings[name], name == REFERENCE
    final_gap = format_number(summary.final_gap, ".2%")
    seed_stds = (_format_seed_std(evaluation, name, metric) for metric in ("seconds", "nodes"))
    return {
        "seconds": format_number(summary.seconds, ".2f"),
        "speed-up (95% interval)": "" if is_reference else str(summary.speedup),
        "nodes": format_number(summary.nodes, ".0f"),
        "wins/solved": f"{summary.wins}/{summary.solved}",
        "final gap": final_gap if summary.solved < summary.runs else "",
        "seeds: time, nodes": "" if is_reference else ", ".join(filter(None, seed_stds)),
    }


def _format_dual_task_columns(evaluation: Evaluation, name: str) -> dict[str, str]:
    scores = np.array([run.dual_integral for run in evaluation.get_runs(name)])
    differences = scores - np.array([run.dual_integral for run in evaluation.get_runs(REFERENCE)])
    text = f"{differences.mean():+.2f}"
    if len(scores) > 1:
        text += f" ± {compute_margin_of_error(scipy.stats.sem(differences), len(scores)):.2f}"
    return {
        "ML4CO score": f"{scores.mean():.2f}",
        f"over {REFERENCE}": "" if name == REFERENCE else text,
        "nodes": f"{np.mean([run.nodes for run in evaluation.get_runs(name)]):.0f}",
    }


def _format_seed_std(evaluation: Evaluation, name: str, metric: str) -> str:
    gains = compute_seed_gains(evaluation, name, REFERENCE, metric)
    return f"±{gains.std(ddof=1):.0%}" if len(gains) > 1 else ""


def _format_decision_time(evaluation: Evaluation, name: str) -> str:
    runs = evaluation.get_runs(name)
    if not (decision_count := sum(run.decisions for run in runs)):
        return ""
    milliseconds = 1000 * sum(run.decision_seconds for run in runs) / decision_count
    return f"{evaluation.standings[name].decision_share:.0%}, {milliseconds:.1f} ms"


def _format_accuracy(fractions: list[float] | None) -> dict[str, str]:
    return {f"top {k}": f"{fractions[i]:.1%}" if fractions else "" for i, k in enumerate(TOP_KS)}


def _format_published(row: dict[str, str] | None) -> str:
    templates = {"seconds": "{} s", "nodes": "{} nodes", "wins": "{} wins", "score": "{}"}
    return ", ".join(text.format(row[key]) for key, text in templates.items() if row and row[key])
