"""`splicenet predict` beside SpliceAI 1.3.1, both on all cores.

Our time is that of the whole command, start-up included. SpliceAI scores each allele and gene
by itself, so it runs on an even sample of each workload, and the time is scaled to the whole. Its
start-up, measured on two alleles, is left out.
"""

import gzip
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import GENES, GENOME, SPLICENET, WORKLOADS, machine, parser, print_table, timed, vcf_parts


def _scored(path: Path) -> int:
    """How many pairs of an allele and a gene have numbers."""
    return len(re.findall(r"[=,][ACGT]+\|[^|]+\|-?\d\.\d\d\|", path.read_text()))


def rows(data: Path, spliceai: str, sample: int, work: Path) -> Iterator[list[object]]:
    with gzip.open(data / GENOME) as packed, (work / "genome.fa").open("wb") as plain:
        shutil.copyfileobj(packed, plain)
    shutil.copy(data / f"{GENOME}.fai", work / "genome.fa.fai")
    files = ["-I", work / "in.vcf", "-O", work / "out.vcf", "-R", work / "genome.fa", "-A", data / GENES]
    header = vcf_parts(data / "variants/speed_cohort.vcf")[0]
    workloads = {name: vcf_parts(data / f"variants/speed_{name}.vcf")[1] for name in WORKLOADS}
    workloads["indels"] = [line for line in workloads["genome"] if len({*map(len, line.split("\t")[3:5])}) > 1]

    def run(records: list[str], *command: object) -> tuple[float, float, int]:
        (work / "in.vcf").write_text("".join(header + records))
        seconds, _, memory = timed(*command, *files)
        return seconds, memory, _scored(work / "out.vcf")

    ours = [*SPLICENET, "predict", "--device", "cpu"]
    os.environ["NUMBA_CACHE_DIR"] = str(work / "compiled")
    for name in ("one allele, first run ever", "one allele"):
        seconds, memory, _ = run(workloads["cohort"][:1], *ours, "--model", "spliceai")
        yield [name, "spliceai", 500, 1, f"{seconds:.1f}", "", "", f"{memory:.2f}"]
    start_up, _, warm = min(run(workloads["cohort"][:2], spliceai) for _ in range(2))
    for name, distance in [*((name, 50) for name in workloads), ("genome", 500), ("isolated", 4999)]:
        records = workloads[name]
        seconds, _, count = run(records[:: max(len(records) // sample, 1)], spliceai, "-D", distance)
        each = (seconds - start_up) / (count - warm)
        seconds, memory, count = run(records, *ours, "--model", "spliceai", "--format", "spliceai", "-D", distance)
        results = {"spliceai": (seconds, memory)}
        if distance == 500:
            results["splicenet"] = run(records, *ours, "-D", distance)[:2]
        for model, (seconds, memory) in results.items():
            yield [
                name,
                model,
                distance,
                len(records),
                f"{seconds:.1f}",
                f"{each * count:.0f}",
                f"{each * count / seconds:.0f}x",
                f"{memory:.2f}",
            ]


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--spliceai", default="spliceai", help="its command, installed in an environment of its own")
    arguments.add_argument("--sample", type=int, default=20, help="alleles of each workload for SpliceAI")
    given = arguments.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        columns = [
            "workload",
            "our model",
            "distance",
            "alleles",
            "SpliceNet, s",
            "SpliceAI, s",
            "ratio",
            "our memory, GiB",
        ]
        print_table(columns, rows(given.data.resolve(), given.spliceai, given.sample, Path(folder)))
