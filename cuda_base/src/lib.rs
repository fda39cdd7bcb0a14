//! The one list of CUDA driver entry points.
