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

    /// Whether its elements fill its extent, each at a place of its own.
    pub fn is_dense(&self) -> bool {
        let axes = self.axes_by_stride().into_iter().rev().filter(|&axis| self.sizes[axis] > 1);
        let next =
            |stride, axis: usize| (self.strides[axis] == stride).then(|| stride * self.sizes[axis]);
        axes.into_iter().try_fold(1, next).is_some()
    }

    /// From the axis with the longest stride to that with the shortest.
    pub fn axes_by_stride(&self) -> Vec<usize> {
        let mut axes: Vec<_> = (0..self.sizes.len()).collect();
        axes.sort_by_key(|&axis| (self.sizes[axis] > 1, -self.strides[axis]));
        axes
    }

    pub fn permuted(&self, axes: &[usize]) -> Self {
        let (sizes, strides) =
            axes.iter().map(|&axis| (self.sizes[axis], self.strides[axis])).unzip();
        Self { ty: self.ty, sizes, strides }
    }

    /// With its last two axes exchanged, if it has two.
    pub fn transposed(&self) -> Self {
        let mut axes: Vec<_> = (0..self.sizes.len()).collect();
        axes[self.sizes.len().saturating_sub(2)..].reverse();
        self.permuted(&axes)
    }

    /// Stretched along its axes of size 1, and along leading axes that it lacks.
    pub fn stretched(&self, sizes: &[i64]) -> Result<Self> {
        ensure(self.sizes.len() <= sizes.len())?;
        let (missing, mut strides) = (sizes.len() - self.sizes.len(), vec![0; sizes.len()]);
        for (axis, &size) in self.sizes.iter().enumerate().filter(|(_, size)| **size != 1) {
            ensure(size == sizes[missing + axis])?;
            strides[missing + axis] = self.strides[axis];
        }
        Ok(Self { ty: self.ty, sizes: sizes.into(), strides })
    }

    pub fn bytes(&self) -> u64 {
        self.extent() as u64 * self.ty.bytes() as u64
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
    pub fn broadcast(self, sizes: &[i64]) -> Result<Self> {
        ensure(self.tensor.sizes.len() == sizes.len())?;
        Ok(Self { tensor: self.tensor.stretched(sizes)?, ..self })
    }

    pub fn permuted(&self, axes: &[usize]) -> Self {
        Self { tensor: self.tensor.permuted(axes), ..*self }
    }

    pub fn transposed(&self) -> Self {
        Self { tensor: self.tensor.transposed(), ..*self }
    }

    /// The part with this range of an axis.
    pub fn slice(&self, axis: usize, start: i64, size: i64) -> Self {
        let mut tensor = self.tensor.clone();
        tensor.sizes[axis] = size;
        Self { address: tensor.ty.offset(self.address, start * tensor.strides[axis]), tensor }
    }
}

/// Shares out a buffer of the program's. One that starts at 0 only measures.
pub struct Arena {
    start: u64,
    pub bytes: u64,
}

impl Arena {
    pub fn at(start: u64) -> Self {
        Self { start, bytes: 0 }
    }

    pub fn reserve(&mut self, bytes: u64) -> u64 {
        let address = self.start.wrapping_add(self.bytes);
        self.bytes = self.bytes.saturating_add(bytes.next_multiple_of(256));
        address
    }

    /// A packed tensor.
    pub fn take(&mut self, ty: Type, sizes: &[i64]) -> Result<Data> {
        let tensor = Tensor::packed(ty, sizes.into(), false)?;
        Ok(Data { address: self.reserve(tensor.bytes()), tensor })
    }

    /// Checks that the buffer, of this size, has room for all that was taken.
    pub fn check(&self, bytes: usize) -> Result {
        ensure(self.bytes == 0 || self.start != 0 && self.bytes <= bytes as u64)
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

    pub fn plain(ty: Type) -> Self {
        Self::of(ty, 1.0, 0.0)
    }

    pub fn is_plain(&self) -> bool {
        self.alpha.is(1.0) && self.beta.is_none()
    }
}
