"""`rna quantify`."""

import numpy as np
import pytest

import splicenet
from splicenet.rna.classes import Classes
from splicenet.rna.em import Solver
from tests.rna_toy import column, pair, single, write_bam, write_gtf, write_rows
from tests.toy import ROOT, cli, read_tsv


def salmon(path, names, classes):
    return write_rows(path, [[len(names)], [len(classes)], *([name] for name in names), *classes])


def test_shared_reads_are_split_three_to_seven_round_by_round(tmp_path):
    classes = salmon(tmp_path / "eq.txt", ["A", "B", "C"], [(1, 0, 300), (1, 1, 700), (2, 0, 1, 1000), (1, 2, 5)])
    genes = write_rows(tmp_path / "map.tsv", [("transcript_id", "gene_id"), ("A", "G"), ("C", "H")])
    assert cli("rna", "quantify", "-I", classes, "-O", tmp_path / "q.tsv", "--trace", "G", "--gene-map", genes) == 0
    rows, trace = read_tsv(tmp_path / "q.tsv"), read_tsv(tmp_path / "q.trace.tsv")
    assert list(rows[0]) == ["transcript", "length", "effective_length", "count", "tpm"]
    assert column(rows, "count") == pytest.approx([600, 1400, 5], abs=0.01)
    assert {row[name] for row in rows for name in ("length", "effective_length", "tpm")} == {""}
    assert column(trace, "count")[:12:2].tolist() == [800, 700, 650, 625, 612.5, 606.25]
    assert list(trace[3].values()) == ["2", "B", "700", "600", "1300"]


