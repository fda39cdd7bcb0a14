//! Batch normalisation.

use kernel_builder::{Grid, Val, Vector, for_each, kernel};
use library_common::{Result, Stream};

use super::views::{Grouped, GroupedView, Team, Teams};
use crate::problem::{Blend, Data, Gradients, Normalisation, Training};

impl<const N: usize, const L: usize> Normalisation<N, L> {
    fn teams(&self) -> (Teams, Grid) {
        Teams::new(&self.tensors[0], self.feature.axes())
    }

    fn grouped(&self) -> [Grouped; N] {
        self.tensors.each_ref().map(|data| data.grouped(self.feature.axes()))
    }

    fn vectors(&self) -> [Option<Vector>; L] {
        self.lists.map(|address| (address != 0).then(|| Vector::dense(self.list.ty, address)))
    }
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

/// The lists are the scale, the bias, the mean and the variance, each stretched to the size of x.
pub fn infer(
    stream: Stream,
    x: &Data,
    lists: &[Data],
    epsilon: f64,
    blend: Blend,
    y: &Data,
) -> Result {
    let (grid, count) = (Grid::over(x.tensor.elements()), y.size(x.tensor.elements()));
    let lists: Vec<_> = lists.iter().map(Data::flat).collect();
    let (x, y) = (x.flat(), y.flat());
    kernel!("normalise", stream, grid, |count, blend, epsilon, lists, x, y| {
        for_each(count, |index| {
            let [scale, bias, mean, variance] =
                [0, 1, 2, 3].map(|which| lists[which].group(index).get(0));
            let normal = (x.group(index).get(0) - mean) * inverse_deviation(variance, epsilon);
            blend.store(y.group(index), normal * scale + bias);
        })
    })
}

pub fn train(stream: Stream, step: &Training, momentum: f64) -> Result {
    let Training { blend, epsilon, .. } = *step;
    let ((team, grid), lists, [x, y]) = (step.teams(), step.vectors(), step.grouped());
    kernel!("normalise_training", stream, grid, |team, blend, momentum, epsilon, lists, x, y| {
        let [scale, bias, running_mean, running_variance, saved_mean, saved_inverse] = lists;
        let [scale, bias] = [scale, bias].map(|list| list.expect("the interface checks it"));
        team.each_group(|feature| {
            let [mean, variance] = statistics(team, &x, feature);
            let (inverse, momentum) = (inverse_deviation(variance, epsilon), momentum.to(mean.ty));
            team.each_member(|member| {
                let normal = (x.get(feature, member) - mean) * inverse;
                blend.store(y.at(feature, member), normal * scale.get(feature) + bias.get(feature));
            });
            team.once(|| {
                let unbiased = variance * team.members / (team.members - 1).max(1);
                for (list, new) in [(running_mean, mean), (running_variance, unbiased)] {
                    let Some(list) = list else { continue };
                    let mixed = list.get(feature) * (-momentum + 1) + new * momentum;
                    list.set(feature, momentum.eq(1).select(new, mixed));
                }
                for (list, new) in [(saved_mean, mean), (saved_inverse, inverse)] {
                    let Some(list) = list else { continue };
                    list.set(feature, new);
                }
            });
        })
    })
}

/// `list_blend` applies to the gradients of the scale and the bias.
pub fn backward(stream: Stream, step: &Gradients, list_blend: Blend) -> Result {
    let (blends, epsilon) = ([step.blend, list_blend], step.epsilon);
    let ((team, grid), lists, [x, dy, dx]) = (step.teams(), step.vectors(), step.grouped());
    kernel!("normalise_backward", stream, grid, |team, blends, epsilon, lists, x, dy, dx| {
        let [needed @ .., saved_mean, saved_inverse] = lists;
        let [scale, scale_gradient, bias_gradient] =
            needed.map(|list| list.expect("the interface checks it"));
        team.each_group(|feature| {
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
                let centred =
                    dy.get(feature, member) - (of_bias + normal(member) * of_scale) / team.members;
                blends[0].store(dx.at(feature, member), centred * inverse * scale.get(feature));
            });
            team.once(|| {
                blends[1].store(scale_gradient.at(feature), of_scale);
                blends[1].store(bias_gradient.at(feature), of_bias);
            });
        })
    })
}
