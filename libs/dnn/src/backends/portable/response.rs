//! Local response normalisation, across channels.

use kernel_builder::{Grid, Val, for_each, kernel, range};
use library_common::{Result, Stream};

use super::views::GroupedView;
use crate::problem::{Blend, Data, Response, ResponseView};

impl ResponseView {
    /// How many channels a window has before its centre, and after it.
    fn reach(self) -> [Val; 2] {
        [(self.window - 1) / 2, self.window / 2]
    }

    /// What is raised to the power, at one channel of a place.
    fn base(self, x: &GroupedView, channels: Val, place: Val, channel: Val) -> Val {
        let square = |other| x.get(place, other) * x.get(place, other);
        let sum = sum_around(x, channels, channel, self.reach(), square);
        sum * self.alpha.to(sum.ty) / self.window + self.k.to(sum.ty)
    }

    fn factor(self, base: Val) -> Val {
        (-base.ln() * self.beta.to(base.ty)).exp()
    }
}

fn sum_around(
    x: &GroupedView,
    channels: Val,
    channel: Val,
    [before, after]: [Val; 2],
    term: impl FnOnce(Val) -> Val,
) -> Val {
    let (sum, end) = (Val::zero(x.ty.wide()), (channel + after + 1).min(channels));
    range((channel - before).max(0), end, 1, |other| sum.set(sum + term(other)));
    sum
}

/// With `dy`, the result is the gradient of x.
pub fn run(
    stream: Stream,
    response: Response,
    x: &Data,
    dy: Option<&Data>,
    blend: Blend,
    result: &Data,
) -> Result {
    let (elements, channels) = (x.tensor.elements(), x.tensor.sizes[1]);
    let area = if x.tensor.strides[1] == 1 { 1 } else { x.tensor.sizes[2..].iter().product() };
    let sizes = [elements, channels, area].map(|size| x.size(size));
    let grouped = |data: &Data| data.grouped(|axis| axis == 1);
    let (x, dy, result) = (grouped(x), dy.map(grouped), grouped(result));
    kernel!(
        "local_response",
        stream,
        Grid::over(elements),
        |sizes, response, x, dy, blend, result| {
            let [elements, channels, area] = sizes;
            for_each(elements, |index| {
                let (place, channel) =
                    (index / area / channels * area + index % area, index / area % channels);
                let base = |channel| response.base(&x, channels, place, channel);
                let (own, factor) = (x.get(place, channel), response.factor(base(channel)));
                let value = dy.as_ref().map_or(own * factor, |dy| {
                    let [before, after] = response.reach();
                    let others = sum_around(&x, channels, channel, [after, before], |other| {
                        let base = base(other);
                        dy.get(place, other) * x.get(place, other) * response.factor(base) / base
                    });
                    let weight = (response.alpha * response.beta * 2).to(own.ty) / response.window;
                    dy.get(place, channel) * factor - own * others * weight
                });
                blend.store(result.at(place, channel), value);
            });
        }
    )
}
