from itertools import combinations

import numpy as np
import pytest

import splicenet
from splicenet.baselines.maxent import iterative_scaling
from splicenet.core.encoding import encode
from splicenet.weights.registry import load_model
from tests.toy import random_dna


def test_iterative_scaling_meets_its_constraints_and_adds_nothing():
    counts = np.random.default_rng(0).gamma(0.5, size=(4,) * 4)
    fitted = iterative_scaling(counts, max_skip=0)
    for pair in combinations(range(4), 2):
        others = tuple(set(range(4)) - set(pair))
        assert np.allclose(fitted.sum(others), counts.sum(others) / counts.sum(), atol=1e-6) == (pair[1] - pair[0] == 1)
    # With only neighbours constrained, the greatest entropy is that of a Markov chain.
    ab, bc, cd = (fitted.sum(others) for others in ((2, 3), (0, 3), (0, 1)))
    assert np.allclose(
        fitted, np.einsum("ab,bc,cd->abcd", ab, bc / bc.sum(1, keepdims=True), cd / cd.sum(1, keepdims=True))
    )


def test_the_pwm_is_shapiro_and_senapathys_formula():
    def percent(matrix, text, kept):
        own, lowest, highest = (
            np.sort(v)[-kept:].sum() for v in (matrix[np.arange(len(text)), encode(text)], matrix.min(1), matrix.max(1))
        )
        return 100 * (own - lowest) / (highest - lowest)

    [tensors], generator = load_model("pwm").members, np.random.default_rng(0)
    for _ in range(20):
        text = random_dna(generator, 18) + "AG" + random_dna(generator, 3)
        acceptor = (
            percent(tensors["acceptor"][:10], text[6:16], 8) + percent(tensors["acceptor"][10:], text[16:21], 5)
        ) / 2
        donors = [text[:3] + core + text[3:7] for core in ("GT", "GC")]
        expected = [
            acceptor,
            *(percent(matrix, donor, 9) for matrix, donor in zip(tensors["donor"], donors, strict=True)),
        ]
        assert splicenet.score_motifs([text, *donors], model="pwm") == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("model", "scale"), [("pwm", 100), ("maxent", 12)])
def test_a_scan_scores_each_dinucleotide_as_its_window(toy, model, scale):
    text = toy.contigs["1"]
    sites = [
        site
        for site in splicenet.find_sites(toy.genome, region="1:30-900", model=model, min_score=0)
        if site.strand == "+" and site.raw is not None
    ]
    windows = [
        text[site.pos - 3 : site.pos + 6] if site.site == "donor" else text[site.pos - 21 : site.pos + 2]
        for site in sites
    ]
    assert len(sites) == sum((text[i - 2 : i] == "AG") + (text[i + 1 : i + 3] in ("GT", "GC")) for i in range(29, 900))
    assert [site.raw for site in sites] == pytest.approx(splicenet.score_motifs(windows, model=model), abs=1e-3)
    assert [site.score for site in sites] == pytest.approx(
        [np.clip(site.raw / scale, 0, 1) for site in sites], abs=1e-4
    )


def test_a_variants_effect_is_the_scaled_difference_of_raw_scores(toy):
    text, end = toy.contigs["1"], toy.genes["G0"][2][1][1]
    weakened, broken = splicenet.open_scorer(toy.genome, toy.annotation, model="maxent").score(
        [("1", end + 5, "G", "C"), ("1", end + 1, "G", "A")]
    )
    before, after = splicenet.score_motifs([text[end - 3 : end + 6], text[end - 3 : end] + "GTAACT"])
    assert (weakened.pos_dl, weakened.ds_dl) == (end, pytest.approx((before - max(after, 0)) / 12, abs=1e-4))
    assert (broken.raw_ref, broken.raw_alt, broken.spread) == (pytest.approx(before, abs=1e-4), None, None)


@pytest.mark.parametrize("model", ["pwm", "maxent"])
def test_train_fits_a_baseline_from_any_genome(toy, tmp_path, model):
    trained = splicenet.train(
        {
            "model": model,
            "data.genome": toy.genome,
            "data.annotation": toy.annotation,
            "data.test_chroms": [3],
            "run_dir": tmp_path,
        }
    )
    assert trained.metrics["test_top_k"] > 0.9
    own, human = splicenet.score_motifs(["CAGGTAAGT", "CAGGTGAGG"], model=trained.folder)
    assert own > human + 5
