"""The settings of `splicenet rna`."""

from splicenet.core.option import Option, choice, names, number, switch

_SHARE = number(float, 0, 1)
_SPLICING = ("moderated", "dexseq", "dsgseq", "seqgsea", "compass", "mats", "rdiff", "cuffdiff", "diffsplice")
_EXPRESSION = ("edger", "voom", "hurdle", "wilcoxon", "ks")
_STRANDS = ("none", "forward", "reverse")


def _one_of(*choices: str, about: str = "") -> Option:
    return Option("NAME", f"{about}{', '.join(choices[:-1])} or {choices[-1]}", choice(*choices))


RNA = {
    "samples": Option("SHEET", "a table whose first column names the samples"),
    "group": Option("COLUMN", "the sheet's column of conditions"),
    "covariates": Option("COLUMNS", "columns to adjust for; NAME:factor or NAME:number says how", names),
    "contrast": Option("A,B", "the two groups, the reference last; default: the first in sorted order is it", names),
    "fractional": Option("0|1", "1 admits estimated counts, which need not be whole", switch),
    "strand": _one_of("auto", *_STRANDS, about="the strand of the first read against its transcript: "),
    "fragment_length": Option("N", "the mean, where the reads do not show it", number(int, 20, 10_000)),
    "min_reads": Option(
        "N", "over all samples, for a novel junction or retention to make an event", number(int, 1, 10**9)
    ),
    "lengths": Option(
        "FILE", "for class files: quant.sf, abundance.tsv, a table of lengths, or the transcripts' FASTA"
    ),
    "trace": Option("NAME", "also write how a gene's or transcript's shared reads were split, round by round"),
    "gene_map": Option("TABLE", "transcripts and their genes, for --trace"),
    "permutations": Option("N", "the most relabellings of the samples", number(int, 2, 100_000)),
    "pseudobulk": Option("COLUMN", "first sum each group's cells by this column, such as the donor"),
    "min_samples": Option(
        "N", "test genes seen in so many samples or cells; default: by their number", number(int, 1, 10**9)
    ),
    "layer": Option("NAME", "of an .h5ad file: X, raw or a layer; default: counts if it has that layer, else X"),
    "truth": Option("TABLE", "genes with a column `de` of 1 or 0, to measure the method against"),
    "level": Option("Q", "the q-value up to which a gene is called", _SHARE),
    "fit": Option("GENES", "fit the three count models to these genes, for the report", names),
    "kind": _one_of("reads", "bins", "genes", about="BAM files, or a table of counts: "),
    "genes": Option("N", "the most genes to simulate", number(int, 2, 1_000_000)),
    "changed": Option("P", "the share of genes that change", _SHARE),
    "replicates": Option("N", "samples or cells in each group", number(int, 2, 100_000)),
    "share": Option(
        "P", "the alternative isoform's, in treated samples of genes that change", number(float, 0.001, 0.999)
    ),
    "control_share": Option("P", "the alternative isoform's otherwise", number(float, 0.001, 0.999)),
    "depth": Option("X", "the mean coverage of a transcribed base", number(float, 0.1, 10_000)),
    "dispersion": _one_of("different", "same", about="a gene's in the two groups: "),
    "event": _one_of("any", "SE", "RI", "ASS", "MXE", "complex", about="only genes whose isoforms differ by "),
    "incomplete": Option("0|1", "1 leaves the isoforms that change out of the annotation", switch),
    "usage_noise": Option("X", "the median log-scale noise of an isoform between replicates", number(float, 0, 2)),
    "paired": Option("0|1", "0 reads one end of each fragment", switch),
    "read_length": Option("N", "of each read", number(int, 20, 1000)),
    "count_model": _one_of("nb", "zinb", "poisson_beta", about="for --kind genes: "),
    "settings": Option("NAMES", "only these of conf/rna_settings.yaml", names),
    "methods": Option("NAMES", "only these methods of `rna splicing`", names),
}

_FOLDER = Option("DIR", "a folder for the results", letter="O")
_TABLE = Option("FILE", "a TSV, CSV or Parquet table, or - for standard output", letter="O")

RNA_BY_COMMAND = {
    "rna_count": {"output": _FOLDER, "samples": Option("SHEET", "a table of sample names, with a `bam` column")},
    "rna_quantify": {
        "input": Option("FILE", "a BAM or CRAM, or salmon's or kallisto's equivalence classes", letter="I"),
        "output": _TABLE,
        "bootstrap": Option("N", "resamples for 95%% intervals", number(int, 0, 10_000)),
    },
    "rna_splicing": {
        "input": Option("COUNTS", "the folder from `rna count` or rMATS, or a table of bins or events", letter="I"),
        "output": _FOLDER,
        "method": _one_of(*_SPLICING),
    },
    "rna_expression": {
        "input": Option("COUNTS", "a table, an .h5ad file, or a folder from 10x or `rna count`", letter="I"),
        "output": _TABLE,
        "method": _one_of(*_EXPRESSION),
        "report": Option("HTML", "also write a page of dispersion, MA and volcano plots"),
    },
    "rna_simulate": {
        "output": _FOLDER,
        "strand": _one_of(*_STRANDS, about="the strand of the first read against its transcript: "),
        "fragment_length": Option("N", "the mean", number(int, 20, 10_000)),
    },
    "rna_benchmark": {"output": _FOLDER},
}
