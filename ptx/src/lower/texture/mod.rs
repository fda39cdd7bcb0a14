//! Texture look-ups.

mod cube;
mod in_code;
pub mod sources;

use ptx_parser::{Operand, OperandKind, Type};

use super::image::{Field, Flag, Geometry, Record, SIZES};
use super::table::{Family, form, refuse};
use super::{Instr, Lowered};
use crate::interface::{ImageSupport, Need, Needs};
use crate::ir::{Intrinsic, Op, Ty, Val};

pub const FAMILY: Family = Family {
    name: "Textures",
    forms: &[
        form(
            "tex ~[base] $geometry|cube|acube v4 $word|f16|f32 s32|f32",
            "d|p [a,c] offset? depth?",
            sample,
        ),
        form(
            "tex ~[base] $geometry|cube|acube v2 f16x2 s32|f32",
            "d|p [a,c] offset? depth?",
            sample,
        ),
        form(
            "tex level $geometry|cube|acube v4 $word|f16|f32 s32|f32",
            "d|p [a,c] lod:1 offset? depth?",
            sample,
        ),
        form(
            "tex level $geometry|cube|acube v2 f16x2 s32|f32",
            "d|p [a,c] lod:1 offset? depth?",
            sample,
        ),
        form(
            "tex grad $geometry|cube|acube v4 $word|f16|f32 s32|f32",
            "d|p [a,c] dx dy offset? depth?",
            sample,
        ),
        form(
            "tex grad $geometry|cube|acube v2 f16x2 s32|f32",
            "d|p [a,c] dx dy offset? depth?",
            sample,
        ),
        form(
            "tld4 r|g|b|a 2d|a2d|cube|acube v4 $word|f32 f32",
            "d|p [a,c] offset? depth?",
            footprint,
        ),
    ],
    refusals: &[refuse("tex.2dms", NO_MULTISAMPLING), refuse("tex.a2dms", NO_MULTISAMPLING)],
};

const NO_MULTISAMPLING: &str = "CUDA cannot create multi-sample textures";
const TEXEL: Ty = Ty::F32.times(4);
const ALL_CHANNELS: u32 = 0xf;

/// Where a look-up reads.
struct Position<'a> {
    record: Record<'a>,
    geometry: Geometry,
    coordinates: Vec<Val<'a>>,
    /// Whether the coordinates run from 0 to 1, if that is not for the texture to say.
    normalized: Option<bool>,
    /// In texels.
    offsets: Option<Vec<Val<'a>>>,
    layer: Option<Val<'a>>,
    /// A cubemap's face, which is also part of the layer.
    face: Option<Val<'a>>,
    /// The element, if the texture turns out to be of linear memory.
    index: Val<'a>,
    /// How far the coordinates move for a unit step of those in the instruction.
    magnification: Val<'a>,
    /// What it takes to sample the textures that the hardware cannot.
    in_code: Needs,
    support: ImageSupport,
}

fn to_float(integer: Val) -> Val {
    integer.int_to_float(Ty::F32, true)
}

impl<'a> Position<'a> {
    /// `extras` is where the optional operands begin.
    fn read(i: &Instr<'a>, extras: usize) -> Lowered<Self> {
        let (record, vector) = i.image(1)?;
        let (geometry, vector) = (Geometry::of(i)?, vector.ok_or_else(|| i.wrong_operands())?);
        let is_cube = i.has("cube") || i.has("acube");
        let layers = usize::from(geometry.is_layered && !i.has("cube"));
        let (layer, given) =
            i.leading(vector, layers + if is_cube { 3 } else { geometry.axes })?.split_at(layers);
        let layer = layer.first().map(|layer| i.read(layer, Type::U32)).transpose()?;
        // An integer names a texel, whose centre is half a unit on.
        let coordinate = |operand| {
            i.read(operand, i.nth_type(1))
                .map(|c| if c.ty.is_int() { to_float(c) + 0.5 } else { c })
        };
        let coordinates = given.iter().map(coordinate).collect::<Lowered<Vec<_>>>()?;
        let offsets = match &i.operands[extras..] {
            [] => None,
            [offsets] if matches!(offsets.kind, OperandKind::Vector(_)) => {
                Some(read_vector(i, offsets, Type::S32, geometry.axes)?)
            }
            _ => {
                return Err(
                    i.unsupported("CUDA cannot create the depth textures that it compares with")
                );
            }
        };
        let normalized = (!i.nth_type(1).is_float()).then_some(false);
        let magnification = coordinates[0].like(1.0);
        let index = i.read(&given[0], i.nth_type(1))?;
        let index = if index.ty.is_int() {
            index
        } else {
            index.apply(Intrinsic::Floor).float_to_int(Ty::I32, true)
        };
        let index = offsets.as_ref().map_or(index, |offsets| index + offsets[0]);
        let position = Self {
            record,
            geometry,
            coordinates,
            normalized,
            offsets,
            layer,
            face: None,
            index,
            magnification,
            in_code: i.frame.context.options.variant.samples_in_code,
            support: i.frame.context.options.target.images(),
        };
        Ok(if is_cube { position.on_cube_face() } else { position })
    }

