//! Softmax. The "fast" algorithm gets the accurate one.

use library_common::kernel::Val;
use library_common::{Result, Untyped, ensure, enumeration, kernel};

use crate::data::{Blend, Data, Teams};
use crate::handle::Handle;
use crate::tensor::Tensor;

enumeration!(Algorithm { Fast = 0, Accurate = 1, Logarithm = 2 });
enumeration!(Over { Instance = 0, Channels = 1 });

impl Over {
    fn axes(self) -> impl Fn(usize) -> bool + Copy {
        move |axis| axis == 1 || axis > 1 && self == Self::Instance
    }
}

#[rustfmt::skip]
pub fn forward(
    handle: Handle, algorithm: Algorithm, over: Over, alpha: Untyped, x: Tensor, x_at: u64, beta: Untyped, y: Tensor, y_at: u64,
) -> Result {
    ensure(x.sizes == y.sizes)?;
    let (blend, x, is_log) = (Blend::new(&y, alpha, beta)?, Data::new(x, x_at)?, algorithm == Algorithm::Logarithm);
    let ((team, grid), [x, y]) = (Teams::new(&x, over.axes()), [x, Data::new(y, y_at)?].map(|data| data.grouped(over.axes())));
    kernel!("softmax", handle.stream, grid, |team, is_log, blend, x, y| team.each_group(|group| {
        let top = team.fold(Val::constant(x.ty.wide(), f64::NEG_INFINITY), |a, b| a.max(b), |member| x.get(group, member));
        let total = team.sum(x.ty, |member| (x.get(group, member) - top).exp());
        team.each_member(|member| {
            let shifted = x.get(group, member) - top;
            blend.store(y.at(group, member), if is_log { shifted - total.ln() } else { shifted.exp() / total });
        });
    }))
}

#[rustfmt::skip]
pub fn backward(
    handle: Handle, algorithm: Algorithm, over: Over, alpha: Untyped, y: Tensor, y_at: u64,
    dy: Tensor, dy_at: u64, beta: Untyped, dx: Tensor, dx_at: u64,
) -> Result {
    ensure(y.sizes == dy.sizes && y.sizes == dx.sizes)?;
    let (blend, y, is_log) = (Blend::new(&dx, alpha, beta)?, Data::new(y, y_at)?, algorithm == Algorithm::Logarithm);
    let (team, grid) = Teams::new(&y, over.axes());
    let [y, dy, dx] = [y, Data::new(dy, dy_at)?, Data::new(dx, dx_at)?].map(|data| data.grouped(over.axes()));
    kernel!("softmax_backward", handle.stream, grid, |team, is_log, blend, y, dy, dx| team.each_group(|group| {
        let total = team.sum(y.ty, |member| dy.get(group, member) * if is_log { Val::int(1) } else { y.get(group, member) });
        team.each_member(|member| {
            let (y, dy) = (y.get(group, member), dy.get(group, member));
            blend.store(dx.at(group, member), if is_log { dy - y.exp() * total } else { y * (dy - total) });
        });
    }))
}
