"""One self-contained HTML page about a comparison."""

import base64
import datetime
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from branchwise.evaluation.plots import Curves, render_plots
from branchwise.evaluation.results import Evaluation
from branchwise.scip.solve_options import SolveOptions


def render_report(
    evaluation: Evaluation,
    headline: str,
    details: Mapping[str, str],
    options: SolveOptions,
    curves: Curves,
    problems: Sequence[str] = (),
    setup: Mapping[str, str] | None = None,
    deploy_lines: Sequence[str] = (),
) -> str:
    source = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    return jinja2.Template(source, autoescape=True).render(
        headline=headline,
        details={**details, **options.describe(), "date": datetime.date.today().isoformat()},
        setup=setup,
        deploy_lines=deploy_lines,
        evaluation=evaluation,
        problems=[*problems, *evaluation.describe_problems()],
        runs=sorted(evaluation.runs, key=lambda run: (run.model, run.seed, run.contender)),
        charts=[
            (caption, base64.b64encode(svg).decode())
            for caption, svg in render_plots(evaluation, curves)
        ],
        csv=base64.b64encode(evaluation.format_csv().encode("utf-8-sig", "replace")).decode(),
    )


def render_evaluation_report(evaluation: Evaluation, options: SolveOptions) -> str:
    baseline, last = evaluation.contenders[0], evaluation.contenders[-1]
    speedup = evaluation.ratio(baseline, last)
    headline = f"{last} solves {speedup} as fast as {baseline}, on {evaluation.models} models."
    return render_report(evaluation, headline, {}, options, {})
