"""Statistics against scikit-learn and their definitions, and both forms of `evaluate`."""

import math
import tracemalloc

import numpy as np
import pytest
import torch
from sklearn import metrics as reference

import splicenet
from splicenet.evaluation.site_metrics import SiteMetrics
from splicenet.stats.classification import Confusion, Curve, delong
from tests.toy import cli, read_tsv


def sample(seed, size=200):
    generator = np.random.default_rng(seed)
    labels = generator.random(size) < 0.3
    return labels, *np.round(labels + generator.normal(size=size) + generator.normal(0, 0.5, (2, size)), 1)


@pytest.mark.parametrize("seed", range(10))
def test_areas_and_the_threshold_match_scikit_learn(seed):
    labels, scores, _ = sample(seed)
    curve = Curve.of(labels, scores)
    assert curve.areas() == pytest.approx(
        (reference.roc_auc_score(labels, scores), reference.average_precision_score(labels, scores))
    )
    fpr, tpr, thresholds = reference.roc_curve(labels, scores, drop_intermediate=True)
    assert curve.balanced_threshold() == thresholds[np.abs(tpr - (1 - fpr)).argmin()]
    assert Confusion.of(labels, scores > 0.5).measures()["mcc"] == pytest.approx(
        reference.matthews_corrcoef(labels, scores > 0.5)
    )


def test_delong_matches_its_definition_and_is_uniform_under_the_null():
    labels, *tools = sample(0)
    first, second = (np.sign(scores[labels][:, None] - scores[~labels]) / 2 + 0.5 for scores in tools)
    variance = sum(
        np.array([1, -1]) @ np.cov(first.mean(axis), second.mean(axis)) @ [1, -1] / first.shape[1 - axis]
        for axis in (0, 1)
    )
    difference = first.mean() - second.mean()
    assert delong(labels, *tools) == pytest.approx((difference, math.erfc(abs(difference) / math.sqrt(2 * variance))))
    assert np.mean([delong(*sample(seed))[1] < 0.1 for seed in range(1000)]) == pytest.approx(0.1, abs=0.03)


def test_bootstrap_intervals_cover_the_true_auc():
    truth, generator = (1 + math.erf(1 / math.sqrt(2 * 1.25) / math.sqrt(2))) / 2, np.random.default_rng(0)
    intervals = np.array([Curve.of(*sample(seed)[:2]).intervals(300, generator)[0] for seed in range(200)])
    assert np.mean((intervals[:, 0] < truth) & (truth < intervals[:, 1])) == pytest.approx(0.95, abs=0.04)


@pytest.mark.parametrize("seed", range(3))
def test_site_metrics_are_exact(seed, monkeypatch):
    monkeypatch.setattr("splicenet.evaluation.site_metrics._CHUNK", 1000)
    generator, metrics = np.random.default_rng(seed), SiteMetrics()
    labels = (generator.random((2, 20_000)) < 0.01).astype(np.float32)
    scores = np.round(generator.beta(1 + 5 * labels, 8 - 5 * labels), 2 + 4 * seed).astype(np.float32)
    for part in np.array_split(np.arange(20_000), 7):
        metrics.update(torch.tensor(scores[:, part]), torch.tensor(labels[:, part]))
    found = metrics.summary()
    for site, score, label in zip(("acceptor", "donor"), scores, labels, strict=True):
        k, cut = int(label.sum()), np.sort(score)[-int(label.sum())]
        assert found[f"{site}_top_k"] == pytest.approx(
            (label[score > cut].sum() + (k - (score > cut).sum()) * label[score == cut].mean()) / k
        )
        assert found[f"{site}_pr_auc"] == pytest.approx(reference.average_precision_score(label, score))
    bins = (scores * 10).astype(int).clip(max=9) + np.array([[0], [10]])
    assert found["ece"] == pytest.approx(
        np.abs(np.bincount(bins.ravel(), (scores - labels).ravel())).sum() / scores.size, rel=1e-5
    )


def test_site_metrics_do_not_keep_every_score_in_memory():
    metrics, labels = SiteMetrics(), torch.zeros(2, 500_000)
    labels[:, 0] = 1
    tracemalloc.start()
    for _ in range(50):
        metrics.update(torch.rand(2, 500_000), labels)
    metrics.compute()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6 < 50 * labels.numel() * 4


@pytest.fixture
def assays(toy, tmp_path):
    """Broken donors alter splicing, and changes deep in introns do not."""
    lines = ["chrom\tpos\tref\talt\tMutant RNA (%)\tdataset\taffects\t<i>x</i>\tMES_wt\tMES_var\tnoise"]
    for i, (contig, strand, exons) in enumerate(toy.genes.values()):
        for label, pos in ((1, exons[1][1] + 1 if strand == "+" else exons[1][0]), (0, exons[1][1] + 100)):
            cells = [
                *toy.snv(contig, pos),
                20 + label,
                "ab"[i % 2],
                "donor",
                "" if i == 0 else label - 2,
                9,
                9 - 6 * label,
                i * 7 % 5,
            ]
            lines.append("\t".join(map(str, cells)))
    (tmp_path / "assays.tsv").write_text("\n".join(lines) + "\n")
    return tmp_path / "assays.tsv"


