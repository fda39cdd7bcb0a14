//! Whole CUDA programs, built by nvcc and run on our driver.
