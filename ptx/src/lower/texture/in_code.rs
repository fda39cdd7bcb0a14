//! Sampling in code, for the textures that the hardware cannot sample (docs/textures.md).
//!
//! Addressing and filtering are arithmetic here. Only [`Footprint::fetch`] reads memory. A test for
//! a [`Need`] that the variant lacks is a constant, so the code behind it falls away.

use super::{Position, TEXEL, cube};
use crate::interface::{ImageSupport, Need};
use crate::ir::{Intrinsic, Op, Ty, Val};
use crate::lower::image::{Field, Flag, Record, SIZES};

/// NVIDIA's weights have eight bits.
const STEPS: f64 = 256.0;

fn round_to_steps(fraction: Val) -> Val {
    fraction.fma(STEPS, 0.5).apply(Intrinsic::Floor) * (1.0 / STEPS)
}

/// One of the two texels around a point, along one axis.
#[derive(Clone, Copy)]
struct Side<'a> {
    /// It may lie outside.
    index: Val<'a>,
    /// The texel that the address mode puts there, unless it is the border.
    texel: Val<'a>,
    is_border: Val<'a>,
    weight: Val<'a>,
}

fn sides<'a>(
    position: &Position<'a>,
    record: Record<'a>,
    axis: usize,
    filters: Val<'a>,
) -> [Side<'a>; 2] {
    let (b, mode) = (filters.b, record.address_mode(axis));
    let (size, zero) = (record.get(SIZES[axis]).max(1, false), b.constant(Ty::F32, 0));
    let (repeats, mirrors) =
        (mode.repeats() & b.truth(position.needs(Need::Repeat)), mode.mirrors());
    let offset = position.offsets.as_ref().and_then(|offsets| offsets.get(axis).copied());
    let counts_texels = position.normalized == Some(false);

    // Whole periods go first, while that is exact. Only normalised coordinates repeat.
    let given = position.coordinates.get(axis).copied().unwrap_or(zero);
    let periods = given.unless(mirrors, given * 0.5).apply(Intrinsic::RoundToZero);
    let reduced = given - periods.unless(mirrors, periods * 2.0);
    let texels = given.unless(repeats & b.truth(!counts_texels), reduced)
        * position.scale(record, axis, position.normalized);
    // The limit is beyond any texture, and leaves the index room for an offset.
    let far = f64::from(1 << 24);
    let texels = texels.unless(texels.is_nan(), 0.0).apply_with(Intrinsic::FMax, -far);
    let texels = texels.apply_with(Intrinsic::FMin, far) - filters.select(zero.like(0.5), 0.0);
    let floor = texels.apply(Intrinsic::Floor);
    let weight = filters.select(round_to_steps(texels - floor), 0.0);
    let carries = weight.eq(1.0);
    let first =
        floor.float_to_int(Ty::I32, true) + carries.to_width(32) + offset.unwrap_or(b.word(0));
    let weight = weight.unless(carries, 0.0);

    let period = size << mirrors.to_width(32);
    let side = |index: Val<'a>, weight| {
        // Without an offset, a reduced coordinate is less than two periods away.
        let within = if offset.is_none() && !counts_texels {
            let lowered = index.min(index + period * 2, false);
            lowered.min(lowered - period, false)
        } else {
            let reflected = index.max(!index, true);
            let rest = reflected - reflected / period * period;
            rest.unless(index.is_negative(), period - 1 - rest)
        };
        let repeated = within.min(size * 2 - 1 - within, false);
        let texel = repeats.select(repeated, index.max(0, true).min(size - 1, true));
        Side { index, texel, is_border: mode.has_border() & index.ge(size), weight }
    };
    [side(first, zero.like(1.0) - weight), side(first + 1, weight)]
}

/// A texel that a look-up may use.
struct Tap<'a> {
    /// Its coordinates and its layer, which are inside the texture.
    place: Vec<Val<'a>>,
    is_border: Val<'a>,
    weight: Val<'a>,
    /// It lies off a corner of a seamless cubemap, where there is no texel.
    is_corner: Val<'a>,
}

