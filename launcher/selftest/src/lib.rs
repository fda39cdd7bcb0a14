//! PTX cases, with the results that an NVIDIA GPU gave for them.
//!
//! A [`Suite`] is a file of templates in `cases/` (or the random programs), and its recording.
//! Each [`Case`] is a kernel with generated inputs. A [`Driver`] runs one on any `libcuda`, and
//! [`run_all`] runs many in child processes. [`Suite::pack`] keeps what came out, and [`judge`]
//! compares with it. Nothing here computes an expected value. docs/conformance.md describes the
//! case language.

mod case;
mod compare;
mod driver;
mod known;
mod random_program;
mod runner;
mod suite;

pub use case::{Case, Side};
pub use compare::{Verdict, judge};
pub use driver::Driver;
pub use runner::{Outcome, run_all, serve};
pub use suite::{Expectation, Suite, folder};
