//! CUPTI's activity records, for profilers such as PyTorch's.
//!
//! It runs no work. The driver tells [`observer`] of calls and work, through a private table. That
//! makes [`records`], with times on the program's [`clock`], and [`buffers`] hands them to the program.

mod api;
mod buffers;
mod clock;
pub mod cupti;
mod observer;
mod records;
