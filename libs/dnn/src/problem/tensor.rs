//! Tensors, and how a result is stored in one.

use kernel_builder::parameters;
use library_common::{Result, Scalar, Type, ensure, unsupported};

/// The axes are the batch, the channels, then those of space, however they are stored.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Tensor {
    pub ty: Type,
    pub sizes: Vec<i64>,
    pub strides: Vec<i64>,
}

impl Default for Tensor {
    fn default() -> Self {
        Self { ty: Type::F32, sizes: Vec::new(), strides: Vec::new() }
    }
}

pub const MOST_AXES: usize = 8;

impl Tensor {
    pub fn new(ty: Type, sizes: Vec<i64>, strides: Vec<i64>) -> Result<Self> {
        ensure((1..=MOST_AXES).contains(&sizes.len()) && sizes.len() == strides.len())?;
        ensure(sizes.iter().all(|&size| size > 0) && strides.iter().all(|&stride| stride >= 0))?;
        let tensor = Self { ty, sizes, strides };
        ensure(tensor.elements() < 1 << 48 && tensor.extent() < 1 << 48).map(|()| tensor)
    }

    pub fn packed(ty: Type, sizes: Vec<i64>, channels_last: bool) -> Result<Self> {
        let mut order: Vec<_> = (0..sizes.len()).collect();
        if channels_last && sizes.len() > 2 {
            order[1..].rotate_left(1);
        }
        let (mut strides, mut stride) = (vec![0; sizes.len()], 1_i64);
        for axis in order.into_iter().rev() {
            (strides[axis], stride) = (stride, stride.saturating_mul(sizes[axis]));
        }
        Self::new(ty, sizes, strides)
    }

    /// An axis of size 1 may have any stride.
    pub fn is_packed(&self, channels_last: bool) -> bool {
        Self::packed(self.ty, self.sizes.clone(), channels_last).is_ok_and(|packed| {
            (0..self.sizes.len())
                .all(|axis| self.sizes[axis] == 1 || self.strides[axis] == packed.strides[axis])
        })
    }

    pub fn elements(&self) -> i64 {
        self.sizes.iter().fold(1, |count: i64, &size| count.saturating_mul(size))
    }

    /// The elements from the first to the last.
    pub fn extent(&self) -> i64 {
        self.sizes.iter().zip(&self.strides).fold(1, |all: i64, (size, stride)| {
            all.saturating_add((size - 1).saturating_mul(*stride))
        })
    }
}

/// A tensor with its address.
#[derive(Clone)]
pub struct Data {
    pub tensor: Tensor,
    pub address: u64,
}

impl Data {
    pub fn new(tensor: Tensor, address: u64) -> Result<Self> {
        ensure(address != 0 && !tensor.sizes.is_empty())?;
        if !tensor.ty.is_float() {
            return unsupported("tensors of integers");
        }
        Ok(Self { tensor, address })
    }

    /// Stretched along its axes of size 1.
    pub fn broadcast(mut self, sizes: &[i64]) -> Result<Self> {
        ensure(self.tensor.sizes.len() == sizes.len())?;
        for (axis, &size) in sizes.iter().enumerate() {
            if self.tensor.sizes[axis] != size {
                ensure(self.tensor.sizes[axis] == 1)?;
                (self.tensor.sizes[axis], self.tensor.strides[axis]) = (size, 0);
            }
        }
        Ok(self)
    }
}

parameters! {
    /// A result becomes `alpha` times itself, plus `beta` times what it replaces.
    #[derive(Copy)]
    Blend => BlendView {
        alpha: Scalar,
        /// None if it is 0.
        beta: Option<Scalar>,
    }
}

impl Blend {
    pub fn of(ty: Type, alpha: f64, beta: f64) -> Self {
        let [alpha, beta] = [alpha, beta].map(|value| Scalar::real(ty.wide(), value));
        Self { alpha, beta: (!beta.is(0.0)).then_some(beta) }
    }

    pub fn is_plain(&self) -> bool {
        self.alpha.is(1.0) && self.beta.is_none()
    }
}
