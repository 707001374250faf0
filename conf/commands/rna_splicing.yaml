defaults: [rna_design]
method: moderated
permutations: 1000
seed: 0
