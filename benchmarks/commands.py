"""Whole commands on small and large inputs, start-up included, with the bundled models on the CPU."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import GENES, GENOME, SPLICENET, machine, parser, print_table, timed
from splicenet.io.genome import Genome


def rows(data: Path, work: Path) -> Iterator[list[object]]:
    genome = Genome(data / GENOME)
    with (work / "chr20.fa").open("w") as file:
        file.write(">20\n")
        file.writelines(genome.text("20", i, min(i + 60_000, 63_025_520)) + "\n" for i in range(0, 63_025_520, 60_000))
    with (work / "unscored.vcf").open("w") as file:
        file.write("##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n")
        text = genome.text("20", 38_000_000, 39_000_000)
        file.writelines(
            f"20\t{i}\t.\t{ref}\t{'C' if ref == 'A' else 'A'}\t.\t.\t.\n" for i, ref in enumerate(text, 38_000_001)
        )
    files, out = ["-R", data / GENOME, "-A", data / "human/gencode_v19_basic.gtf.gz"], ["-O", work / "out.tsv"]
    scan = ["scan", "-R", work / "chr20.fa", *out]
    commands: dict[str, list[object]] = {
        "`--help`": ["--help"],
        "`explain`, one variant": ["explain", "ABCA4:c.5461-10T>C", *files, "-O", work / "out.html"],
        "`predict`, 25 alleles": ["predict", "-I", data / "variants/awkward.vcf", *files, *out],
        "`predict`, 3 Mb of 1000 Genomes with 300 samples": [
            "predict",
            "-I",
            data / "variants/1000g_chr20_1-4Mb_300samples.vcf.gz",
            *files,
            "-O",
            work / "out.vcf.gz",
        ],
        "`predict`, a million records between genes": [
            "predict",
            "-I",
            work / "unscored.vcf",
            "-R",
            data / GENOME,
            "-A",
            data / GENES,
            "-O",
            work / "out.vcf",
        ],
        "`saturate`, 2 kb": ["saturate", "--region", "20:43042001-43044000", *files, *out],
        "`scan`, 5 Mb on both strands": [*scan, "--region", "20:30000001-35000000"],
    }
    for model in ("pwm", "maxent"):
        for least in (0.01, 0.8):
            name = f"`scan`, 63 Mb on both strands, `{model}`, one thread, `--min-score {least}`"
            commands[name] = [*scan, "--model", model, "--threads", 1, "--min-score", least]
    # These fill the caches: compiled kernels, the parsed annotation and the FASTA index.
    timed(*SPLICENET, *commands["`explain`, one variant"])
    timed(*SPLICENET, *scan, "--region", "20:100000-101000")
    for name, command in commands.items():
        usage = timed(*SPLICENET, *command)
        yield [name, f"{usage.seconds:.2f}", f"{usage.cpu_seconds:.2f}", f"{usage.gibibytes:.2f}"]


if __name__ == "__main__":
    given = parser(__doc__).parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        print_table(["command", "s", "CPU s", "GiB"], rows(given.data, Path(folder)))
