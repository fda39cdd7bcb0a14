//! Where a transform runs.

pub mod callbacks;
mod portable;
mod rocm;
pub mod spread;

use library_common::Result;

use crate::problem::{Run, Transform};

/// What the back ends keep for one plan.
#[derive(Clone, Default)]
pub struct Context {
    rocfft: rocm::Plans,
}

impl Context {
    pub fn execute(&self, run: &Run) -> Result {
        self.rocfft.execute(run)?.or_else(|| portable::execute(run))
    }
}

/// What we ask the program for. If rocFFT turns out to need more, that is allocated.
pub fn area_needed(transform: &Transform) -> usize {
    if rocm::is_installed() { transform.dense_bytes() } else { portable::area_needed(transform) }
}
