# Settings of the commands that compare groups.
input: ???
output: ???
samples: null
group: null
covariates: null
contrast: null
fractional: 0
threads: null
