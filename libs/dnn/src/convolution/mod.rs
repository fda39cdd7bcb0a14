//! Convolutions, in any of their three directions.

mod kernels;
pub mod legacy;

use library_common::{Result, Type, constant_parameter, ensure, object, unsupported};

use crate::data::{Blend, Data};
use crate::handle::Handle;
use crate::miopen;
use crate::tensor::Tensor;

/// Which tensor is the result. The other two are read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Direction {
    Forward = 2,
    BackwardData = 0,
    BackwardFilter = 1,
}
constant_parameter!(Direction);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Axis {
    /// Before and after.
    pub padding: [i64; 2],
    pub stride: i64,
    pub dilation: i64,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Settings {
    pub(crate) axes: Vec<Axis>,
    /// A true convolution turns the filter round, and a cross-correlation does not.
    pub(crate) is_flipped: bool,
    pub(crate) compute: Type,
    pub(crate) groups: i64,
    /// It allows short cuts, which we need not take.
    pub(crate) math: i32,
}
object!(Settings, InvalidValue);

impl Default for Settings {
    fn default() -> Self {
        Self { axes: Vec::new(), is_flipped: false, compute: Type::F32, groups: 1, math: 0 }
    }
}

impl Settings {
    /// The lists are the paddings before and after, the strides and the dilations.
    pub(crate) fn change(&mut self, lists: [&[i64]; 4], mode: i32, compute: Type) -> Result {
        let [before, after, strides, dilations] = lists;
        ensure(matches!(mode, 0 | 1) && lists.iter().all(|list| list.len() == before.len()))?;
        let in_range =
            |list: &[i64], least| list.iter().all(|value| (least..1 << 24).contains(value));
        ensure(
            in_range(before, 0)
                && in_range(after, 0)
                && in_range(strides, 1)
                && in_range(dilations, 1),
        )?;
        let axis = |i: usize| Axis {
            padding: [before[i], after[i]],
            stride: strides[i],
            dilation: dilations[i],
        };
        (self.axes, self.is_flipped, self.compute) =
            ((0..before.len()).map(axis).collect(), mode == 0, compute);
        Ok(())
    }

    fn output(&self, x: &Tensor, filter: &Tensor) -> Result<Vec<i64>> {
        ensure(
            !self.axes.is_empty()
                && [x.sizes.len(), filter.sizes.len()] == [self.axes.len() + 2; 2],
        )?;
        ensure(
            x.sizes[1] == filter.sizes[1].saturating_mul(self.groups)
                && filter.sizes[0] % self.groups == 0,
        )?;
        let length = |(index, axis): (usize, &Axis)| {
            let reach = (filter.sizes[index + 2] - 1).saturating_mul(axis.dilation) + 1;
            (x.sizes[index + 2] + axis.padding[0] + axis.padding[1] - reach).div_euclid(axis.stride)
                + 1
        };
        Ok([x.sizes[0], filter.sizes[0]]
            .into_iter()
            .chain(self.axes.iter().enumerate().map(length))
            .collect())
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Convolution {
    pub direction: Direction,
    pub settings: Settings,
    /// The input, the filter and the output, or their gradients.
    pub tensors: [Tensor; 3],
}

impl Convolution {
    pub fn new(direction: Direction, settings: Settings, tensors: [Tensor; 3]) -> Result<Self> {
        ensure(settings.output(&tensors[0], &tensors[1])? == tensors[2].sizes)?;
        if !tensors.iter().all(|tensor| tensor.ty.is_float()) {
            return unsupported("a convolution of integers");
        }
        Ok(Self { direction, settings, tensors })
    }

    pub fn result(&self) -> &Tensor {
        &self.tensors[self.direction as usize]
    }

    pub fn run(&self, handle: &Handle, at: [u64; 3], blend: Blend) -> Result {
        let data = |which: usize| Data::new(self.tensors[which].clone(), at[which]);
        let data = [data(0)?, data(1)?, data(2)?];
        if blend.is_plain() && miopen::convolve(handle, self, at)? {
            return Ok(());
        }
        kernels::run(handle.stream, self, &data, blend)
    }
}
