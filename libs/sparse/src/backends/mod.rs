//! Where each problem runs. What is not here has only one back end.

pub mod portable;
pub mod rocm;
pub mod staged;

use library_common::{Queue, Result};

use crate::problem::{Product, Transposition};

/// What the back ends keep for one handle.
#[derive(Clone, Default)]
pub struct Context {
    pub queue: Queue,
    pub rocsparse: rocm::State,
}

impl Context {
    pub fn multiply(&self, product: &Product) -> Result {
        product.check()?;
        let attempt = rocm::product::multiply(&self.rocsparse, &self.queue, product)?;
        attempt.or_else(|| portable::product::multiply(&self.queue, product))
    }

    pub fn transpose(&self, problem: &Transposition) -> Result {
        let attempt = rocm::product::transpose(&self.rocsparse, &self.queue, problem)?;
        attempt.or_else(|| portable::sort::transpose(&self.queue, problem))
    }
}
