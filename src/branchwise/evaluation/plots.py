"""The report's plots, as SVG."""

import io
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from branchwise.evaluation.results import Evaluation

Curves = Mapping[str, list[dict]]
_MAX_BOUND_PLOTS = 6
# Names are the user's text, so a dollar sign must not start a formula.
_STYLE = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@contextmanager
def use_plot_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.simplefilter("ignore")  # of glyphs that the font lacks
        yield


def render_plots(evaluation: Evaluation, curves: Curves) -> list[tuple[str, bytes]]:
    """Return each plot that applies, with its caption."""
    plots = []
    with use_plot_style():
        if any(run.solved for run in evaluation.runs):
            plots.append(("Runs solved within a given time", _plot_solved(evaluation)))
        if evaluation.runs and len(evaluation.contenders) > 1:
            plots.append(
                ("Paired times: points below the line beat the baseline", _plot_paired(evaluation))
            )
        unfinished = [
            key for key, trial in evaluation.trials.items() if any(run.bounds for run in trial)
        ]
        for model, seed in sorted(unfinished)[:_MAX_BOUND_PLOTS]:
            caption = f"Primal (solid) and dual (dashed) bounds on {model}, seed {seed}"
            plots.append((caption, _plot_bounds(evaluation, model, seed)))
        if curves:
            plots.append(("Training loss", _plot_training(curves)))
        return [(caption, _render_with_legend(axes)) for caption, axes in plots]


def render_svg(figure: Figure) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return image.getvalue()


def _plot_solved(evaluation: Evaluation) -> Axes:
    axes = _create_axes(evaluation.time_unit, "runs solved")
    max_seconds = max(run.seconds for run in evaluation.runs)
    for name in evaluation.contenders:
        times = sorted(run.seconds for run in evaluation.get_runs(name) if run.solved)
        axes.step(
            [0, *times, max_seconds], [*range(len(times) + 1), len(times)], where="post", label=name
        )
    return axes


def _plot_paired(evaluation: Evaluation) -> Axes:
    baseline, *others = evaluation.contenders
    axes = _create_axes(f"seconds of {baseline}", evaluation.time_unit)
    reference = [run.seconds for run in evaluation.get_runs(baseline)]
    for color, name in enumerate(others, 1):
        times = [run.seconds for run in evaluation.get_runs(name)]
        axes.scatter(reference, times, s=14, alpha=0.75, color=f"C{color}", label=name)
    seconds = [run.seconds for run in evaluation.runs]
    limits = [0.7 * max(min(seconds), 1e-4), 1.4 * max(seconds)]
    axes.plot(limits, limits, color="grey", linewidth=0.8)
    axes.set(xscale="log", yscale="log")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")
    return axes


def _plot_bounds(evaluation: Evaluation, model: str, seed: int) -> Axes:
    axes = _create_axes("seconds", "objective")
    for run in evaluation.trials[model, seed]:
        color = f"C{evaluation.contenders.index(run.contender)}"
        if run.bounds:
            seconds, primal, dual = np.array(run.bounds, float).T
            axes.step(seconds, primal, where="post", color=color, label=run.contender)
            axes.step(seconds, dual, "--", where="post", color=color)
        else:
            axes.axvline(run.seconds, color=color, linestyle=":", label=f"{run.contender} finished")
    return axes


def _plot_training(curves: Curves) -> Axes:
    axes = _create_axes("epoch", "loss")
    for name, curve in curves.items():
        axes.plot(
            [point["epoch"] for point in curve], [point["loss"] for point in curve], label=name
        )
    return axes


def _create_axes(x_label: str, y_label: str) -> Axes:
    return Figure(figsize=(4.8, 3.3), layout="constrained").add_subplot(
        xlabel=x_label, ylabel=y_label
    )


def _render_with_legend(axes: Axes) -> bytes:
    axes.legend(frameon=False)
    return render_svg(axes.get_figure(root=True))  # type: ignore[arg-type]
