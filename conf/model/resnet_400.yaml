# SpliceAI's shape for 400 bases of context.
name: resnet_400
kind: network
channels: 32
residual: true
leak: 0.0
stages:
  - {width: 11, dilation: 1, units: 4}
  - {width: 11, dilation: 4, units: 4}
