"""Gene models, drawn as exons on a line."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from splicenet.core.transcript import Span

CHANGED = "#882255"


def draw_exons(
    axes: Axes, exons: Sequence[Span], y: float, *, colour: str = "#555555", labels: Sequence[str] = ()
) -> None:
    """Spans are half-open, and base `i` is centred on `i`. Set the x limits first, so that labels stay in view."""
    lo, hi = sorted(axes.get_xlim())
    axes.hlines(y, exons[0][0] - 0.5, exons[-1][1] - 0.5, color=colour, linewidth=1)
    shown = [(start - 0.5, end - start) for start, end in exons if start < hi and lo < end]
    axes.broken_barh(shown, (y - 0.28, 0.56), color=colour)
    for (start, end), label in zip(exons, labels, strict=False):
        if min(end, hi) - max(start, lo) > 0.012 * len(label) * (hi - lo):
            axes.text(
                (max(start, lo) + min(end, hi) - 1) / 2,
                y,
                label,
                color="white",
                ha="center",
                va="center_baseline",
                fontsize=8,
            )


def bare(axes: Axes, rows: Sequence[str]) -> None:
    """Label rows of gene models from the top down, without a frame."""
    axes.set(yticks=range(len(rows)), yticklabels=rows, ylim=(len(rows) - 0.4, -0.6))
    axes.tick_params(left=False)
    axes.spines["left"].set_visible(False)
