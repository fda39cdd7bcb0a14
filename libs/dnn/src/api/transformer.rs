//! Spatial transformers.

use library_common::{List, Result, Shared, Untyped, ensure, object, unsupported};
use library_types::cudnn::*;

use super::arguments::{DataType, blend, read};
use super::handle::Handle;
use crate::backends::portable::transformer;
use crate::problem::{Data, Tensor};

#[derive(Clone, Default)]
pub struct Descriptor {
    grid: Tensor,
}
object!(Descriptor, InvalidValue, cudnnSpatialTransformerDescriptor_t);

impl Descriptor {
    fn check(&self, x: &Tensor, y: &Tensor) -> Result {
        ensure(
            [x, y, &self.grid].iter().all(|tensor| tensor.sizes.len() == 4 && tensor.ty == x.ty),
        )?;
        ensure(
            x.sizes[..2] == y.sizes[..2]
                && self.grid.sizes == [y.sizes[0], y.sizes[2], y.sizes[3], 2],
        )
    }
}

/// The sizes are those of the output.
pub unsafe fn set(
    descriptor: Shared<Descriptor>,
    sampler: cudnnSamplerType_t,
    DataType(ty): DataType,
    rank: i32,
    sizes: List<i32>,
) -> Result {
    ensure(sampler == CUDNN_SAMPLER_BILINEAR)?;
    let [images, _, height, width] = read(&sizes, rank)?[..] else {
        return unsupported("images that do not have two axes");
    };
    Tensor::packed(ty, vec![images, height, width, 2], false)
        .map(|grid| descriptor.lock().grid = grid)
}

pub fn make_grid(handle: Handle, descriptor: Descriptor, maps: u64, grid: u64) -> Result {
    ensure(maps != 0)?;
    transformer::make_grid(handle.stream(), maps, &Data::new(descriptor.grid, grid)?)
}

pub fn grid_backward(handle: Handle, descriptor: Descriptor, grid: u64, maps: u64) -> Result {
    ensure(maps != 0)?;
    transformer::grid_backward(handle.stream(), &Data::new(descriptor.grid, grid)?, maps)
}

pub unsafe fn sample(
    handle: Handle,
    descriptor: Descriptor,
    alpha: Untyped,
    x: Tensor,
    x_at: u64,
    grid: u64,
    beta: Untyped,
    y: Tensor,
    y_at: u64,
) -> Result {
    descriptor.check(&x, &y).and(ensure(grid != 0))?;
    let blend = blend(&y, alpha, beta)?;
    transformer::sample(handle.stream(), &Data::new(x, x_at)?, grid, blend, &Data::new(y, y_at)?)
}

pub unsafe fn sample_backward(
    handle: Handle,
    descriptor: Descriptor,
    alpha: Untyped,
    x: Tensor,
    x_at: u64,
    beta: Untyped,
    dx: Tensor,
    dx_at: u64,
    grid_alpha: Untyped,
    dy: Tensor,
    dy_at: u64,
    grid: u64,
    grid_beta: Untyped,
    grid_gradient: u64,
) -> Result {
    descriptor.check(&x, &dy)?;
    ensure(dx.sizes == x.sizes && dx.ty == x.ty && grid != 0 && grid_gradient != 0)?;
    let blends = [blend(&dx, alpha, beta)?, blend(&dx, grid_alpha, grid_beta)?];
    let tensors = [Data::new(x, x_at)?, Data::new(dy, dy_at)?, Data::new(dx, dx_at)?];
    transformer::sample_backward(
        &handle.context.queue,
        tensors.each_ref(),
        [grid, grid_gradient],
        blends,
    )
}
