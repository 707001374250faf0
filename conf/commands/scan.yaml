defaults: [model]
genome: ???
output: ???
annotation: null
transcripts: canonical
gene: null
region: null
min_score: 0.01
