//! Executes RDNA3 kernels on the CPU.
