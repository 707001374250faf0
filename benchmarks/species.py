"""Networks trained on other species with default settings, and measured on a tenth of the genes."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import splicenet
from benchmarks.common import parser, print_table

SPECIES = {
    "Arabidopsis": ("athaliana_chr1.fa.gz", "athaliana_chr1.gtf.gz"),
    "Drosophila": ("dmelanogaster_dm3_chr2R.fa.gz", "dmelanogaster_dm3_chr2R.cds.gtf.gz"),
}


def rows(data: Path, species: str, steps: int) -> Iterator[list[object]]:
    genome, annotation = (data / "genomes" / name for name in SPECIES[species])
    for model in ("cnn", "resnet_400", "splicenet"):
        with tempfile.TemporaryDirectory() as folder:
            settings = {"data.genome": genome, "data.annotation": annotation, "data.test_fraction": 0.1}
            metrics = splicenet.train(
                settings | {"model": model, "trainer.max_steps": steps, "run_dir": folder}
            ).metrics
        yield [species, model, steps, f"{metrics['test_top_k']:.3f}", f"{metrics['test_pr_auc']:.3f}"]


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--species", nargs="+", default=list(SPECIES))
    arguments.add_argument("--steps", type=int, default=600)
    given = arguments.parse_args()
    results = (row for species in given.species for row in rows(given.data, species, given.steps))
    print_table(["species", "model", "steps", "top-k", "PR-AUC"], results)
