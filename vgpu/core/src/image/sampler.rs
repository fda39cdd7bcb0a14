//! Samplers: from coordinates to texels and their weights.

use super::layout::Layout;
use super::{Image, Location, Texel, set_all};
use crate::Cause;
use crate::fault::Outcome;
use vgpu_isa::Generation;

/// Positions between texels, and between levels, have eight bits.
const STEPS: i64 = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wrap {
    Repeat = 0,
    Mirror = 1,
    Clamp = 2,
    MirrorOnce = 3,
    Border = 6,
    MirrorOnceBorder = 7,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampler {
    pub wrap: [Wrap; 3],
    pub unnormalized: bool,
    /// Whether to interpolate when magnifying, and when minifying.
    pub linear: [bool; 2],
    /// Whether to interpolate between levels; nothing to use only the first.
    pub linear_levels: Option<bool>,
    /// In 256ths of a level.
    pub level_range: [u32; 2],
    pub level_bias: i32,
    /// Transparent black, opaque black or opaque white.
    pub border: u32,
    /// Point sampling cuts coordinates off, where otherwise it first rounds them to eight bits.
    pub truncate: bool,
}

/// Reads the stored channels of a texel.
pub(crate) trait Fetch: FnMut(Location) -> Outcome<Texel> {}

impl<F: FnMut(Location) -> Outcome<Texel>> Fetch for F {}

/// A place to sample.
#[derive(Clone, Copy)]
pub(crate) struct Point {
    pub coordinates: [f32; 3],
    /// How many of the coordinates there are.
    pub axes: usize,
    /// Stands in for the third coordinate if there are fewer.
    pub layer: u32,
}

fn field(word: u32, low: u32, bits: u32) -> u32 {
    word >> low & !(u32::MAX << bits)
}

impl Wrap {
    /// Nothing for the border.
    #[inline]
    fn apply(self, index: i64, size: u32) -> Option<u32> {
        if (0..size.into()).contains(&index) {
            return Some(index as u32);
        }
        let (size, reflected) = (i64::from(size), index.max(!index));
        let index = match self {
            Self::Repeat => index.rem_euclid(size),
            Self::Mirror => (reflected % (2 * size)).min(2 * size - 1 - reflected % (2 * size)),
            Self::Clamp => index.clamp(0, size - 1),
            Self::MirrorOnce => reflected.min(size - 1),
            Self::Border => index,
            Self::MirrorOnceBorder => reflected,
        };
        (0..size).contains(&index).then_some(index as u32)
    }
}

impl Sampler {
    /// The sampler that AMD's runtime makes.
    pub fn new(wrap: Wrap, unnormalized: bool, linear: bool) -> Self {
        Self {
            wrap: [wrap; 3],
            unnormalized,
            linear: [linear; 2],
            linear_levels: None,
            level_range: [0, 4095],
            level_bias: 0,
            border: 0,
            truncate: false,
        }
    }

    pub fn encode(&self, generation: Generation) -> [u32; 4] {
        let ([x, y, z], [magnify, minify]) =
            (self.wrap.map(|wrap| wrap as u32), self.linear.map(u32::from));
        let levels = self.linear_levels.map_or(0, |linear| 1 + u32::from(linear));
        let mut words = [
            x | y << 3
                | z << 6
                | u32::from(self.unnormalized) << 15
                | u32::from(self.truncate) << 27,
            0,
            self.level_bias as u32 & 0x3fff | magnify << 20 | minify << 22 | levels << 26,
            self.border << 30,
        ];
        set_all(&mut words, Layout::of(generation).level_range, self.level_range);
        words
    }

    pub(crate) fn decode(words: &[u32; 4], generation: Generation) -> Result<Self, Cause> {
        use Wrap::*;
        let wrap = |low| {
            let modes = [Repeat, Mirror, Clamp, MirrorOnce, Border, MirrorOnceBorder];
            let mode = modes.into_iter().find(|&mode| mode as u32 == field(words[0], low, 3));
            mode.ok_or(Cause::Unsupported("clamping to half the border"))
        };
        let [magnify, minify, depth, levels] = [20, 22, 24, 26].map(|low| field(words[2], low, 2));
        let refused = [
            (magnify > 1 || minify > 1, "anisotropic filtering"),
            (depth != 0 && depth != magnify + 1, "a filter for depth that differs from the others"),
            (field(words[0], 29, 2) != 0, "a minimum or maximum filter"),
            (words[3] >> 30 == 3, "a border colour from a table"),
        ];
        if let Some((_, feature)) = refused.into_iter().find(|&(asked, _)| asked) {
            return Err(Cause::Unsupported(feature));
        }
        Ok(Self {
            wrap: [wrap(0)?, wrap(3)?, wrap(6)?],
            unnormalized: field(words[0], 15, 1) != 0,
            linear: [magnify == 1, minify == 1],
            linear_levels: (levels != 0).then_some(levels == 2),
            level_range: Layout::of(generation).level_range.map(|field| field.get(words)),
            level_bias: (words[2] << 18) as i32 >> 18,
            border: words[3] >> 30,
            truncate: field(words[0], 27, 1) != 0,
        })
    }

    /// The two texels around the point on each axis, and the weight of the second in 256ths.
    fn footprint(
        &self,
        image: &Image,
        level: u32,
        point: Point,
        linear: bool,
    ) -> [([Option<u32>; 2], i64); 3] {
        let size = image.level_size(level);
        std::array::from_fn(|axis| {
            if axis >= point.axes {
                return ([Some(if axis == 2 { point.layer.min(size[2] - 1) } else { 0 }); 2], 0);
            }
            let scale = if self.unnormalized { 1 } else { size[axis] };
            let steps = (f64::from(point.coordinates[axis]) * f64::from(scale) * STEPS as f64)
                .clamp(-1e15, 1e15);
            let steps =
                if self.truncate && !linear { steps.floor() } else { steps.round_ties_even() }
                    as i64;
            // Texel centres lie at the halves.
            let steps = if linear { steps - STEPS / 2 } else { steps };
            let first = steps.div_euclid(STEPS);
            (
                [first, first + 1].map(|index| self.wrap[axis].apply(index, size[axis])),
                steps.rem_euclid(STEPS) * i64::from(linear),
            )
        })
    }

    #[inline(always)]
    fn texel(
        &self,
        image: &Image,
        level: u32,
        position: [Option<u32>; 3],
        fetch: &mut impl Fetch,
    ) -> Outcome<Texel> {
        let [x, y, z] = position;
        match x.zip(y).zip(z).and_then(|((x, y), z)| image.locate(level, [x, y, z])) {
            Some(location) => fetch(location),
            None => Ok([2, 2, 2, 1].map(|least_border| {
                if self.border >= least_border { image.format.one() } else { 0 }
            })),
        }
    }

    /// The level of detail in 256ths, and whether that magnifies.
    fn detail(&self, image: &Image, level: f32) -> (i64, bool) {
        let steps = (level * STEPS as f32).clamp(-1e6, 1e6).round_ties_even() as i64
            + i64::from(self.level_bias);
        let steps = steps.min(self.level_range[1].into()).max(self.level_range[0].into());
        let last = self.linear_levels.map_or(0, |_| i64::from(image.levels - 1) * STEPS);
        let usable = steps.min(last);
        (
            if self.linear_levels == Some(true) {
                usable
            } else {
                (usable + STEPS / 2) / STEPS * STEPS
            },
            steps == 0,
        )
    }

    /// The stored channels at a point, filtered.
    pub(crate) fn sample(
        &self,
        image: &Image,
        point: Point,
        level: f32,
        fetch: &mut impl Fetch,
    ) -> Outcome<Texel> {
        let (detail, magnifies) = self.detail(image, level);
        let filters = !image.format.is_integer();
        let weights =
            |second: i64| [STEPS - second, second].map(|steps| steps as f64 / STEPS as f64);
        let mut sums = [0.0; 4];
        for (level, level_weight) in
            ((detail / STEPS) as u32..).zip(weights(detail % STEPS * i64::from(filters)))
        {
            if level_weight == 0.0 {
                continue;
            }
            let footprint = self.footprint(
                image,
                level,
                point,
                filters && self.linear[usize::from(!magnifies)],
            );
            // On an axis where the second texel has no weight, there is only the first.
            let sides = |axis: usize| {
                let (indices, second) = footprint[axis];
                (0..1 + usize::from(second != 0))
                    .map(move |side| (indices[side], weights(second)[side]))
            };
            for (z, z_weight) in sides(2) {
                for (y, y_weight) in sides(1) {
                    for (x, x_weight) in sides(0) {
                        let weight = level_weight * x_weight * y_weight * z_weight;
                        let texel = self.texel(image, level, [x, y, z], fetch)?;
                        // A lone texel keeps its bits, be they an integer, a NaN or -0.
                        if weight == 1.0 {
                            return Ok(texel);
                        }
                        for (sum, bits) in sums.iter_mut().zip(texel) {
                            *sum += weight * f64::from(f32::from_bits(bits));
                        }
                    }
                }
            }
        }
        Ok(sums.map(|sum| (sum as f32).to_bits()))
    }

    /// The four texels that bilinear filtering would use, anticlockwise from the lower left.
    pub(crate) fn gather(
        &self,
        image: &Image,
        point: Point,
        level: f32,
        fetch: &mut impl Fetch,
    ) -> Outcome<[Texel; 4]> {
        let level = (self.detail(image, level).0 / STEPS) as u32;
        let [(columns, _), (rows, _), (layers, _)] = self.footprint(image, level, point, true);
        let mut texel = |column: usize, row: usize| {
            self.texel(image, level, [columns[column], rows[row], layers[0]], fetch)
        };
        Ok([texel(0, 1)?, texel(1, 1)?, texel(1, 0)?, texel(0, 0)?])
    }
}