    fn needs(&self, need: Need) -> bool {
        self.in_code.has(need)
    }

    fn on_cube_face(self) -> Self {
        let cube::Projection { face, major, minor } =
            cube::project([0, 1, 2].map(|axis| self.coordinates[axis]));
        let (magnification, b) = (major.like(0.5) / major, face.b);
        let cube =
            self.layer.map_or(b.word(0), |cube| cube.min(self.record.get(Field::Depth) - 1, false));
        Self {
            coordinates: minor.map(|minor| minor.fma(magnification, 0.5)).to_vec(),
            normalized: Some(true),
            layer: Some(cube * 6 + face),
            face: Some(face),
            magnification,
            ..self
        }
    }

    /// How many texels of `record` a unit step of a coordinate covers.
    fn scale(&self, record: Record<'a>, axis: usize, normalized: Option<bool>) -> Val<'a> {
        let size = to_float(record.get(SIZES[axis]).max(1, false));
        normalized
            .map_or_else(|| record.has(Flag::Normalized), |it| size.b.truth(it))
            .select(size, 1.0)
    }

    /// Runs an image instruction on the level that `record` describes, or `in_code` in its place.
    fn look_up(
        &self,
        intrinsic: Option<Intrinsic>,
        channels: u32,
        record: Record<'a>,
        snaps: Val<'a>,
        in_code: impl FnOnce() -> Val<'a>,
    ) -> Val<'a> {
        let Some(intrinsic) = intrinsic else { return in_code() };
        let (b, mut args) = (snaps.b, vec![snaps.b.word(channels)]);
        for (axis, &coordinate) in self.coordinates.iter().enumerate() {
            let texel = self.scale(record, axis, None).apply(Intrinsic::NativeReciprocal);
            let texels = coordinate * self.scale(record, axis, self.normalized);
            let texels =
                self.offsets.as_ref().map_or(texels, |offsets| texels + to_float(offsets[axis]));
            let is_unchanged = self.normalized.is_none() && self.offsets.is_none();
            // AMD rounds to a fraction of a texel before it picks the nearest, and NVIDIA does not.
            let centre = texels.apply(Intrinsic::Floor).fma(texel, texel * 0.5);
            args.push(snaps.select(centre, if is_unchanged { coordinate } else { texels * texel }));
        }
        args.extend(self.layer.map(|layer| layer.int_to_float(Ty::F32, false)));
        args.extend([record.image(), record.sampler(), b.truth(false), b.word(0), b.word(0)]);
        // The arguments come before the branch, so that look-ups can share what they load.
        let in_hardware = || b.emit_with(Op::Intrinsic(intrinsic), TEXEL, &args);
        if self.in_code.is_empty() {
            return in_hardware();
        }
        b.either(record.has(Flag::SampledInCode), in_code, in_hardware)
    }

    fn sample(&self, record: Record<'a>) -> Val<'a> {
        let in_code = || in_code::sample(self, record);
        let intrinsic = match (self.support, self.geometry.sample) {
            (ImageSupport::Sampling, intrinsic) => Some(intrinsic),
            (ImageSupport::Planes, Intrinsic::Sample1d) => Some(Intrinsic::PlainSample1d),
            (ImageSupport::Planes, Intrinsic::Sample2d) => Some(Intrinsic::PlainSample2d),
            (ImageSupport::Planes | ImageSupport::None, _) => None,
        };
        self.look_up(intrinsic, ALL_CHANNELS, record, !record.filters(), in_code)
    }

    fn sample_level(&self, detail: Val<'a>) -> Val<'a> {
        let (b, record) = (detail.b, self.record);
        let number = |field| record.get(field).bitcast(Ty::F32);
        let last = record.get(Field::Levels) - 1;
        let clamp = |value: Val<'a>, low, high| {
            value.apply_with(Intrinsic::FMax, low).apply_with(Intrinsic::FMin, high)
        };
        let detail = clamp(
            detail + number(Field::LevelBias),
            number(Field::LowestLevel),
            number(Field::HighestLevel),
        );
        let detail = clamp(detail, detail.like(0.0), to_float(last));
        let blends = record.get(Field::BlendsLevels).ne(0);
        let whole = detail.unless(!blends, detail + 0.5).apply(Intrinsic::Floor);
        let (level, fraction) = (whole.float_to_int(Ty::I32, true), detail - whole);
        let finer = self.sample(record.level(level));
        let blend =
            || (self.sample(record.level(level + 1)) - finer).fma(b.vector(&[fraction; 4]), finer);
        b.either(blends & fraction.gt(0.0), blend, || finer)
    }

    /// The level of detail at which the longer of two gradients spans one texel.
    fn detail(&self, gradients: [Vec<Val<'a>>; 2]) -> Val<'a> {
        let squared_length = |gradient: Vec<Val<'a>>| {
            gradient.into_iter().enumerate().fold(
                self.magnification.like(0.0),
                |sum, (axis, step)| {
                    let scale =
                        self.scale(self.record, axis.min(self.geometry.axes - 1), self.normalized);
                    let texels = step * scale * self.magnification;
                    texels.fma(texels, sum)
                },
            )
        };
        let [x, y] = gradients.map(squared_length);
        x.apply_with(Intrinsic::FMax, y).apply(Intrinsic::NativeLog2) * 0.5
    }
}

fn read_vector<'a>(
    i: &Instr<'a>,
    vector: &'a Operand,
    ty: Type,
    count: usize,
) -> Lowered<Vec<Val<'a>>> {
    i.leading(vector, count)?.iter().map(|element| i.read(element, ty)).collect()
}

