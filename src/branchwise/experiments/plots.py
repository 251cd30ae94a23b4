"""The report's plots as SVG, with one panel per family."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from branchwise.evaluation.plots import render_svg, use_plot_style
from branchwise.evaluation.statistics import Ratio
from branchwise.experiments.hypotheses import compute_gain
from branchwise.experiments.reference_results import get_published_tables
from branchwise.experiments.results import FamilyResult
from branchwise.experiments.spec import REFERENCE, Study

_MAX_COLUMNS = 4


def render_plots(study: Study, results: Sequence[FamilyResult]) -> Iterator[tuple[str, str, bytes]]:
    """Yield the file name, caption and image of each plot that has data."""
    benchmarked = [result for result in results if "easy" in result.evaluations]
    compared = [result for result in benchmarked if len(result.evaluations["easy"].contenders) > 1]
    unlimited = [result for result in compared if not result.is_time_limited]
    plots: list[tuple[str, str, Callable, list[FamilyResult]]] = []
    for metric in "seconds", "nodes":
        caption = f"Gain in {metric} over {REFERENCE} on easy models, with 95% intervals"
        plots.append((metric, caption, partial(_plot_gains, study.name, metric), unlimited))
    for index, (setting, methods) in enumerate(study.ablations.items(), 1):
        ablated = [result for result in unlimited if result.has_methods(methods.values())]
        caption = f"Gain in nodes by {setting}, over the first setting"
        plots.append((f"ablation-{index}", caption, partial(_plot_ablation, methods), ablated))
    time_limited = [result for result in benchmarked if result.is_time_limited]
    caption = "The dual bound on the first test model"
    plots.append(("dual-bounds", caption, _plot_dual_bounds, time_limited))
    rewarded = [r for r in results if any("rewards" in data for data in r.collections.values())]
    plots.append(("rewards", "Rewards by branching step", _plot_rewards, rewarded))
    for name, caption, plot_panel, plotted in plots:
        if plotted:
            yield f"{name}.svg", caption, _render_panels(plot_panel, plotted)


def _render_panels(plot_panel: Callable, results: list[FamilyResult]) -> bytes:
    column_count = min(len(results), _MAX_COLUMNS)
    row_count = math.ceil(len(results) / _MAX_COLUMNS)
    with use_plot_style():
        figure = Figure(figsize=(1.6 + 2.8 * column_count, 3.0 * row_count), layout="constrained")
        handles: dict = {}
        for index, result in enumerate(results, 1):
            axes = figure.add_subplot(row_count, column_count, index, title=result.family)
            plot_panel(result, axes)
            artists, labels = axes.get_legend_handles_labels()
            handles.update(zip(labels, artists, strict=True))
        figure.legend(handles.values(), list(handles), loc="outside right upper", frameon=False)
        return render_svg(figure)


def _plot_gains(paper: str, metric: str, result: FamilyResult, axes: Axes) -> None:
    evaluation = result.all_evaluations["easy"]
    untested = {method.name for method in result.experiment.methods if method.untested}
    names = [name for name in evaluation.contenders if name not in (REFERENCE, *untested)]
    _plot_ratios(axes, {name: compute_gain(evaluation, name, REFERENCE, metric) for name in names})
    tables = get_published_tables(paper, result.family, "easy")
    for marker, (source, table) in zip("x+", tables.items(), strict=False):
        indices = [index for index, name in enumerate(names) if table.get(name, {}).get(metric)]
        gains = [float(table[REFERENCE][metric]) / float(table[names[i]][metric]) for i in indices]
        axes.plot(gains, indices, marker, color="C1", label=source)


def _plot_ablation(methods: Mapping[str, str], result: FamilyResult, axes: Axes) -> None:
    baseline = next(iter(methods.values()))
    evaluation = result.all_evaluations["easy"]
    gains = [compute_gain(evaluation, name, baseline, "nodes") for name in methods.values()]
    _plot_ratios(axes, dict(zip(methods, gains, strict=True)))


def _plot_ratios(axes: Axes, gains: dict[str, Ratio | None]) -> None:
    for index, gain in enumerate(gains.values()):
        if gain:
            axes.plot([gain.low or gain.value, gain.high or gain.value], [index] * 2, color="C0")
            axes.plot(gain.value, index, "o", color="C0", markersize=4, label="measured")
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set_xscale("log", base=2)
    low, high = axes.get_xlim()
    if high < 4 * low:
        axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.xaxis.set_major_formatter("{x:.3g}x")
    axes.set_yticks(range(len(gains)), list(gains))
    axes.invert_yaxis()


def _plot_dual_bounds(result: FamilyResult, axes: Axes) -> None:
    evaluation = result.evaluations["easy"]
    for index, name in enumerate(evaluation.contenders):
        if bounds := evaluation.get_runs(name)[0].bounds:
            # float32, so that rounding error in a constant bound does not set the axis range.
            seconds, _, dual = np.array(bounds, np.float32).T
            axes.step(seconds, dual, where="post", color=f"C{index}", label=name)
    axes.set(xlabel="seconds", ylabel="dual bound")


def _plot_rewards(result: FamilyResult, axes: Axes) -> None:
    for index, name in enumerate(result.experiment.collections):
        if buckets := result.collections.get(name, {}).get("rewards"):
            steps, means, fractions = (
                [bucket[key] for bucket in buckets] for key in ("step", "mean", "rewarded")
            )
            relative = np.divide(means, max(means) or 1)
            axes.plot(steps, relative, color=f"C{index}", label=f"{name}: mean, of its peak")
            axes.plot(steps, fractions, ":", color=f"C{index}", label=f"{name}: share above zero")
    axes.set(xscale="log", xlabel="branching step")
    axes.xaxis.set_major_formatter("{x:g}")
