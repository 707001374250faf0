# SpliceAI's shape for 10,000 bases of context.
name: resnet_10k
kind: network
channels: 32
residual: true
leak: 0.0
stages:
  - {width: 11, dilation: 1, units: 4}
  - {width: 11, dilation: 4, units: 4}
  - {width: 21, dilation: 10, units: 4}
  - {width: 41, dilation: 25, units: 4}