/// The taps of a look-up. A tap's number has a bit for each axis.
struct Footprint<'a, 'p> {
    position: &'p Position<'a>,
    record: Record<'a>,
    taps: Vec<Tap<'a>>,
}

impl<'a, 'p> Footprint<'a, 'p> {
    fn new(position: &'p Position<'a>, record: Record<'a>, filters: Val<'a>) -> Self {
        // NVIDIA reads a texture of one dimension as one of two, at y = 0.
        let count = position.geometry.axes.max(if position.layer.is_some() { 1 } else { 2 });
        let axes: Vec<_> = (0..count).map(|axis| sides(position, record, axis, filters)).collect();
        let (b, is_seamless) = (filters.b, record.has(Flag::Seamless) & filters);
        let tap = |number: usize| {
            let sides: Vec<_> = (0..count).map(|axis| axes[axis][number >> axis & 1]).collect();
            let mut tap = Tap {
                place: sides[..position.geometry.axes].iter().map(|side| side.texel).collect(),
                is_border: sides.iter().fold(b.truth(false), |any, side| any | side.is_border),
                weight: weight(&axes, number),
                is_corner: b.truth(false),
            };
            match (position.layer, position.face) {
                (Some(layer), Some(face)) => {
                    let (size, [x, y]) =
                        (record.get(Field::Width), [sides[0].index, sides[1].index]);
                    tap.is_corner = is_seamless & x.ge(size) & y.ge(size);
                    tap.place.push(layer);
                    let (next, [x, y]) = cube::across_edge(face, [x, y], size);
                    for (own, across) in tap.place.iter_mut().zip([x, y, layer - face + next]) {
                        *own = own.unless(is_seamless, across);
                    }
                }
                (Some(layer), None) => {
                    tap.place.push(layer.min(record.get(Field::Depth) - 1, false))
                }
                (None, _) => {}
            }
            tap
        };
        let taps = if filters.constant() == Some(0) { 1 } else { 1 << count };
        Self { position, record, taps: (0..taps).map(tap).collect() }
    }

    /// The four channels of each tap. The hardware converts their format.
    fn fetch(&self) -> Vec<Val<'a>> {
        let Self { position, record, ref taps } = *self;
        let b = position.index.b;
        let texels: Vec<_> = taps.iter().map(|_| b.var(b.constant(TEXEL, 0))).collect();
        let set_all = |value: &dyn Fn(&Tap<'a>, Val<'a>) -> Val<'a>| {
            taps.iter().zip(&texels).for_each(|(tap, &var)| b.set(var, value(tap, b.get(var))));
        };
        let is_flat = position.geometry.axes < 3 && position.layer.is_none();
        let is_rows = match (is_flat && position.needs(Need::Rows), position.needs(Need::Images)) {
            _ if position.support == ImageSupport::None => b.truth(true),
            (true, true) => record.has(Flag::Rows),
            (only_rows, _) => b.truth(only_rows),
        };
        let of_rows = |Tap { place, .. }: &Tap<'a>, _| record.element(record.index_of(place));
        let of_image = |Tap { place, .. }: &Tap<'a>, _| {
            let args =
                [&[b.word(0xf)], &place[..], &[record.image(), b.word(0), b.word(0)]].concat();
            b.emit_with(Op::Intrinsic(position.geometry.read), TEXEL, &args)
        };
        b.when(is_rows, || set_all(&of_rows));
        if position.support != ImageSupport::None {
            b.when(!is_rows, || set_all(&of_image));
        }
        if position.needs(Need::Srgb) {
            b.when(record.has(Flag::SrgbInCode), || {
                set_all(&|_, texel| decode_srgb(record, texel))
            });
        }
        set_all(&|tap, texel| texel.unless(tap.is_border, record.border()));
        texels.into_iter().map(|var| b.get(var)).collect()
    }

    /// What each tap of a cubemap gains when a corner's `weight` is shared out. NVIDIA does that in
    /// whole steps, and the face that is looked at takes what is left.
    fn shares(&self, weight: Val<'a>) -> [Val<'a>; 4] {
        let third = round_to_steps(weight * (1.0 / 3.0));
        [0, 1, 2, 3].map(|tap| {
            let own = third.unless(self.taps[tap ^ 3].is_corner, third.fma(-2.0, weight));
            own.unless(self.taps[tap].is_corner, -weight)
        })
    }
}

