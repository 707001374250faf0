# SpliceAI's shape for 2,000 bases of context.
name: resnet_2k
kind: network
channels: 32
residual: true
leak: 0.0
stages:
  - {width: 11, dilation: 1, units: 4}
  - {width: 11, dilation: 4, units: 4}
  - {width: 21, dilation: 10, units: 4}
