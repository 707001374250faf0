defaults: [scoring]
output: ???
gene: null
region: null
plot: null
bed: null
cache: null
