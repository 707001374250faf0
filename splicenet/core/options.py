"""What each setting means and accepts. Its default is in `conf/commands`, for the command line and Python alike."""

from splicenet.core.option import Option, choice, fraction, names, number, switch, texts
from splicenet.core.rna_options import RNA, RNA_BY_COMMAND

MAX_DISTANCE = 10_000

OPTIONS = {
    "input": Option("FILE", "variants as VCF, BCF, or a TSV, CSV or xlsx table; - is standard input", letter="I"),
    "output": Option(
        "PATH", "a file, in the format of its extension, or - for standard output; for evaluate, a folder", letter="O"
    ),
    "genome": Option("FASTA", "the reference genome", letter="R"),
    "annotation": Option("GENES", "GTF, GFF3, SpliceAI's gene table, or grch37 or grch38 for its own", letter="A"),
    "transcripts": Option("WHICH", "canonical (one a gene), all, or transcript ids with commas between", names),
    "distance": Option("N", "how far beyond a change to look for its effects", number(int, 0, MAX_DISTANCE), "D"),
    "mask": Option("0|1", "1 ignores gains at annotated sites and losses at unannotated ones", switch, "M"),
    "format": Option("NAME", "splicenet, or spliceai for INFO/SpliceAI", choice("splicenet", "spliceai")),
    "gene": Option("NAMES", "only these genes, with commas between", names),
    "region": Option("CHR:START-END", "only this region, 1-based and inclusive"),
    "bed": Option("FILE", "only the regions of this BED file"),
    "cache": Option("PATH", "a file or folder of scores to use and add to, which jobs may share"),
    "shard": Option("I/N", "only the I-th of N consecutive parts of equal work, counted from 1", fraction),
    "shards": Option("N", "the number of shards", number(int, 1, 100_000)),
    "executor": Option("NAME", "slurm, or local for processes on this machine", choice("slurm", "local")),
    "retries": Option("N", "further tries of a shard that fails", number(int, 0, 100)),
    "minutes": Option("N", "the time limit of each job", number(int, 1, 10**6)),
    "parallel": Option("N", "the most jobs at once; default: all on Slurm, and 1 locally", number(int, 1, 100_000)),
    "sbatch": Option("KEY=VALUE", "an option of sbatch, as in partition=gpu; repeat the flag for more", texts),
    "min_score": Option("P", "leave out sites that score less", number(float, 0, 1)),
    "sample": Option("NAME", "also score this sample's phased variants together"),
    "plot": Option("FILE", "also draw a heat map, as PNG, SVG or PDF"),
    "variants": Option(
        "VARIANT", "such as ABCA4:c.5461-10T>C or 1-94476951-A-G; quote it for the shell", texts, positional=True
    ),
    "bam": Option("FILE", "the patient's RNA-seq, as BAM or CRAM, to check the prediction against", texts),
    "control": Option("FILE", "the RNA-seq of a control; repeat the flag for more", texts),
    "table": Option("TABLE", "variants with a label column or a percentage of mutant RNA", positional=True),
    "score_columns": Option("NAMES", "scores in the table: a column, or the stem of a _wt and _var pair", names),
    "consensus": Option("K:NAMES", "add a vote that calls what K of these tools call, as in 3:GS,MES,NNS,SSFL"),
    "thresholds": Option("NAME=X,...", "suggested thresholds, where we know none or another is wanted", names),
    "rule": Option(
        "NAME", "a model's score: the largest delta, or that of the affected site", choice("largest", "affected")
    ),
    "missing": Option("NAME", "omit missing scores, or count them as zero", choice("omit", "zero")),
    "positive_above": Option(
        "X", "the percentage of mutant RNA above which splicing is altered", number(float, 0, 100)
    ),
    "bootstrap": Option("N", "resamples for each interval", number(int, 1, 100_000)),
    "folds": Option("N", "folds for the cross-validated MCC", number(int, 2, 100)),
    "seed": Option("N", "of the random draws", number(int, 0, 2**31)),
    "chroms": Option("NAMES", "the contigs whose genes are evaluated, with commas between", names),
    "max_gene_length": Option("N", "leave out longer genes", number(int, 1, 10**10)),
    "candidates": Option("GFF", "rank these candidates, such as geneid's, and enumerate none"),
    "components": Option("NAME", "human, drosophila, or a file from `splicenet components`; default: by contig names"),
    "matrices": Option("JSON", "your own matrices, in place of some of the components"),
    "null_method": Option("NAME", "resampling, simulation or normal", choice("resampling", "simulation", "normal")),
    "method": Option(
        "NAME",
        "fisher, logit, stouffer, iut, paired or sum; default: logit, or paired with --model",
        choice("fisher", "logit", "stouffer", "iut", "paired", "sum"),
    ),
    "evidence": Option("TABLE", "a further p-value for some candidates: chrom start end strand p"),
    "max_epfe": Option("P", "leave out candidates with a larger EPFE", number(float, 0, 1)),
    "report": Option("HTML", "also write a page of model checks; with -A it has ROC curves"),
    "exclude": Option("NAMES", "contigs or regions to hold out, with commas between", names),
    "order": Option("0|1", "position weight matrices, or position transition matrices", number(int, 0, 1)),
    "model": Option("M", "a model's name or path, or several with commas for their consensus; default: bundled"),
    "condition": Option("NAME", "one tissue or condition of a model that has several; default: their mean"),
    "module": Option("CLASS", "allow the import of this nn.Module, for a model that was trained with it"),
    "device": Option("NAME", "auto, cpu or cuda", choice("auto", "cpu", "cuda")),
    "threads": Option("N", "CPU threads; default: every core available", number(int, 1, 1024)),
}

_COMPARED = Option("M", "a model's name or path; repeat the flag to compare several; default: bundled", texts)
_BY_COMMAND = {
    "assays": {"model": _COMPARED},
    "sites": {"model": _COMPARED},
    "exons": {"model": Option("M", "a model whose site scores replace the donor and acceptor matrices")},
    "merge": {"input": Option("PATTERN", "the shards' files, with {} for the number, as in 'part{}.vcf'", letter="I")},
    **RNA_BY_COMMAND,
}


def option(command: str, key: str) -> Option:
    return _BY_COMMAND.get(command, {}).get(key) or RNA.get(key) or OPTIONS[key]
