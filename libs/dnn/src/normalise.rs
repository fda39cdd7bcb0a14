//! Batch normalisation. A feature is a channel, or for one mode a channel at one place.

use library_common::handle::Shared;
use library_common::kernel::{Grid, Val, Vector, for_each};
use library_common::{Raw, Result, Untyped, ensure, enumeration, kernel, unsupported};

use crate::data::{Blend, Data, GroupedView, Team, Teams};
use crate::handle::Handle;
use crate::miopen;
use crate::tensor::Tensor;

enumeration!(Mode { PerActivation = 0, Spatial = 1, SpatialPersistent = 2 });

impl Mode {
    /// The axes that a feature's statistics are taken over.
    fn axes(self) -> impl Fn(usize) -> bool + Copy {
        move |axis| axis == 0 || axis > 1 && self != Self::PerActivation
    }

    fn features(self, x: &Tensor) -> Result<Tensor> {
        let sizes = x
            .sizes
            .iter()
            .enumerate()
            .map(|(axis, &size)| if self.axes()(axis) { 1 } else { size });
        Tensor::packed(x.ty.wide(), sizes.collect(), false)
    }

    /// Checks the tensors, and gives the lists of a value for each feature. The first `needed` of
    /// those must be there.
    fn lists<const N: usize>(
        self,
        tensors: &[&Tensor],
        features: &Tensor,
        at: [u64; N],
        needed: usize,
    ) -> Result<[Option<Vector>; N]> {
        let expected = self.features(tensors[0])?;
        ensure(
            tensors.iter().all(|tensor| tensor.sizes == tensors[0].sizes)
                && !at[..needed].contains(&0),
        )?;
        ensure(
            features.ty == expected.ty
                && features.sizes == expected.sizes
                && features.is_packed(false),
        )?;
        Ok(at.map(|address| (address != 0).then(|| Vector::dense(features.ty, address))))
    }
}

pub fn derive(out: Shared<Tensor>, x: Tensor, mode: Mode) -> Result {
    mode.features(&x).map(|features| *out.lock() = features)
}

fn check_unfused(operations: i32) -> Result {
    if operations == 0 { Ok(()) } else { unsupported("a fused activation") }
}

fn inverse_deviation(variance: Val, epsilon: Val) -> Val {
    Val::constant(variance.ty, 1.0) / (variance + epsilon.to(variance.ty)).sqrt()
}

/// The mean and the variance, in two passes so that nothing cancels.
fn statistics(team: Team, x: &GroupedView, feature: Val) -> [Val; 2] {
    let mean = team.sum(x.ty, |member| x.get(feature, member)) / team.members;
    let squares =
        team.sum(x.ty, |member| (x.get(feature, member) - mean) * (x.get(feature, member) - mean));
    [mean, squares / team.members]
}

#[rustfmt::skip]
pub fn infer(
    handle: Handle, mode: Mode, alpha: Untyped, beta: Untyped, x: Tensor, x_at: u64, y: Tensor, y_at: u64,
    features: Tensor, scale: u64, bias: u64, mean: u64, variance: u64, epsilon: f64,
) -> Result {
    mode.lists(&[&x, &y], &features, [scale, bias, mean, variance], 4)?;
    let list = |at| Ok(Data::new(features.clone(), at)?.broadcast(&x.sizes)?.flat());
    let lists = [scale, bias, mean, variance].into_iter().map(list).collect::<Result<Vec<_>>>()?;
    let (blend, grid, y) = (Blend::new(&y, alpha, beta)?, Grid::over(x.elements()), Data::new(y, y_at)?);
    let (count, x, y) = (y.size(x.elements()), Data::new(x, x_at)?.flat(), y.flat());
    kernel!("normalise", handle.stream, grid, |count, blend, epsilon, lists, x, y| for_each(count, |index| {
        let [scale, bias, mean, variance] = [0, 1, 2, 3].map(|which| lists[which].group(index).get(0));
        blend.store(y.group(index), (x.group(index).get(0) - mean) * inverse_deviation(variance, epsilon) * scale + bias);
    }))
}

#[rustfmt::skip]
pub fn train(
    handle: Handle, mode: Mode, alpha: Untyped, beta: Untyped, x: Tensor, x_at: u64, y: Tensor, y_at: u64,
    features: Tensor, scale: u64, bias: u64, momentum: f64, running_mean: u64, running_variance: u64,
    epsilon: f64, saved_mean: u64, saved_inverse: u64,
) -> Result {
    let at = [scale, bias, running_mean, running_variance, saved_mean, saved_inverse];
    let (lists, blend) = (mode.lists(&[&x, &y], &features, at, 2)?, Blend::new(&y, alpha, beta)?);
    let data = [Data::new(x, x_at)?, Data::new(y, y_at)?];
    if mode != Mode::PerActivation && blend.is_plain() && miopen::train(&handle, &data, &features, at, [momentum, epsilon])? {
        return Ok(());
    }
    let ((team, grid), [x, y]) = (Teams::new(&data[0], mode.axes()), data.map(|data| data.grouped(mode.axes())));
    kernel!("normalise_training", handle.stream, grid, |team, blend, momentum, epsilon, lists, x, y| team.each_group(|feature| {
        let [Some(scale), Some(bias), running_mean, running_variance, saved_mean, saved_inverse] = lists else { unreachable!() };
        let [mean, variance] = statistics(team, &x, feature);
        let (inverse, momentum) = (inverse_deviation(variance, epsilon), momentum.to(mean.ty));
        team.each_member(|member| {
            blend.store(y.at(feature, member), (x.get(feature, member) - mean) * inverse * scale.get(feature) + bias.get(feature));
        });
        team.once(|| {
            let unbiased = variance * team.members / (team.members - 1).max(1);
            for (list, new) in [(running_mean, mean), (running_variance, unbiased)] {
                list.inspect(|list| list.set(feature, momentum.eq(1).select(new, list.get(feature) * (-momentum + 1) + new * momentum)));
            }
            for (list, new) in [(saved_mean, mean), (saved_inverse, inverse)] {
                list.inspect(|list| list.set(feature, new));
            }
        });
    }))
}

