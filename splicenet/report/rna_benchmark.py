"""The figures of `rna benchmark`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from splicenet.core.encoding import Doubles, Flags
from splicenet.report.genes import CHANGED
from splicenet.report.style import styled
from splicenet.stats.classification import Curve


@styled
def roc_figure(panels: Mapping[str, Mapping[str, Curve | None]], limit: float) -> Figure:
    """A panel for each setting and a curve for each method, up to this false positive rate."""
    methods = list(dict.fromkeys(method for curves in panels.values() for method in curves))
    drawn = {name: curves for name, curves in panels.items() if any(curves.values())}
    rows = max(-(-len(drawn) // 4), 1)
    figure = Figure(figsize=(10.5, 2.3 * rows + 0.5))
    grid, lines = figure.subplots(rows, 4, sharey=True, squeeze=False).ravel(), {}
    for axes, (name, curves) in zip(grid, drawn.items(), strict=False):
        for method, curve in curves.items():
            assert curve
            x, i = np.linspace(0, limit, 200), methods.index(method)
            y = np.interp(x, np.r_[0, curve.false_positive_rate], np.r_[0, curve.sensitivity])
            [lines[method]] = axes.plot(x, y, color=f"C{i - 1}" if i else "black", linewidth=1.1, zorder=2 + (i == 0))
        axes.set(title=name, xlim=(0, limit), ylim=(0, 1.02), xlabel="false positive rate")
    for axes in grid[len(drawn) :]:
        axes.set_axis_off()
    for axes in grid[::4]:
        axes.set_ylabel("true positive rate")
    figure.legend(lines.values(), lines.keys(), loc="outside upper left", ncols=9)
    return figure


@styled
def calls_figure(metrics: Sequence[Mapping[str, Any]], level: float) -> Figure:
    """Recall and precision, with a point for each setting in which a method made calls."""
    methods = list(dict.fromkeys(row["method"] for row in metrics))
    figure = Figure(figsize=(10.5, 0.9 + 0.25 * len(methods)))
    panels = figure.subplots(1, 2, sharey=True)
    for axes, key, title in zip(panels, ("tpr", "precision"), ("Recall", "Precision"), strict=True):
        axes.plot([row[key] for row in metrics], [methods.index(row["method"]) for row in metrics], "o", alpha=0.45)
        axes.set(
            title=f"{title} at q \u2264 {level:g}", xlim=(-0.02, 1.02), yticks=range(len(methods)), yticklabels=methods
        )
    panels[1].axvline(1 - level, color=CHANGED, linestyle="--", linewidth=1)
    panels[0].set_ylim(len(methods) - 0.4, -0.6)
    return figure


@styled
def agreement_figure(by_method: Mapping[str, tuple[Doubles, Flags]]) -> Figure:
    """From each method's scores and calls: the genes that two methods both call, and their Spearman correlation."""
    from scipy.stats import rankdata

    scores, calls = (np.array(part, float) for part in zip(*by_method.values(), strict=True))
    common = ~np.isnan(scores).any(axis=0)
    with np.errstate(all="ignore"):
        ranks = rankdata(scores[:, common], axis=1) - (common.sum() + 1) / 2
        correlations = ranks @ ranks.T / np.outer(*[np.linalg.norm(ranks, axis=1)] * 2)
    figure = Figure(figsize=(10.5, 4.4))
    titles = "Genes called by both", f"Rank correlation, on the {common.sum():,} genes that all test"
    for axes, values, title, form in zip(
        figure.subplots(1, 2), (calls @ calls.T, correlations), titles, (".0f", ".2f"), strict=True
    ):
        axes.pcolormesh(values, cmap="Blues", vmin=0, vmax=1.6 * max(np.nan_to_num(values).max(), 1))
        for (y, x), value in np.ndenumerate(values):
            axes.text(
                x + 0.5, y + 0.5, format(value, form) if value == value else "", ha="center", va="center", fontsize=8
            )
        axes.set_xticks(np.arange(len(values)) + 0.5, list(by_method), rotation=45, ha="right")
        axes.set(title=title, yticks=np.arange(len(values)) + 0.5, yticklabels=list(by_method), ylim=(len(values), 0))
    return figure
