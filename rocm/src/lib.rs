//! Finds ROCm and chooses between an AMD GPU and the virtual one.
