//! Convolutions, in any of their three directions.

use library_common::{Result, Type, ensure, unsupported};

use super::tensor::Tensor;

/// Which tensor is the result; the other two are read. Its value is that tensor's place in
/// [`Convolution::tensors`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Direction {
    Forward = 2,
    BackwardData = 0,
    BackwardFilter = 1,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Axis {
    /// Before and after.
    pub padding: [i64; 2],
    pub stride: i64,
    pub dilation: i64,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Settings {
    pub axes: Vec<Axis>,
    /// A true convolution turns the filter round, and a cross-correlation does not.
    pub is_flipped: bool,
    pub compute: Type,
    pub groups: i64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { axes: Vec::new(), is_flipped: false, compute: Type::F32, groups: 1 }
    }
}

impl Settings {
    /// The lists are the paddings before and after, the strides and the dilations.
    pub fn change(&mut self, lists: [&[i64]; 4], is_flipped: bool, compute: Type) -> Result {
        let [before, after, strides, dilations] = lists;
        ensure(lists.iter().all(|list| list.len() == before.len()))?;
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
        self.axes = (0..before.len()).map(axis).collect();
        self.is_flipped = is_flipped;
        self.compute = compute;
        Ok(())
    }

    pub fn output(&self, x: &Tensor, filter: &Tensor) -> Result<Vec<i64>> {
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
}
