# Settings of `predict` and `cluster`.
defaults: [scoring]
input: ???
output: ???
sample: null
gene: null
region: null
bed: null
cache: null
