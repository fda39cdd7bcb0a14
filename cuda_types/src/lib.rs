//! The types and constants of the CUDA driver API.
