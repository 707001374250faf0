"""The CPU back end: FFT convolution in explicit SIMD, compiled by Numba."""
