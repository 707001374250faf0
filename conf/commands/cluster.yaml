defaults: [selection]
shards: ???
executor: slurm
retries: 2
minutes: 240
parallel: null
sbatch: null
