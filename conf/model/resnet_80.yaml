# SpliceAI's shape for 80 bases of context.
name: resnet_80
kind: network
channels: 32
residual: true
leak: 0.0
stages:
  - {width: 11, dilation: 1, units: 4}
