# Our shape: narrow kernels, whose dilations reach far at little cost.
name: splicenet
kind: network
channels: 32
residual: true
leak: 0.0
stages:
  - {width: 9, dilation: 1, units: 2}
  - {width: 7, dilation: 3, units: 1}
  - {width: 7, dilation: 9, units: 1}
  - {width: 7, dilation: 27, units: 1}
  - {width: 5, dilation: 81, units: 1}