#[rustfmt::skip]
pub fn train_ex(
    handle: Handle, mode: Mode, operations: i32, alpha: Untyped, beta: Untyped, x: Tensor, x_at: u64, _z: Raw, _z_at: u64,
    y: Tensor, y_at: u64, features: Tensor, scale: u64, bias: u64, momentum: f64, running_mean: u64, running_variance: u64,
    epsilon: f64, saved_mean: u64, saved_inverse: u64, _activation: Raw, _workspace: u64, _: u64, _reserve: u64, _: u64,
) -> Result {
    check_unfused(operations)?;
    train(handle, mode, alpha, beta, x, x_at, y, y_at, features, scale, bias, momentum, running_mean, running_variance, epsilon, saved_mean, saved_inverse)
}

#[rustfmt::skip]
pub fn backward(
    handle: Handle, mode: Mode, alpha: Untyped, beta: Untyped, list_alpha: Untyped, list_beta: Untyped,
    x: Tensor, x_at: u64, dy: Tensor, dy_at: u64, dx: Tensor, dx_at: u64,
    features: Tensor, scale: u64, scale_gradient: u64, bias_gradient: u64, epsilon: f64, saved_mean: u64, saved_inverse: u64,
) -> Result {
    let at = [scale, scale_gradient, bias_gradient, saved_mean, saved_inverse];
    let lists = mode.lists(&[&x, &dy, &dx], &features, at, 3)?;
    let blends = [Blend::new(&dx, alpha, beta)?, Blend::new(&dx, list_alpha, list_beta)?];
    let data = [Data::new(x, x_at)?, Data::new(dy, dy_at)?, Data::new(dx, dx_at)?];
    if mode != Mode::PerActivation && blends.iter().all(Blend::is_plain) && miopen::train_backward(&handle, &data, &features, at, epsilon)? {
        return Ok(());
    }
    let ((team, grid), [x, dy, dx]) = (Teams::new(&data[0], mode.axes()), data.map(|data| data.grouped(mode.axes())));
    kernel!("normalise_backward", handle.stream, grid, |team, blends, epsilon, lists, x, dy, dx| team.each_group(|feature| {
        let [Some(scale), Some(scale_gradient), Some(bias_gradient), saved_mean, saved_inverse] = lists else { unreachable!() };
        let (mean, inverse) = saved_mean.zip(saved_inverse).map_or_else(
            || {
                let [mean, variance] = statistics(team, &x, feature);
                (mean, inverse_deviation(variance, epsilon))
            },
            |(mean, inverse)| (mean.get(feature), inverse.get(feature)),
        );
        let normal = |member| (x.get(feature, member) - mean) * inverse;
        let of_bias = team.sum(x.ty, |member| dy.get(feature, member));
        let of_scale = team.sum(x.ty, |member| dy.get(feature, member) * normal(member));
        team.each_member(|member| {
            let centred = dy.get(feature, member) - (of_bias + normal(member) * of_scale) / team.members;
            blends[0].store(dx.at(feature, member), centred * inverse * scale.get(feature));
        });
        team.once(|| {
            blends[1].store(scale_gradient.at(feature), of_scale);
            blends[1].store(bias_gradient.at(feature), of_bias);
        });
    }))
}

#[rustfmt::skip]
pub fn backward_ex(
    handle: Handle, mode: Mode, operations: i32, alpha: Untyped, beta: Untyped, list_alpha: Untyped, list_beta: Untyped,
    x: Tensor, x_at: u64, _y: Raw, _y_at: u64, dy: Tensor, dy_at: u64, _dz: Raw, _dz_at: u64, dx: Tensor, dx_at: u64,
    features: Tensor, scale: u64, _bias: u64, scale_gradient: u64, bias_gradient: u64, epsilon: f64,
    saved_mean: u64, saved_inverse: u64, _activation: Raw, _workspace: u64, _: u64, _reserve: u64, _: u64,
) -> Result {
    check_unfused(operations)?;
    backward(
        handle, mode, alpha, beta, list_alpha, list_beta, x, x_at, dy, dy_at, dx, dx_at,
        features, scale, scale_gradient, bias_gradient, epsilon, saved_mean, saved_inverse,
    )
}
