# What `evaluate assays` knows of a tool by its name, after Riepe et al. 2021 (formula 1 and Table 2).
#   scale: a WT and variant pair's difference is divided by this. Default 1.
#   absolute: the size of the score counts, not its sign.
#   suggested: the makers' threshold.
ssfl: {scale: 100, suggested: 0.05}
mes: {scale: 12, suggested: 0.10}
nns: {suggested: 0.05}
gs: {scale: 15}
splicerover: {}
dssp: {suggested: 0.30}
spliceai: {suggested: 0.20}
cadd: {absolute: true}
spidex: {absolute: true, suggested: 5}
mmsplice: {absolute: true, suggested: 2}
pwm: {suggested: 0.05}
maxent: {suggested: 0.10}
maxentscan: {scale: 12, suggested: 0.10}
