"""Back ends on torch devices: Triton kernels on CUDA, and plain torch operations anywhere."""
