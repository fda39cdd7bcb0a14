//! What a plan computes, and where its data is.

use std::sync::Arc;

use library_common::{Result, Stream, Type};

/// Distances in elements: between the members of the batch, then along each axis.
pub type Strides = Vec<i64>;

#[derive(Clone)]
pub struct Transform {
    /// Of the input and of the output.
    pub types: [Type; 2],
    /// The batch, then each axis.
    pub sizes: Vec<i64>,
    /// None for cuFFT's basic layout.
    pub layouts: Option<[Strides; 2]>,
}

/// The strides of an array that is stored with these sizes. The first size does not matter.
pub fn strides(stored: &[i64], step: i64) -> Strides {
    (1..=stored.len())
        .map(|axis| stored[axis..].iter().fold(step, |stride, &size| stride.saturating_mul(size)))
        .collect()
}

impl Transform {
    pub fn elements(&self) -> i64 {
        self.sizes.iter().fold(1, |count: i64, &size| count.saturating_mul(size))
    }

    /// The complex side of a real transform keeps only half of its last axis.
    pub fn is_halved(&self, side: usize) -> bool {
        !self.types[1 - side].is_complex()
    }

    /// Side 0 is the input.
    pub fn stored_sizes(&self, side: usize) -> Vec<i64> {
        let mut sizes = self.sizes.clone();
        if let Some(last) = sizes.last_mut().filter(|_| self.is_halved(side)) {
            *last = *last / 2 + 1;
        }
        sizes
    }

    pub fn strides(&self, side: usize, in_place: bool) -> Strides {
        match &self.layouts {
            Some(layouts) => layouts[side].clone(),
            // Rows of real numbers are then padded to hold the complex ones.
            None if in_place && !self.types[side].is_complex() => {
                let mut strides = strides(&self.stored_sizes(1 - side), 2);
                strides[self.sizes.len() - 1] = 1;
                strides
            }
            None => strides(&self.stored_sizes(side), 1),
        }
    }

    /// The bytes in one full, dense, complex copy of the data.
    pub fn dense_bytes(&self) -> usize {
        self.elements() as usize * self.types[0].complex().wide().bytes()
    }
}

/// A device function of the program's, in NVIDIA's link-time IR.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct CallbackCode {
    pub ty: Type,
    /// As C++ source has it.
    pub name: String,
    pub ir: Arc<[u8]>,
}

/// What loads each element of the input, or stores each of the output.
#[derive(Clone)]
pub struct Callback {
    pub code: CallbackCode,
    /// A pointer of the program's, which the function is given.
    pub data: u64,
    pub shared_bytes: u32,
}

/// For the input and for the output.
pub type Callbacks = [Option<Callback>; 2];

/// One run of a transform.
pub struct Run<'a> {
    pub transform: &'a Transform,
    pub stream: Stream,
    /// The input and the output.
    pub data: [u64; 2],
    pub is_inverse: bool,
    /// Gives a work area of at least this size.
    pub area: &'a dyn Fn(usize) -> Result<u64>,
}
