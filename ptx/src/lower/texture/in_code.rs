//! Sampling in code, for the textures that the hardware cannot sample (docs/textures.md).
//!
//! Addressing and filtering are arithmetic here. Only [`Footprint::fetch`] reads memory.

use super::{Position, TEXEL, cube, to_float};
use crate::ir::{Intrinsic, Op, Ty, Val};
use crate::lower::image::{AddressMode, Field, Flag, Record, SIZES};

/// NVIDIA's weights have eight bits.
const STEPS: f64 = 256.0;

/// The texels around a point, along one axis.
struct Axis<'a> {
    size: Val<'a>,
    mode: AddressMode<'a>,
    /// The first of the two. It may lie outside.
    first: Val<'a>,
    /// That of the second.
    weight: Val<'a>,
}

fn round_to_steps(fraction: Val) -> Val {
    fraction.fma(STEPS, 0.5).apply(Intrinsic::Floor) * (1.0 / STEPS)
}

impl<'a> Axis<'a> {
    fn new(position: &Position<'a>, record: Record<'a>, axis: usize, filters: Val<'a>) -> Self {
        let (size, mode) = (record.get(SIZES[axis]).max(1, false), record.address_mode(axis));
        let (length, zero) = (to_float(size), filters.b.constant(Ty::F32, 0));
        let given = position.coordinates.get(axis).copied().unwrap_or(zero);
        let scale = position.scale(record, axis, position.normalized);
        // Whole periods go first, while that is exact. Only normalised coordinates have any.
        let period = mode.mirrors().select(zero.like(2.0), 1.0);
        let periods =
            (given * mode.mirrors().select(zero.like(0.5), 1.0)).apply(Intrinsic::RoundToZero);
        let texels =
            given.unless(mode.repeats() & scale.eq(length), (-periods).fma(period, given)) * scale;
        let texels = texels.unless(texels.is_nan(), 0.0);
        // Nothing changes this far out, and the index then has room for an offset.
        let far = f64::from(1 << 24);
        let texels = texels.apply_with(Intrinsic::FMax, -far).apply_with(Intrinsic::FMin, far);
        let texels = texels.unless(filters, texels - 0.5);
        let floor = texels.apply(Intrinsic::Floor);
        let weight = filters.select(round_to_steps(texels - floor), 0.0);
        let carries = weight.eq(1.0);
        let offset = position.offsets.as_ref().and_then(|offsets| offsets.get(axis).copied());
        let first = floor.float_to_int(Ty::I32, true) + carries.to_width(32);
        let first = offset.map_or(first, |offset| first + offset);
        Self { size, mode, first, weight: weight.unless(carries, 0.0) }
    }

    /// The texel that stands for `index`, unless the border does.
    fn wrap(&self, index: Val<'a>, is_near: bool) -> Val<'a> {
        let Self { size, mode, .. } = *self;
        let period = size << mode.mirrors().to_width(32);
        let within = if is_near {
            let raised = index + period * 2;
            let lowered = raised.min(raised - period * 2, false);
            lowered.min(lowered - period, false)
        } else {
            let reflected = index.max(!index, true);
            let rest = reflected - reflected / period * period;
            rest.unless(index.is_negative(), period - 1 - rest)
        };
        let repeated = within.min(size * 2 - 1 - within, false);
        mode.repeats().select(repeated, index.max(0, true).min(size - 1, true))
    }
}

/// The texels that a look-up combines. Each is a *tap*, whose number has a bit for each axis.
struct Footprint<'a, 'p> {
    position: &'p Position<'a>,
    record: Record<'a>,
    axes: Vec<Axis<'a>>,
    /// Whether taps beyond a cubemap's face lie on the next one.
    is_seamless: Val<'a>,
}

/// Off a corner of a seamless cubemap there is no texel, and the other three taps stand for it.
#[derive(Clone, Copy)]
struct Corner<'a> {
    exists: Val<'a>,
    tap: Val<'a>,
}

