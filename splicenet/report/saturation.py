"""The heat map of every SNV."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from splicenet.core.encoding import Floats
from splicenet.core.interval import Interval
from splicenet.core.transcript import Transcript
from splicenet.report.genes import bare, draw_exons
from splicenet.report.style import styled

_MOST_COLUMNS, _MOST_TRANSCRIPTS = 1000, 8


@styled
def saturation_figure(span: Interval, scores: Floats, transcripts: Sequence[Transcript], title: str) -> Figure:
    """`scores` is (4, bases) for changes to A, C, G and T, with NaN for the reference base.

    A long span is drawn in bins of the highest score, so that no site is averaged away.
    """
    size = -(-len(span) // _MOST_COLUMNS)
    binned = np.fmax.reduceat(scores, np.arange(0, len(span), size), axis=1)
    transcripts = transcripts[:_MOST_TRANSCRIPTS]
    figure = Figure(figsize=(11, 2.2 + 0.3 * len(transcripts)))
    heat, genes = figure.subplots(2, sharex=True, height_ratios=[4, len(transcripts)])
    extent = (span.start + 0.5, span.start + size * binned.shape[1] + 0.5, 3.5, -0.5)
    colours = colormaps["Reds"].with_extremes(bad="#d9d9d9")
    image = heat.imshow(binned, aspect="auto", cmap=colours, vmin=0, vmax=1, extent=extent, interpolation="nearest")
    heat.set(
        yticks=range(4),
        yticklabels="ACGT",
        ylabel="ALT, forward strand",
        title=title,
        xlim=(span.start + 0.5, span.end + 0.5),
    )
    figure.colorbar(image, ax=[heat, genes], pad=0.01, label="score" if size == 1 else f"highest score in {size} bases")
    for row, transcript in enumerate(transcripts):
        numbers = [str(number) for number in range(1, len(transcript.exons) + 1)]
        draw_exons(
            genes,
            [(start + 1, end + 1) for start, end in transcript.exons],
            row,
            labels=numbers[:: 1 if transcript.strand == "+" else -1],
        )
    bare(genes, [f"{transcript.gene} ({transcript.strand})" for transcript in transcripts])
    genes.xaxis.set_major_formatter("{x:,.0f}")
    genes.set_xlabel(f"position on {span.contig}")
    return figure