def test_models_and_columns_are_evaluated_by_data_set(toy, assays, tmp_path):
    flags = [*toy.flags, "--model", "maxent", "--score-columns", "<i>x</i>,MES,noise", "--rule", "affected"]
    assert cli("evaluate", "assays", assays, *flags, "--consensus", "2:maxent,MES,noise", "-O", tmp_path / "out") == 0
    rows = {(row["dataset"], row["tool"]): row for row in read_tsv(tmp_path / "out/metrics.tsv")}
    columns = "dataset tool n missing auc auc_low auc_high pr_auc threshold tp fp tn fn "
    columns += "accuracy ppv sensitivity specificity npv mcc"
    assert list(rows["a", "MES"])[:19] == columns.split()
    assert len(rows) == 12
    assert [rows["a", "<i>x</i>"][key] for key in ("n", "missing", "auc", "suggested_mcc")] == ["10", "2", "1", ""]
    assert [rows["b", "maxent"][key] for key in ("auc", "suggested_threshold", "suggested_tp")] == ["1", "0.1", "6"]
    assert [row["MES"] for row in read_tsv(tmp_path / "out/scores.tsv")[:2]] == ["0.5", "0"]
    assert len(read_tsv(tmp_path / "out/comparisons.tsv")) == 2 * 15
    page = (tmp_path / "out/report.html").read_text()
    assert (page.count("<svg"), "<i>" in page, "Where tools disagree" in page) == (4, False, True)


def test_missing_scores_count_as_zero_only_when_asked(assays, tmp_path):
    first = splicenet.evaluate_assays(
        assays, tmp_path / "out", score_columns=["abs(<i>x</i>)"], missing="zero", thresholds="<i>x</i>=1.5"
    )[0]
    assert (first["n"], first["missing"], first["suggested_fp"]) == (12, 2, 5)
    assert first["auc"] < 0.5


def test_cross_validation_takes_the_flattery_out_of_a_chosen_threshold(tmp_path):
    (tmp_path / "t.csv").write_text(
        "label,s\n" + "".join(f"{int(label)},{score}\n" for label, score, _ in zip(*sample(3, 60), strict=True))
    )
    runs = [
        splicenet.evaluate_assays(tmp_path / "t.csv", tmp_path / "out", score_columns="s", **settings)[0]
        for settings in ({}, {}, {"seed": 1}, {"folds": 2}, {"bootstrap": 50})
    ]
    assert runs[0] == runs[1]
    assert 0 < runs[0]["cv_mcc"] != runs[0]["mcc"]
    assert all((run["cv_mcc"], run["auc_low"]) != (runs[0]["cv_mcc"], runs[0]["auc_low"]) for run in runs[2:])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("label,s\n1,1\nmaybe,2\n", "line 3: label must be 1 or 0"),
        ("label,s\n1,1\n1,2\n", "variants that do not"),
        ("pct_mutant_rna,s\n0.9,1\n0,2\n", "--positive-above 0.2"),
        ("label,t\n1,1\n0,2\n", "no column 's'"),
    ],
)
def test_a_bad_assay_table_is_refused(tmp_path, capsys, text, message):
    (tmp_path / "t.csv").write_text(text)
    assert cli("evaluate", "assays", tmp_path / "t.csv", "--score-columns", "s", "-O", tmp_path / "out") == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_evaluate_sites_says_when_the_chromosomes_were_trained_on(toy, tmp_path, capsys):
    assert (
        cli(
            "evaluate",
            "sites",
            *toy.flags[:4],
            "--chroms",
            "chr1,2",
            "--model",
            "maxent",
            "--model",
            "pwm",
            "-O",
            tmp_path,
        )
        == 0
    )
    assert "maxent had 2 in its training set" in capsys.readouterr().err
    assert "maxent had 2 in its training set" in (tmp_path / "report.html").read_text()
    maxent, _ = read_tsv(tmp_path / "metrics.tsv")
    assert (maxent["genes"], maxent["sites"], maxent["in_training"]) == ("8", "48", "2")
    assert float(maxent["top_k"]) > 0.7
    sites = read_tsv(tmp_path / "scores.tsv")
    assert {(row["pos"], row["site"]) for row in sites[:2]} == {
        ("60", "donor"),
        (str(toy.genes["G0"][2][1][0] + 1), "acceptor"),
    }
