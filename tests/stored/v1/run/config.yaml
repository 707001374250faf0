run_dir: run
seed: 0
ensemble: 1
init: null
calibrate: true
test: true
licence: unspecified
data:
  genome: toy.fa
  annotation: toy.gtf
  transcripts: canonical
  junctions: null
  conditions: null
  min_reads: 10
  store: store.h5
  test_chroms: []
  test_fraction: 0.0
  val_fraction: 0.2
  val_bases: 3000000
  paralogue_share: 0.05
  window: 100
  batch_bases: 800
  site_centred: 0.5
  hard_negatives: 0.1
  workers: 0
distill:
  teacher: null
  weight: 0.5
  copies: 0
  copy_share: 0.5
loss:
  name: cross_entropy
  gamma: 2.0
optimizer:
  name: muon
  lr: 0.03
  weight_decay: 0.02
  schedule: linear
  warmup: 0.03
trainer:
  max_steps: 12
  val_every: 4
  patience: null
  accelerator: cpu
  devices: 1
  num_nodes: 1
  precision: 32-true
  compile: auto
  threads: 1
model:
  name: splicenet
  kind: network
  channels: 8
  residual: true
  leak: 0.0
  stages:
  - width: 9
    dilation: 1
    units: 1
