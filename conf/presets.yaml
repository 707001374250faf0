# Names for a consensus, as `--model a,b` would give it. `python -m benchmarks.assays` finds the best one.
consensus: [spliceai, cispliceai, openspliceai, pangolin]
