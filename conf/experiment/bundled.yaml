# @package _global_
# The recipe of the bundled human model. After `splicenet models fetch cispliceai`:
#   splicenet train experiment=bundled data.genome=GRCh37.fa data.annotation=gencode_comprehensive.gtf
# A whole genome has over ten times the sequence, so on a GPU add trainer.max_steps=150000 data.batch_bases=256000.
defaults:
  - override /model: splicenet

run_dir: runs/bundled
licence: CC BY 4.0
ensemble: 2
calibrate: false  # Fitting to annotated sites alone would shrink the scores of cryptic ones.
data:
  transcripts: all
  test_chroms: [1, 3, 5, 7, 9]
  window: 5300
distill:
  teacher: cispliceai
  weight: 0.6
  copies: 6
  copy_share: 0.55
optimizer:
  lr: 0.008
  weight_decay: 0.03
trainer:
  max_steps: 16000
  val_every: 1000
