//! The CUDA driver library.
