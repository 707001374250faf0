import numpy as np
import pyBigWig
import pytest
from pyarrow import parquet

import splicenet
from tests.toy import cli, plain_tracks, read_tsv


@pytest.fixture
def scan(toy, tmp_path):
    def run(name, *flags):
        assert cli("scan", "-R", toy.genome, "--model", toy.model_path, "-O", tmp_path / name, *flags) == 0
        return tmp_path / name

    return run


@pytest.mark.parametrize("piece", [97, 10_000])
def test_a_region_is_scanned_on_both_strands_with_its_real_flanks(toy, monkeypatch, piece, device):
    monkeypatch.setattr("splicenet.workflows.scan.piece_length", lambda _: piece)
    sites = splicenet.find_sites(toy.genome, region="chr1:101-400", min_score=0, model=toy.model_path, device=device)
    tracks = {strand: plain_tracks(toy.model, toy.contigs["1"], strand).mean(axis=0) for strand in "+-"}
    assert [site.pos for site in sites] == [pos for pos in range(101, 401) for _ in range(4)]
    expected = [tracks[site.strand][int(site.site == "donor"), site.pos - 1] for site in sites]
    assert [site.score for site in sites] == pytest.approx(expected, abs=1e-5 if device == "cpu" else 5e-3)


def test_a_gene_is_scanned_on_its_strand_with_n_beyond_it(toy, scan):
    rows = read_tsv(scan("s.tsv", "-A", toy.annotation, "--gene", "g1", "--min-score", 0.4))
    (start, _), *_, (_, end) = toy.genes["G1"][2]
    tracks = plain_tracks(toy.model, toy.contigs["1"][start:end], "-").mean(axis=0)
    assert list(rows[0])[:6] == ["chrom", "pos", "strand", "gene", "site", "score"]
    assert {(row["gene"], row["strand"]) for row in rows} == {("G1", "-")}
    assert {(int(row["site"] == "donor"), int(row["pos"]) - 1 - start) for row in rows} == set(
        map(tuple, np.argwhere(tracks >= 0.4))
    )


def test_every_format_holds_the_same_sites(scan):
    rows = read_tsv(scan("s.tsv", "--min-score", 0.45))
    assert {row["chrom"] for row in rows} == {"1", "2", "3"}
    assert parquet.read_table(scan("s.parquet", "min_score=0.45"))["score"].to_pylist() == [
        float(row["score"]) for row in rows
    ]
    bed = [line.split("\t") for line in scan("s.bed", "min_score=0.45").read_text().splitlines()]
    assert [(c, int(a) + 1, int(b), n, s) for c, a, b, n, _, s in bed] == [
        (r["chrom"], *[int(r["pos"])] * 2, r["site"], r["strand"]) for r in rows
    ]
    best = {(r["chrom"], int(r["pos"]) - 1): float(r["score"]) for r in sorted(rows, key=lambda row: row["score"])}
    graph = [line.split("\t") for line in scan("s.bedGraph", "min_score=0.45").read_text().splitlines()]
    assert [((chrom, int(start)), float(score)) for chrom, start, _, score in graph] == sorted(best.items())
    with pyBigWig.open(str(scan("s.bw", "min_score=0.45"))) as file:
        assert {(c, start): score for c in "123" for start, _, score in file.intervals(c)} == pytest.approx(
            best, abs=1e-6
        )


def test_plain_sequences_of_any_length_and_case(toy):
    sequences = ["A", toy.contigs["1"] * 15, "acguNacgu"]
    found = splicenet.scan_sequences(sequences, model=toy.model_path, device="cpu")
    for sequence, scores in zip(sequences, found, strict=True):
        assert (
            np.abs(scores - plain_tracks(toy.model, sequence).mean(axis=0) * [base != "N" for base in sequence]).max()
            < 1e-5
        )


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        (["--region", "1:9-5"], 2),
        (["--region", "7:1-5"], 1),
        (["--region", "1:900000-900001"], 1),
        (["--gene", "G0"], 2),
    ],
)
def test_a_place_that_is_not_there_is_an_error(toy, tmp_path, flags, status):
    assert cli("scan", "-R", toy.genome, "-O", tmp_path / "s.tsv", *flags) == status
    assert not list(tmp_path.iterdir())
