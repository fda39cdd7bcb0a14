//! Surface loads, stores and reductions.
//!
//! PTX addresses a surface by bytes, and AMD's instructions by elements. The driver describes every
//! surface as unsigned integers of its element's size, so the bits pass unchanged. On a GPU without
//! images a surface is plain memory.

use ptx_parser::Type;

use super::image::{FLOAT, Field, Flag, Geometry, HALF, Record, SIGNED_8};
use super::instr::value_type;
use super::table::{Family, form};
use super::{Instr, Lowered, control, rounding};
use crate::ir::lanes;
use crate::ir::{Access, Op, Ordering, Rounding, Scope, Ty, Val};
use crate::target::Images;

pub const FAMILY: Family = Family {
    name: "Surfaces",
    forms: &[
        form("suld b $geometry [ca|cg|cs|cv] [v2|v4] b8|$bits $bounds", "d [a,b]", load),
        form("sust b $geometry ~[wb|cg|cs|wt] [v2|v4] b8|$bits $bounds", "[a,b] c", store),
        form("sust p $geometry [v2|v4] b32 $bounds", "[a,b] c", store_formatted),
        form("sured b and|or|add|min|max 1d|2d|3d b32|$long $bounds", "[a,b] c", reduce),
        form("sured p and|or|add|min|max 1d|2d|3d b32|b64 $bounds", "[a,b] c", reduce),
    ],
    refusals: &[],
};

/// The widest element, and the widest access.
const ELEMENT: Ty = Ty::int(128);

/// Where an access is. AMD's instructions read zero and write nothing outside the surface.
struct Place<'a> {
    record: Record<'a>,
    geometry: Geometry,
    element_bytes: Val<'a>,
    /// In bytes.
    x: Val<'a>,
    /// The other coordinates, then the layer.
    rest: Vec<Val<'a>>,
    images: Images,
    /// It is wholly on the surface.
    is_inside: Val<'a>,
}

impl<'a> Place<'a> {
    /// `bytes` is the size of the access, if it is not one element.
    fn read(i: &Instr<'a>, position: usize, bytes: Option<u32>) -> Lowered<Self> {
        i.frame.context.resources.borrow_mut().abi.uses_surfaces = true;
        let (record, vector) = i.image(position)?;
        let (geometry, vector) = (Geometry::of(i)?, vector.ok_or_else(|| i.wrong_operands())?);
        let layers = usize::from(geometry.is_layered);
        let given = i.leading(vector, layers + geometry.axes)?;
        let mut coordinates =
            given.iter().map(|operand| i.read(operand, Type::S32)).collect::<Lowered<Vec<_>>>()?;
        coordinates.rotate_left(layers);
        let element_bytes = record.get(Field::ElementBytes);
        if bytes.is_none() {
            coordinates[0] = coordinates[0] * element_bytes;
        }
        if bytes > Some(ELEMENT.bytes()) {
            return Err(i.unsupported("an access may have 16 bytes"));
        }
        let size = bytes.map_or(element_bytes, |bytes| i.b.word(bytes));
        let last = |axis| match axis {
            0 => record.get(Field::Width) * element_bytes - size,
            // The layers of a cubemap are its faces.
            _ if axis == geometry.axes => {
                record
                    .get(Field::Depth)
                    .unless(record.has(Flag::Cube), record.get(Field::Depth) * 6)
                    - 1
            }
            1 => record.get(Field::Height).max(1, false) - 1,
            _ => record.get(Field::Depth).max(1, false) - 1,
        };
        if i.has("clamp") {
            for (axis, coordinate) in coordinates.iter_mut().enumerate() {
                *coordinate = coordinate.max(0, true).min(last(axis), true);
            }
        }
        let is_inside = || {
            let inside =
                coordinates.iter().enumerate().map(|(axis, coordinate)| coordinate.le(last(axis)));
            inside.fold(!last(0).is_negative(), |all, this| all & this)
        };
        let images = i.frame.context.options.target.facts.images;
        let is_inside =
            if i.has("trap") || images == Images::None { is_inside() } else { i.b.truth(true) };
        if i.has("trap") {
            i.b.when(!is_inside, || control::trap(i))?;
        }
        Ok(Self {
            record,
            geometry,
            element_bytes,
            x: coordinates.remove(0),
            rest: coordinates,
            images,
            is_inside,
        })
    }

