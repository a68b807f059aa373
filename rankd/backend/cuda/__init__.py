"""The back end for NVIDIA GPUs: the kernels in the .cu files, compiled and launched by CuPy."""
