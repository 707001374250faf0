"""`splicenet rna` on real data, against the answers of the established tools."""

import csv
import gzip

import numpy as np
import pytest
from scipy.stats import spearmanr

import splicenet
from tests.rna_toy import column, write_rows
from tests.toy import read_tsv


def rows_of(path):
    with gzip.open(path, "rt") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def test_counts_equal_stars_dexseqs_and_featurecounts(shared, tmp_path):
    data = shared / "rna/bam_arabidopsis"
    samples = splicenet.rna_count(data / "samples.tsv.gz", data / "ref.gtf.gz", tmp_path)["sample"]
    bins = [{"bin": f"{row.pop('gene_id')}:{row.pop('bin_id')[1:]}", **row} for row in read_tsv(tmp_path / "bins.tsv")]
    assert bins == rows_of(data / "dexseq_bin_counts.tsv.gz")[:-5]
    genes = {row["gene_id"]: row for row in rows_of(data / "featurecounts_genes.tsv.gz")}
    assert {row["gene_id"]: row for row in read_tsv(tmp_path / "genes.tsv")} == genes
    junctions = {(row["chrom"], row["start"], row["end"]): row for row in read_tsv(tmp_path / "junctions.tsv")}
    for sample in samples:
        with gzip.open(data / f"{sample}.SJ.out.tab.gz", "rt") as file:
            for cells in map(str.split, file):
                assert junctions.get(tuple(cells[:3]), {sample: "0"})[sample] == cells[6]


def test_three_groups_of_one_gene_are_tested_together(shared, tmp_path):
    data = shared / "rna/bam_human_abi1"
    assert set(splicenet.rna_count(data / "samples.tsv.gz", data / "annotation.gtf.gz", tmp_path)["strand"]) == {
        "reverse"
    }
    events = splicenet.rna_splicing(tmp_path, samples=data / "samples.tsv.gz", group="group")["events"]
    assert np.nanmin(events["q"][events["type"] == "SE"]) < 0.01


def test_em_gives_salmons_and_kallistos_counts(shared):
    data = shared / "rna/quant"
    salmon = column(rows_of(data / "salmon_em_quant.tsv.gz"), "NumReads")
    assert splicenet.rna_quantify(data / "salmon_em_eq_classes.txt.gz")["count"] == pytest.approx(salmon, abs=2)
    assert np.abs(splicenet.rna_quantify(data / "transcriptome.bam")["count"] - salmon).sum() < 0.01 * salmon.sum()
    found = splicenet.rna_quantify(data / "kallisto_ec.tsv.gz", lengths=data / "kallisto_abundance.tsv.gz")
    assert found["count"] == pytest.approx(column(rows_of(data / "kallisto_abundance.tsv.gz"), "est_counts"), abs=2)


def test_dexseq_and_seqgsea_on_pasilla(shared):
    data = shared / "rna/pasilla"

    def genes(method):
        settings = {"samples": data / "samples.tsv.gz", "group": "condition", "method": method, "permutations": 2}
        return splicenet.rna_splicing(data / "exon_counts.tsv.gz", **settings)["genes"]

    ours, theirs = (
        genes("dexseq"),
        {row["gene_id"] for row in rows_of(data / "dexseq_genes.tsv.gz") if float(row["qvalue"]) < 0.1},
    )
    called = set(ours["gene_id"][ours["q"] < 0.1])
    assert len(called & theirs) / len(called | theirs) >= 0.85
    ours, reference = genes("seqgsea"), rows_of(data / "seqgsea_genes.tsv.gz")
    statistics = dict(zip(ours["gene_id"], ours["statistic"], strict=True))
    assert spearmanr([statistics[row["gene_id"]] for row in reference], column(reference, "nb_stat"))[0] >= 0.99


@pytest.mark.parametrize("names", [("SE.MATS.JCEC", "SE.rmats_4.3.0_pvalues"), ("SE.swapped.rmats_4.3.0",) * 2])
def test_mats_ranks_events_as_rmats_does(shared, names):
    counts, reference = (shared / f"rna/rmats/{name}.tsv.gz" for name in names)
    assert (
        spearmanr(splicenet.rna_splicing(counts, method="mats")["events"]["p"], column(rows_of(reference), "PValue"))[0]
        >= 0.95
    )


def log_correlation(result, reference, name):
    """R's KS p-values are 0 below 1e-16, so both sides stop there."""
    ours = dict(zip(result["gene_id"], result["p"], strict=True))
    both = np.array([[ours[row["gene_id"]] for row in reference], column(reference, name)])
    assert np.array_equal(*np.isnan(both))
    return np.corrcoef(np.log(np.maximum(both[:, ~np.isnan(both[0])], 1e-16 if name == "ks_p" else 1e-300)))[0, 1]


@pytest.mark.parametrize(
    ("method", "name", "auc"),
    [
        ("ks", "ks_p", 0.834),
        ("wilcoxon", "wilcox_p", 0.879),
        ("voom", "voom_p", 0.893),
        ("edger", "edger_ql_p", 0.911),
        ("edger", "pseudobulk_ql_p", 0.926),
    ],
)
def test_expression_agrees_with_r(shared, tmp_path, method, name, auc):
    data, pooled = shared / "rna/mixology", "plate" if name.startswith("pseudobulk") else None
    settings = {
        "samples": data / "cells.tsv.gz",
        "group": "cell_line",
        "truth": data / "truth.tsv.gz",
        "pseudobulk": pooled,
    }
    result = splicenet.rna_expression(data / "counts.tsv.gz", tmp_path / "de.tsv", method=method, **settings)
    assert log_correlation(result, rows_of(data / "reference.tsv.gz"), name) >= 0.99
    assert float(read_tsv(tmp_path / "de.metrics.tsv")[0]["auc"]) == pytest.approx(auc, abs=0.01)
    if not pooled:
        with gzip.open(counts := shared / "rna/tung/NA19239_r1_r2.molecules.tsv.gz", "rt") as file:
            cells = [(cell, cell.split(".")[1]) for cell in next(file).split()[1:]]
        sheet = write_rows(tmp_path / "cells.tsv", [("cell", "batch"), *cells])
        result = splicenet.rna_expression(counts, samples=sheet, group="batch", method=method)
        assert log_correlation(result, rows_of(shared / "rna/tung/NA19239_r1_r2.reference.tsv.gz"), name) >= 0.99
