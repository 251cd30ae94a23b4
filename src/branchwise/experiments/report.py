"""A study's tables and plots as Markdown, and its runs as CSV."""

from collections.abc import Sequence
from pathlib import Path

import jinja2
from tabulate import tabulate

from branchwise.evaluation.results import Evaluation
from branchwise.evaluation.verdict import MIN_INSTANCE_COUNT
from branchwise.experiments import tables
from branchwise.experiments.hypotheses import MIN_GAIN, TIE_MARGIN, Finding
from branchwise.experiments.plots import render_plots
from branchwise.experiments.results import FamilyResult
from branchwise.experiments.spec import REFERENCE, Study
from branchwise.scip import library
from branchwise.storage.filesystem import write_atomically


def write_report(
    directory: Path,
    study: Study,
    scale: str,
    results: Sequence[FamilyResult],
    findings: Sequence[Finding],
) -> Path:
    plots = list(render_plots(study, results))
    for name, _, image in plots:
        write_atomically(directory / name, image)
    runs = [run for result in results for e in result.all_evaluations.values() for run in e.runs]
    write_atomically(directory / "runs.csv", Evaluation([], runs).format_csv())
    environment = jinja2.Environment(trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["table"] = _format_table
    template = Path(__file__).with_name("report.md.jinja").read_text(encoding="utf-8")
    claims = [(claim, tables.build_claim_rows(claim, findings)) for claim in study.claims]
    text = environment.from_string(template).render(
        study=study,
        scale=scale,
        results=results,
        claims=[(claim, rows) for claim, rows in claims if rows],
        plots=plots,
        tables=tables,
        scip_version=library.get_version(),
        reference=REFERENCE,
        min_gain=MIN_GAIN,
        tie_margin=TIE_MARGIN,
        min_instance_count=MIN_INSTANCE_COUNT,
    )
    write_atomically(directory / "report.md", text)
    return directory / "report.md"


def _format_table(rows: tables.Rows) -> str:
    """Return a Markdown table without the columns that are empty in every row."""
    columns = {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    return tabulate(columns, headers="keys", tablefmt="github", disable_numparse=True)