impl<'a> Corner<'a> {
    /// What `tap` gains when the corner's weight is shared out. NVIDIA does that in whole steps,
    /// and gives the remainder to the face that is looked at.
    fn share(self, tap: Val<'a>, weight: Val<'a>) -> Val<'a> {
        let third = weight.fma(STEPS / 3.0, 0.125).apply(Intrinsic::Floor) * (1.0 / STEPS);
        let share = third.unless(tap.eq(self.tap ^ 3), third.fma(-2.0, weight));
        self.exists.select(share.unless(tap.eq(self.tap), -weight), 0.0)
    }
}

impl<'a, 'p> Footprint<'a, 'p> {
    fn new(position: &'p Position<'a>, record: Record<'a>, filters: Val<'a>) -> Self {
        // NVIDIA reads a texture of one dimension as one of two, at y = 0.
        let count = position.geometry.axes.max(if position.layer.is_some() { 1 } else { 2 });
        let axes = (0..count).map(|axis| Axis::new(position, record, axis, filters)).collect();
        Self { position, record, axes, is_seamless: record.has(Flag::Seamless) & filters }
    }

    /// `None` unless the look-up is in a cubemap.
    fn corner(&self) -> Option<Corner<'a>> {
        let (Some(_), [x, y]) = (self.position.face, &self.axes[..]) else { return None };
        let spans_edge = |axis: &Axis<'a>| axis.first.ge(axis.size - 1);
        let outer = |axis: &Axis<'a>| (!axis.first.is_negative()).to_width(32);
        let exists = self.is_seamless & spans_edge(x) & spans_edge(y);
        Some(Corner { exists, tap: outer(x) | outer(y) << 1 })
    }

    /// A tap's four channels.
    fn texel(&self, tap: Val<'a>) -> Val<'a> {
        let (b, record, position) = (tap.b, self.record, self.position);
        // An offset, or an integer coordinate, can be many periods away.
        let is_near = position.offsets.is_none() && position.normalized != Some(false);
        let (mut indices, mut place, mut is_border) = (Vec::new(), Vec::new(), b.truth(false));
        for (bit, axis) in (0..).zip(&self.axes) {
            let index = axis.first + tap.field(bit, 1, false);
            is_border = is_border | axis.mode.has_border() & index.ge(axis.size);
            indices.push(index);
            place.push(axis.wrap(index, is_near));
        }
        place.truncate(position.geometry.axes);
        match (position.layer, position.face) {
            (Some(layer), Some(face)) => {
                let size = self.axes[0].size;
                let (next, [x, y]) = cube::across_edge(face, [indices[0], indices[1]], size);
                place.push(layer);
                for (coordinate, across) in place.iter_mut().zip([x, y, layer - face + next]) {
                    *coordinate = coordinate.unless(self.is_seamless, across);
                }
            }
            (Some(layer), None) => place.push(layer.min(record.get(Field::Depth) - 1, false)),
            (None, _) => {}
        }
        decode_srgb(record, self.fetch(&place)).unless(is_border, record.border())
    }

    /// Reads a texel that is inside the texture. The hardware converts its format.
    fn fetch(&self, texel: &[Val<'a>]) -> Val<'a> {
        let (b, record, geometry) = (texel[0].b, self.record, self.position.geometry);
        let of_image = || {
            let args = [&[b.word(0xf)], texel, &[record.image(), b.word(0), b.word(0)]].concat();
            b.emit_with(Op::Intrinsic(geometry.read), TEXEL, &args)
        };
        let element = match *texel {
            [x] => x,
            [x, y] if !geometry.is_layered => y * record.get(Field::Pitch) + x,
            _ => return of_image(),
        };
        b.either(record.has(Flag::Rows), || record.element(element), of_image)
    }

    /// NVIDIA rounds the product of the first two axes' weights to eight bits as well.
    fn weight(&self, tap: Val<'a>) -> Val<'a> {
        let is_second = |axis: usize| tap.field(axis as u32, 1, false).ne(0);
        let along = |axis: usize| {
            let second = self.axes[axis].weight;
            is_second(axis).select(second, second.like(1.0) - second)
        };
        let [x, y, rest @ ..] = &self.axes[..] else { return along(0) };
        let both = x.weight * y.weight;
        let error = round_to_steps(both) - both;
        let in_plane = along(0).fma(along(1), error.unless(is_second(0) ^ is_second(1), -error));
        if rest.is_empty() { in_plane } else { in_plane * along(2) }
    }
}

/// Applies the sRGB curve where the hardware has not. NVIDIA takes a last channel for alpha, unless
/// it is the only one.
pub fn decode_srgb<'a>(record: Record<'a>, texel: Val<'a>) -> Val<'a> {
    let b = texel.b;
    let decode = |encoded: Val<'a>| {
        let power = encoded.fma(1.0 / 1.055, 0.055 / 1.055).apply(Intrinsic::NativeLog2) * 2.4;
        let curve = power.apply(Intrinsic::NativeExp2).unless(encoded.eq(1.0), 1.0);
        curve.unless(encoded.le(0.04045), encoded * (1.0 / 12.92))
    };
    let decoded = || {
        let [red, green, blue, alpha] = [0, 1, 2, 3].map(|channel| texel.element(channel));
        let green = green.unless(record.get(Field::Channels).eq(4), decode(green));
        b.vector(&[decode(red), green, decode(blue), alpha])
    };
    b.either(record.has(Flag::SrgbInCode), decoded, || texel)
}

/// Filters the level that `record` describes.
pub fn sample<'a>(position: &Position<'a>, record: Record<'a>) -> Val<'a> {
    let (filters, b) = (record.filters(), position.index.b);
    let footprint = Footprint::new(position, record, filters);
    let corner = footprint.corner().map(|corner| (corner, footprint.weight(corner.tap)));
    let sum = b.var(b.constant(TEXEL, 0));
    b.for_each(filters.select(b.word(1 << footprint.axes.len()), 1), b.word(1), |tap| {
        let (texel, weight) = (footprint.texel(tap), footprint.weight(tap));
        let weight = corner.map_or(weight, |(corner, whole)| weight + corner.share(tap, whole));
        // A lone texel keeps its bits, and one without weight cannot spoil the sum with a NaN.
        let added = texel.fma(b.vector(&[weight; 4]), b.get(sum)).unless(weight.eq(1.0), texel);
        b.set(sum, added.unless(weight.eq(0.0), b.get(sum)));
    });
    b.get(sum)
}

/// One channel of the four texels that filtering would use, anticlockwise from the lower left.
/// `signed` is `None` if they are floats.
pub fn gather<'a>(position: &Position<'a>, channel: u32, signed: Option<bool>) -> Val<'a> {
    const TAPS: [u32; 4] = [2, 3, 1, 0];
    let b = position.index.b;
    let footprint = Footprint::new(position, position.record, b.truth(true));
    let zero = b.constant(Ty::F32, 0);
    let found = TAPS.map(|tap| (b.word(tap), b.var(zero)));
    b.for_each(b.word(4), b.word(1), |tap| {
        let value = footprint.texel(tap).element(channel);
        found.iter().for_each(|&(own, var)| b.set(var, b.get(var).unless(tap.eq(own), value)));
    });
    let found = found.map(|(tap, var)| (tap, b.get(var)));
    let Some(corner) = footprint.corner() else { return b.vector(&found.map(|(_, value)| value)) };
    let mean = found.iter().fold(zero, |mean, &(tap, value)| {
        let number = signed.map_or(value, |signed| value.bits().int_to_float(Ty::F32, signed));
        number.fma(corner.share(tap, zero.like(1.0)), mean).unless(tap.eq(corner.tap), mean)
    });
    let mean = signed.map_or(mean, |signed| {
        mean.apply(Intrinsic::RoundEven).float_to_int(Ty::I32, signed).bitcast(Ty::F32)
    });
    b.vector(&found.map(|(tap, value)| value.unless(corner.exists & tap.eq(corner.tap), mean)))
}
