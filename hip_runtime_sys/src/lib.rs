//! Bindings to AMD's HIP runtime, loaded at run time.