    /// The cache bits with which a load sees what other compute units wrote.
    fn coherent(&self) -> u32 {
        match self.images {
            Images::Instructions { coherent_cache_policy, .. } => coherent_cache_policy,
            Images::None => 0,
        }
    }

    /// The address of the access, if the surface is plain memory.
    fn address(&self) -> Option<Val<'a>> {
        (self.images == Images::None).then(|| {
            let row = self.record.index_of(&[&[self.x.like(0)], &self.rest[..]].concat());
            self.record.buffer().offset_by(row * self.element_bytes + self.x)
        })
    }

    /// The arguments that name the element holding byte `x`.
    fn arguments(&self, x: Val<'a>, cache_policy: u32) -> Vec<Val<'a>> {
        let mut args = vec![x.shift_right(self.element_bytes.trailing_zeros() & 31, true)];
        args.extend(&self.rest);
        args.extend([self.record.image(), x.like(0), x.like(cache_policy)]);
        args
    }

    fn get(&self, x: Val<'a>, cache_policy: u32) -> Val<'a> {
        let args = [vec![x.like(0xf)], self.arguments(x, cache_policy)].concat();
        x.b.emit_with(Op::Intrinsic(self.geometry.read), Ty::F32.times(4), &args).packed()
    }

    fn put(&self, x: Val<'a>, element: Val<'a>) -> Val<'a> {
        let args =
            [vec![element.bitcast(Ty::F32.times(4)), x.like(0xf)], self.arguments(x, 0)].concat();
        x.b.emit_with(Op::Intrinsic(self.geometry.write), Ty::VOID, &args)
    }

    /// Cuts an access of `bytes` at the elements' borders. `visit` gets each piece's position on
    /// the surface, its first bit in the access and in its element, and a mask of its size.
    fn for_pieces(&self, bytes: u32, visit: impl FnOnce(Val<'a>, Val<'a>, Val<'a>, Val<'a>)) {
        let (b, piece) = (self.x.b, self.element_bytes.min(bytes, false));
        let in_bits = |bytes: Val<'a>| (bytes * 8).to_width(ELEMENT.width());
        let mask =
            b.truth(true).resize(ELEMENT.width(), true) >> in_bits(b.word(ELEMENT.bytes()) - piece);
        b.for_each(b.word(bytes), piece, |offset| {
            let x = self.x + offset;
            visit(x, in_bits(offset), in_bits(x & (self.element_bytes - 1)), mask);
        });
    }
}

fn load(i: &Instr) -> Lowered {
    let (b, ty) = (i.b, value_type(i.ty()).times(i.vector_length() as u32));
    let place = Place::read(i, 1, Some(ty.bytes()))?;
    let sees_others = i.pick(&[("ca", false), ("cs", false), ("cg", true), ("cv", true)]);
    let policy = if sees_others == Some(true) { place.coherent() } else { 0 };
    let in_pieces = || {
        let bits = b.var(b.constant(ELEMENT, 0));
        place.for_pieces(ty.bytes(), |x, in_access, in_element, mask| {
            b.set(bits, b.get(bits) | (place.get(x, policy) >> in_element & mask) << in_access);
        });
        b.get(bits).to_width(ty.total_bits())
    };
    let bits = match place.address() {
        Some(address) => {
            let access = if sees_others == Some(true) { Access::VOLATILE } else { Access::PLAIN };
            let load = || address.load(ty, access).packed();
            b.either(place.is_inside, load, || b.constant(Ty::int(ty.total_bits()), 0))
        }
        None => b.either(
            place.element_bytes.eq(ty.bytes()),
            || place.get(place.x, policy).to_width(ty.total_bits()),
            in_pieces,
        ),
    };
    i.write_all(&i.operands[0], i.ty(), &bits.bitcast(ty).elements().collect::<Vec<_>>())
}

