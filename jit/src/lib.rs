//! Compiles kernels on first use, in worker processes, through a cache.