/// NVIDIA rounds the product of the first two axes' weights to eight bits as well.
fn weight<'a>(axes: &[[Side<'a>; 2]], tap: usize) -> Val<'a> {
    let along = |axis: usize| axes[axis][tap >> axis & 1].weight;
    let [[_, x], [_, y], rest @ ..] = axes else { return along(0) };
    let both = x.weight * y.weight;
    let error = round_to_steps(both) - both;
    let in_plane = along(0).fma(along(1), if matches!(tap & 3, 0 | 3) { error } else { -error });
    if rest.is_empty() { in_plane } else { in_plane * along(2) }
}

/// NVIDIA takes a last channel for alpha, unless it is the only one.
pub fn decode_srgb<'a>(record: Record<'a>, texel: Val<'a>) -> Val<'a> {
    let decode = |encoded: Val<'a>| {
        let power = encoded.fma(1.0 / 1.055, 0.055 / 1.055).apply(Intrinsic::NativeLog2) * 2.4;
        let curve = power.apply(Intrinsic::NativeExp2).unless(encoded.eq(1.0), 1.0);
        curve.unless(encoded.le(0.04045), encoded * (1.0 / 12.92))
    };
    let [red, green, blue, alpha] = [0, 1, 2, 3].map(|channel| texel.element(channel));
    let green = green.unless(record.get(Field::Channels).eq(4), decode(green));
    texel.b.vector(&[decode(red), green, decode(blue), alpha])
}

/// Filters the level that `record` describes.
pub fn sample<'a>(position: &Position<'a>, record: Record<'a>) -> Val<'a> {
    let b = position.index.b;
    let filters = record.filters() & b.truth(position.needs(Need::Filter));
    let footprint = Footprint::new(position, record, filters);
    let (taps, texels) = (&footprint.taps, footprint.fetch());
    let mut weights: Vec<_> = taps.iter().map(|tap| tap.weight).collect();
    if position.face.is_some() && taps.len() > 1 {
        let none = b.constant(Ty::F32, 0);
        let corner = taps.iter().fold(none, |weight, tap| weight.unless(tap.is_corner, tap.weight));
        weights.iter_mut().zip(footprint.shares(corner)).for_each(|(it, share)| *it = *it + share);
    }
    // A texel without weight must not spoil the sum with a NaN.
    let sum = texels.iter().zip(weights).fold(b.constant(TEXEL, 0), |sum, (texel, weight)| {
        sum.unless(weight.ne(0.0), texel.fma(b.vector(&[weight; 4]), sum))
    });
    filters.select(sum, texels[0])
}

/// One channel of the four texels that filtering would use, anticlockwise from the lower left.
/// `signed` is `None` if they are floats.
pub fn gather<'a>(position: &Position<'a>, channel: u32, signed: Option<bool>) -> Val<'a> {
    let b = position.index.b;
    let footprint = Footprint::new(position, position.record, b.truth(true));
    let values: Vec<_> = footprint.fetch().iter().map(|texel| texel.element(channel)).collect();
    let (zero, is_corner) = (b.constant(Ty::F32, 0), |tap: usize| footprint.taps[tap].is_corner);
    let shares = footprint.shares(zero.like(1.0));
    let mean = (0..4).fold(zero, |mean, tap| {
        let value = values[tap];
        let number = signed.map_or(value, |signed| value.bits().int_to_float(Ty::F32, signed));
        number.fma(shares[tap], mean).unless(is_corner(tap), mean)
    });
    let mean = signed.map_or(mean, |signed| {
        mean.apply(Intrinsic::RoundEven).float_to_int(Ty::I32, signed).bitcast(Ty::F32)
    });
    b.vector(&[2, 3, 1, 0].map(|tap| values[tap].unless(is_corner(tap), mean)))
}