def test_a_transcript_without_reads_of_its_own_gets_none_of_the_shared(tmp_path):
    result = splicenet.rna_quantify(salmon(tmp_path / "eq.txt", ["A", "B"], [(1, 0, 1400), (2, 0, 1, 600)]))
    assert result["count"] == pytest.approx([2000, 0], abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_acceleration_reaches_the_answer_of_plain_em(seed):
    generator = np.random.default_rng(seed)
    members = [10 * generator.integers(4) + generator.permutation(10)[: generator.integers(1, 5)] for _ in range(150)]
    sizes = np.array(list(map(len, members)))
    counts = generator.integers(200, size=len(sizes)).astype(float)
    solver = Solver(Classes(counts, sizes, np.concatenate(members), generator.uniform(0.2, 1, sizes.sum())), 42)
    *_, (_, plain) = solver.rounds(np.arange(42))
    assert solver.solve() == pytest.approx(plain, abs=0.5)
    assert solver.solve().sum() == pytest.approx(counts.sum())


def test_kallistos_classes_take_names_and_lengths_from_a_table(tmp_path):
    lengths = write_rows(
        tmp_path / "a.tsv", [("target_id", "length", "eff_length"), ("x", 1100, 1000), ("y", 3100, 3000)]
    )
    table = write_rows(tmp_path / "ec.tsv", [("count", "tx_indices"), (50, 0), (250, 1), (100, "0,1")])
    write_rows(tmp_path / "matrix.tsv", [(0, 50), (1, 250), (2, 100)])
    for path in (table, write_rows(tmp_path / "matrix.ec", [(0, 0), (1, 1), (2, "0,1")])):
        result = splicenet.rna_quantify(path, lengths=lengths, bootstrap=200)
        assert result["transcript"] == ["x", "y"]
        assert result["count"] == pytest.approx([100, 300], abs=0.01)
        assert result["tpm"] == pytest.approx([5e5, 5e5], abs=100)
        assert 70 < result["count_low"][0] < 90 and 110 < result["count_high"][0] < 130


def test_a_transcriptome_bam_in_any_order_counts_each_read_for_its_best_alignments(tmp_path):
    def on(name, score, extra):
        return pair(name, [(10, 60)], [(160, 210)], extra=extra, quality=1, tags=f"AS:i:{score}")

    fragments = [on("a", 9, 0)] * 30 + [on("b", 9, 0) + on("a", 2, 256)] * 70 + [on("a", 9, 0) + on("b", 9, 256)] * 100
    for sort in (True, False):
        result = splicenet.rna_quantify(
            write_bam(tmp_path / "t.bam", fragments, lengths={"a": 999, "b": 999}, sort=sort)
        )
        assert result["count"] == pytest.approx([60, 140], abs=0.01)
        assert result["effective_length"].tolist() == [800, 800]


def test_a_pairs_length_tells_isoforms_apart(tmp_path):
    transcripts = {
        "long": ("G", "1", "+", [(0, 500), (1000, 1300), (2000, 2500)]),
        "short": ("G", "1", "+", [(0, 500), (2000, 2500)]),
    }
    fragments = [pair("1", [(100, 150)], [(250, 300)])] * 60 + [pair("1", [(400, 450)], [(2050, 2100)])] * 10
    fragments += [pair("1", [(1010, 1060)], [(1160, 1210)])] * 10
    gtf = write_gtf(tmp_path / "g.gtf", transcripts)
    result = splicenet.rna_quantify(write_bam(tmp_path / "a.bam", fragments), annotation=gtf)
    assert result["count"][1] > 40


def test_a_genome_bam_gives_the_simulated_abundances(tmp_path):
    files = {"genome": ROOT / "data/demo.fa.gz", "annotation": ROOT / "data/demo.gtf"}
    splicenet.rna_simulate(tmp_path, **files, depth=2000, replicates=2)
    truth = {row["transcript"]: int(row["control1"]) for row in read_tsv(tmp_path / "transcripts.tsv")}
    result = splicenet.rna_quantify(tmp_path / "control1.bam", annotation=tmp_path / "annotation.gtf")
    assert np.abs(result["count"] - [truth[name] for name in result["transcript"]]).sum() < 0.04 * sum(truth.values())
    with pytest.raises(splicenet.UsageError, match="aligned to a genome"):
        splicenet.rna_quantify(tmp_path / "control1.bam")


def test_a_read_in_two_genes_is_one_read(tmp_path):
    both = single("1", (110, 150), tags="NH:i:2") + single("2", (110, 150), flag=256, tags="NH:i:2")
    bam = write_bam(tmp_path / "a.bam", [both] * 10 + [single("1", (110, 150))] * 10)
    assert splicenet.rna_quantify(bam, annotation=write_gtf(tmp_path / "g.gtf"))["count"].sum() == pytest.approx(20)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "2\n2\nA\nB\n1 0 5\n",
        "1\n1\nA\n1 3 5\n",
        "1\n1\nA\n2 0 5\n",
        "1\n1\nA\n1 0 x\n",
        "1\n1\nA\n1 0 -5\n",
        "count\n5\n",
    ],
)
def test_malformed_classes_are_an_error(tmp_path, text):
    (path := tmp_path / "eq.txt").write_text(text)
    with pytest.raises(splicenet.DataError, match=r"eq\.txt"):
        splicenet.rna_quantify(path)


def test_a_large_component_solved_in_parts_is_at_the_maximum():
    generator = np.random.default_rng(0)
    sizes = generator.integers(1, 6, 12_000)
    members = np.concatenate(
        [first + np.arange(size) for first, size in zip(generator.integers(1996, size=len(sizes)), sizes, strict=True)]
    )
    counts, weights = generator.geometric(0.02, len(sizes)).astype(float), generator.uniform(0.5, 1, len(members))
    reads, of_class = (
        Solver(Classes(counts, sizes, members, weights), 2000).solve(),
        np.repeat(np.arange(len(sizes)), sizes),
    )
    slope = np.bincount(members, weights * (counts / np.bincount(of_class, reads[members] * weights))[of_class])
    assert slope.max() < 1.01 and np.abs(reads * (slope - 1)).max() < 0.02