fn sample(i: &Instr) -> Lowered {
    let b = i.b;
    let texel = if i.has("level") {
        let detail = i.source(2)?;
        Position::read(i, 3)?.sample_level(if detail.ty.is_int() {
            to_float(detail)
        } else {
            detail
        })
    } else if i.has("grad") {
        let position = Position::read(i, 4)?;
        let axes = if i.has("cube") || i.has("acube") { 3 } else { position.geometry.axes };
        let gradient = |operand| read_vector(i, &i.operands[operand], Type::F32, axes);
        position.sample_level(position.detail([gradient(2)?, gradient(3)?]))
    } else {
        let position = Position::read(i, 2)?;
        let record = position.record;
        if i.has("1d") {
            let fetch = || {
                let texel = record.element(position.index);
                if !position.needs(Need::Srgb) {
                    return texel;
                }
                texel.unless(record.has(Flag::SrgbInCode), in_code::decode_srgb(record, texel))
            };
            // The hardware's own check of the index depends on a mode that the runtime sets.
            let fetch = || {
                b.either(position.index.lt(record.get(Field::Width)), fetch, || {
                    b.constant(TEXEL, 0)
                })
            };
            b.either(record.has(Flag::LinearMemory), fetch, || position.sample(record))
        } else {
            position.sample(record)
        }
    };
    let mut channels: Vec<_> = texel.elements().collect();
    channels[3] = channels[3].unless(lacks_alpha(i)?, 0.0);
    write(i, b.vector(&channels))
}

/// Then AMD reads an alpha of one, and NVIDIA of zero.
fn lacks_alpha<'a>(i: &Instr<'a>) -> Lowered<Val<'a>> {
    Ok(i.image(1)?.0.get(Field::Channels).lt(4))
}

fn footprint(i: &Instr) -> Lowered {
    let mut position = Position::read(i, 2)?;
    let gathers = position.support == ImageSupport::Sampling;
    if !gathers {
        // The texture may be one that the hardware samples, whose needs the variant does not know.
        position.in_code.0 |= Need::Images as u8 | Need::Repeat as u8;
    }
    let channel = i.choice(&[("r", 0), ("g", 1), ("b", 2), ("a", 3)])?;
    let intrinsic = if position.geometry.is_layered {
        Intrinsic::Footprint2dArray
    } else {
        Intrinsic::Footprint2d
    };
    let signed = (!i.ty().is_float()).then(|| i.ty() == Type::S32);
    let in_code = || in_code::gather(&position, channel, signed);
    let texels = position.look_up(
        gathers.then_some(intrinsic),
        1 << channel,
        position.record,
        i.b.truth(false),
        in_code,
    );
    write(i, texels.unless(i.b.truth(i.has("a")) & lacks_alpha(i)?, i.b.constant(TEXEL, 0)))
}

/// Integers arrive as the bits of `texel`. There are no sparse textures, so all are resident.
fn write(i: &Instr, texel: Val) -> Lowered {
    let registers = match i.ty() {
        Type::F16 => texel.to_float(Ty::F16),
        Type::F16x2 => texel.to_float(Ty::F16).bitcast(Ty::I32.times(2)),
        _ => texel,
    };
    let (destination, resident) = i.pair(&i.operands[0]);
    i.write_all(destination, i.ty(), &registers.elements().collect::<Vec<_>>())?;
    resident.map_or(Ok(()), |resident| i.write(resident, Type::Pred, i.b.truth(true)))
}
