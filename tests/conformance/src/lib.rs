//! PTX cases, with the results that an NVIDIA GPU gave for them.
//!
//! A [`Suite`] is a file of templates in `cases/` (or the random programs), and its recording.
//! Each [`Case`] is a kernel with generated inputs. [`run_all`] runs cases on any `libcuda`;
//! [`Suite::record`] keeps what came out, and [`Suite::judge`] compares with it. Nothing here
//! computes an expected value. docs/conformance.md describes the case language.

mod case;
mod compare;
mod driver;
mod random_program;
mod runner;
mod suite;

pub use case::{Case, Side};
pub use runner::{Outcome, run_all, serve};
pub use suite::{Suite, Verdict, folder};
