//! Sparse matrices. A sparse vector is a matrix of coordinates that has only the first list.

use kernel_builder::{Launch, Parameter, Val, Vector, constant_parameter, parameters};
use library_common::{Result, Type, ensure};

use super::options::{Base, Diagonal, Fill, Operation};

#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Format {
    Csr,
    Csc,
    Coo,
}
constant_parameter!(Format);

/// A kernel gets the first index as a number, so that one kernel serves both.
impl Parameter for Base {
    type OnDevice = Val;

    fn pass(&self, launch: &mut Launch) {
        (*self as i32).pass(launch);
    }

    fn receive(&self) -> Val {
        (*self as i32).receive()
    }
}

/// The part of a matrix that a triangular solve reads.
#[derive(Clone, Copy, Default)]
pub struct Triangle {
    pub fill: Fill,
    pub diagonal: Diagonal,
}

/// Only the analysis, on the host, looks at this.
impl Parameter for Triangle {
    type OnDevice = ();

    fn pass(&self, _: &mut Launch) {}

    fn receive(&self) {}
}

parameters! {
    #[derive(Copy)]
    Sparse => SparseView {
        format: Format,
        size: [i64; 2],
        count: i64,
        /// The offsets or the rows, the other indices, and the values.
        addresses: [u64; 3],
        types: [Type; 3],
        base: Base,
        conjugate: bool,
        batches: i32,
        strides: [i64; 3],
        triangle: Triangle,
    }
}

impl Sparse {
    pub fn new(
        format: Format,
        size: [i64; 2],
        count: i64,
        addresses: [u64; 3],
        types: [Type; 3],
        base: Base,
    ) -> Result<Self> {
        ensure(size[0] >= 0 && size[1] >= 0 && count >= 0)?;
        Ok(Self {
            format,
            size,
            count,
            addresses,
            types,
            base,
            conjugate: false,
            batches: 1,
            strides: [0; 3],
            triangle: Triangle::default(),
        })
    }

    /// As the older calls give one. Those that take no values give any type.
    pub fn csr(
        size: [i64; 2],
        count: i64,
        addresses: [u64; 3],
        ty: Type,
        base: Base,
    ) -> Result<Self> {
        Self::new(Format::Csr, size, count, addresses, [Type::I32, Type::I32, ty], base)
    }

    /// One of its three arrays.
    pub fn list(&self, which: usize) -> Vector {
        Vector::dense(self.types[which], self.addresses[which])
    }

    pub fn after(mut self, operation: Operation) -> Self {
        if operation != Operation::None {
            self.size.reverse();
            match self.format {
                Format::Csr => self.format = Format::Csc,
                Format::Csc => self.format = Format::Csr,
                Format::Coo => self.addresses.swap(0, 1),
            }
        }
        Self { conjugate: operation == Operation::Adjoint, ..self }
    }
}
