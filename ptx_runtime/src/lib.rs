//! The device runtime that kernels call (printf, assert, malloc), and its host side.
