defaults: [scoring]
variants: ???
output: ???
bam: null
control: null
