"""Every command, and its Python call, on a small input and on a large one, with the bundled models on the CPU.

A command's time includes start-up. The Python call is the second in its process, so it leaves out imports.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import splicenet
from benchmarks.common import GENES, GENOME, SPLICENET, machine, parser, print_table, timed, vcf_parts

Case = tuple[str, dict[str, Any]]

_CALL = """
import json, sys, time, splicenet
function, small, settings = getattr(splicenet, sys.argv[1]), *map(json.loads, sys.argv[2:4])
call = (lambda given: function(given)) if sys.argv[1] == "train" else (lambda given: function(**given))
call(small)
began = time.perf_counter()
call(settings)
open(sys.argv[4], "w").write(f"{time.perf_counter() - began:.2f}")
"""


def _cases(data: Path, work: Path) -> dict[tuple[str, str], tuple[dict[str, Any], Case, Case]]:
    """For each command and function: its shared settings, and the name and settings of each size."""
    genome = {"genome": data / GENOME}
    human, plant = genome | {"annotation": data / GENES}, {"genome": data / "genomes/athaliana_chr1.fa.gz"}
    plant["annotation"], rna = data / "genomes/athaliana_chr1.gtf.gz", data / "rna"
    worm = {"genome": data / "genomes/celegans_1pct.fa.gz", "annotation": data / "genomes/celegans_1pct.gtf.gz"}
    header, records = vcf_parts(data / "variants/1000g_chr20_1-4Mb_300samples.vcf.gz")
    for size, name in ((25, "few"), (None, "many")):
        (work / f"{name}.vcf").write_text("".join(header + records[:size]))
        for shard in (1, 2):
            splicenet.predict(
                work / f"{name}.vcf", work / f"{name}{shard}.vcf.gz", **human, model="pwm", shard=(shard, 2)
            )
    splicenet.rna_simulate(work / "reads", **plant, genes=5000, depth=200)
    splicenet.rna_count(work / "reads/samples.tsv", work / "reads/annotation.gtf", work / "counts")
    splicenet.rna_simulate(work / "bins", kind="bins", genes=90_000, replicates=4)
    splicenet.rna_simulate(work / "genes", kind="genes", genes=20_000, replicates=500)
    sizes = (
        ("25 records", {"input": work / "few.vcf"}),
        (f"{len(records):,} records, 300 samples", {"input": work / "many.vcf"}),
    )
    names = [
        f"20-{'-'.join(line.split()[i] for i in (1, 3, 4))}"
        for line in vcf_parts(data / "variants/speed_isolated.vcf")[1]
    ]
    table, folder, vcf = {"output": work / "out.tsv"}, {"output": work / "out"}, {"output": work / "out.vcf.gz"}

    def regions(first: int, *lengths: int) -> list[Case]:
        return [(f"{length // 1000:,} kb", {"region": f"20:{first}-{first + length - 1}"}) for length in lengths]

    def experiment(name: str, counts: Path, sheet: Path, group: str = "group") -> Case:
        return name, {"input": counts, "samples": sheet, "group": group}

    cases: Any = {
        ("predict", "predict"): (human | vcf, *sizes),
        ("cluster", "predict_on_cluster"): (human | vcf | {"shards": 2, "executor": "local"}, *sizes),
        ("merge", "merge_shards"): (
            vcf | {"shards": 2},
            *(
                (size[0], {"input": work / f"{name}{{}}.vcf.gz"})
                for size, name in zip(sizes, ("few", "many"), strict=True)
            ),
        ),
        ("explain", "explain"): (
            human | {"output": work / "out.html"},
            ("1 variant", {"variants": names[:1]}),
            ("20 variants", {"variants": names[:20]}),
        ),
        ("saturate", "saturate"): (human | table, *regions(43_042_001, 1000, 10_000)),
        ("scan", "scan"): (genome | table, *regions(30_000_001, 10_000, 5_000_000)),
        **{
            (f"scan --model {model} --threads 1", "scan"): (
                genome | table | {"model": model, "threads": 1, "region": "20:1-63025520"},
                ("63 Mb, both strands, from 0.8", {"min_score": 0.8}),
                ("every site from 0.01", {}),
            )
            for model in ("pwm", "maxent")
        },
        ("exons", "rank_exons"): (genome | table, *regions(30_000_001, 10_000, 2_000_000)),
        ("components", "fit_components"): ({"output": work / "out.json"}, ("1 Mb", worm), ("30 Mb", plant)),
        ("evaluate assays", "evaluate_assays"): (
            human | folder,
            ("77 variants", {"table": data / "assays/barbosa2023_deep_intronic.tsv"}),
            ("3,037 variants", {"table": data / "assays/mfass.tsv"}),
        ),
        ("evaluate sites", "evaluate_sites"): (
            human | folder,
            ("genes of 1 Mb", {"chroms": "21"}),
            ("genes of 29 Mb", {"chroms": "1,5,7,9"}),
        ),
        ("train", "train"): (
            {f"data.{key}": value for key, value in worm.items()} | {"model": "resnet_80"},
            ("20 steps", {"trainer.max_steps": 20}),
            ("400 steps", {"trainer.max_steps": 400}),
        ),
        ("rna count", "rna_count"): (
            folder,
            (
                "0.3 M pairs",
                {"samples": rna / "bam_arabidopsis/samples.tsv.gz", "annotation": rna / "bam_arabidopsis/ref.gtf.gz"},
            ),
            (
                "6 files of 4 M pairs",
                {"samples": work / "reads/samples.tsv", "annotation": work / "reads/annotation.gtf"},
            ),
        ),
        ("rna quantify", "rna_quantify"): (
            table,
            ("42,000 pairs", {"input": rna / "quant/transcriptome.bam"}),
            ("4 M pairs", {"input": work / "reads/control1.bam", "annotation": plant["annotation"]}),
        ),
        ("rna splicing", "rna_splicing"): (
            {"output": work / "tested"},
            experiment("those 6 files' counts", work / "counts", work / "reads/samples.tsv"),
            experiment("630,000 bins, 8 samples", work / "bins/bins.tsv", work / "bins/samples.tsv"),
        ),
        ("rna expression", "rna_expression"): (
            table,
            experiment("150 cells", rna / "mixology/counts.tsv.gz", rna / "mixology/cells.tsv.gz", "cell_line"),
            experiment("1,000 cells, 20,000 genes", work / "genes/genes.tsv", work / "genes/samples.tsv"),
        ),
        ("rna simulate", "rna_simulate"): (
            plant | folder,
            ("50 genes", {"genes": 50}),
            ("2,000 genes", {"genes": 2000}),
        ),
        ("rna benchmark", "rna_benchmark"): (
            plant | folder | {"settings": "high"},
            ("one setting, 100 genes", {"genes": 100}),
            ("1,000 genes", {"genes": 1000}),
        ),
    }
    return cases


def rows(data: Path, work: Path, only: list[str]) -> Iterator[list[object]]:
    for (words, function), (shared, *sizes) in _cases(data, work).items():
        if only and words not in only:
            continue

        def settings(own: dict[str, Any], words: str = words, shared: dict[str, Any] = shared) -> dict[str, Any]:
            return shared | own | ({"run_dir": tempfile.mkdtemp(dir=work)} if words == "train" else {})

        row: list[object] = [f"`{words}`"]
        for name, own in sizes:
            calls = (json.dumps(settings(one), default=str) for one in (sizes[0][1], own))
            timed(sys.executable, "-c", _CALL, function, *calls, work / "seconds")
            given = settings(own)
            usage = timed(
                *SPLICENET,
                *words.split(),
                *given.pop("variants", ()),
                *(f"{key}={value}" for key, value in given.items()),
            )
            row += [name, f"{usage.seconds:.2f}", (work / "seconds").read_text()]
        yield row


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("only", nargs="*", help="time only these commands")
    given = arguments.parse_args()
    print(f"{machine()}; `--help` takes {min(timed(*SPLICENET, '--help').seconds for _ in range(3)):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        sides = [title for size in ("small", "large") for title in (size, "command, s", "Python, s")]
        print_table(["", *sides], rows(given.data.resolve(), Path(folder), given.only))
