# Our shape. Its dilations reach 996 bases to each side with a fifth of SpliceAI's weights.
name: splicenet
kind: network
channels: 32
residual: true
leak: 0.0
stages:
  - {width: 11, dilation: 1, units: 2}
  - {width: 11, dilation: 4, units: 2}
  - {width: 9, dilation: 16, units: 1}
  - {width: 7, dilation: 48, units: 1}
  - {width: 5, dilation: 120, units: 1}
