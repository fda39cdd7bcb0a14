//! Reads NVIDIA's fat binary containers.