fn store(i: &Instr) -> Lowered {
    let b = i.b;
    let value = b.vector(&i.read_all(&i.operands[1], i.ty(), i.vector_length())?);
    let bytes = value.ty.bytes();
    let place = Place::read(i, 0, Some(bytes))?;
    if let Some(address) = place.address() {
        b.when(place.is_inside, || address.store(value, Access::PLAIN));
        return Ok(());
    }
    let bits = value.packed().to_width(ELEMENT.width());
    let is_whole = place.element_bytes.eq(bytes);
    b.when(is_whole, || place.put(place.x, bits));
    b.when(!is_whole, || {
        // Lanes may share an element, so they take turns.
        lanes::for_active_lanes(b, |lane| {
            b.when(lanes::lane(b).eq(lane), || {
                place.for_pieces(bytes, |x, in_access, in_element, mask| {
                    let old = place.get(x, place.coherent());
                    place.put(
                        x,
                        old ^ ((old >> in_element ^ bits >> in_access) & mask) << in_element,
                    );
                    b.fence(Ordering::AcquireRelease, Scope::Device);
                });
            });
            b.word(1) << lane
        });
    });
    Ok(())
}

/// As NVIDIA's surfaces convert: toward zero, and a NaN keeps what fits of its bits.
fn to_half(bits: Val) -> Val {
    let single = bits.bitcast(Ty::F32);
    let nan = bits >> 16 & 0x8000 | 0x7c00 | bits.field(13, 10, false).max(1, false);
    rounding::narrow(single, Ty::F16, Rounding::Zero)
        .bits()
        .to_width(32)
        .unless(single.is_nan(), nan)
}

fn store_formatted(i: &Instr) -> Lowered {
    let place = Place::read(i, 0, None)?;
    let format = place.record.get(Field::Format);
    let width =
        (place.element_bytes * 8) >> (place.record.get(Field::Channels).trailing_zeros() & 31);
    let mask = i.b.word(u32::MAX) >> (-width & 31);
    let mut element = i.b.constant(ELEMENT, 0);
    for (channel, index) in
        i.read_all(&i.operands[1], Type::B32, i.vector_length())?.into_iter().zip(0u32..)
    {
        let integer = format
            .ge(SIGNED_8)
            .select(channel.min(mask >> 1, true).max(!(mask >> 1), true), channel.min(mask, false));
        let half = to_half(channel);
        let converted =
            integer.unless(format.eq(HALF), half).unless(format.eq(FLOAT), channel) & mask;
        let is_present = place.record.get(Field::Channels).gt(index);
        element = element
            | is_present.select(converted, 0).to_width(ELEMENT.width())
                << (width * index).to_width(ELEMENT.width());
    }
    let Some(address) = place.address() else {
        place.put(place.x, element);
        return Ok(());
    };
    for bytes in [1, 2, 4, 8, 16] {
        i.b.when(place.is_inside & place.element_bytes.eq(bytes), || {
            address.store(element.to_width(8 * bytes), Access::PLAIN);
        });
    }
    Ok(())
}

fn reduce(i: &Instr) -> Lowered {
    let (b, value, is_raw) = (i.b, i.source(1)?, i.has("b"));
    let place = Place::read(i, 0, is_raw.then_some(value.ty.bytes()))?;
    let signed =
        if is_raw { b.truth(i.is_signed()) } else { place.record.get(Field::Format).ge(SIGNED_8) };
    let guess = b.var(value.like(0));
    b.repeat(|| {
        let old = b.get(guess);
        let new = i.pick(&[
            ("add", old + value),
            ("and", old & value),
            ("or", old | value),
            ("min", signed.select(old.min(value, true), old.min(value, false))),
        ]);
        let new = new.unwrap_or_else(|| signed.select(old.max(value, true), old.max(value, false)));
        let found = match place.address() {
            Some(address) => {
                let access = Access::atomic(Ordering::Relaxed, Scope::Device);
                b.either(place.is_inside, || address.compare_swap(old, new, access), || old)
            }
            None => {
                let args = [vec![new, old], place.arguments(place.x, 0)].concat();
                b.emit_with(Op::Intrinsic(place.geometry.swap), value.ty, &args)
            }
        };
        b.set(guess, found);
        found.ne(old)
    });
    Ok(())
}
