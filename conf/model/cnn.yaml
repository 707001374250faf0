# A plain chain of convolutions, with no residual or skip path.
name: cnn
kind: network
channels: 32
residual: false
leak: 0.0
stages:
  - {width: 11, dilation: 1, units: 2}
  - {width: 11, dilation: 4, units: 1}
  - {width: 9, dilation: 16, units: 1}
