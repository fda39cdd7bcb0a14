//! Image instructions and formatted buffer accesses.

use super::buffer::Addressing;
use super::{Usage, atomic};
use crate::block::Builder;
use crate::context::Context;
use crate::exec::Translated;
use crate::fault::{Cause, Outcome, stop};
use crate::float::F16;
use crate::image::{self, Format, Location, Point, Sampler, Shape, Swizzle, Texel};
use crate::wave::{LANES, Wave, active, slot};
use vgpu_isa::{
    Access, Buffer, BufferOp, Deferred, Dimension, Direction, Half, Image, ImageOp, Level, Policy,
    Registers,
};

/// How a texel's channels lie in an instruction's registers.
#[derive(Clone, Copy)]
struct Channels {
    first: usize,
    /// The channels that have a place. The places are consecutive.
    mask: u8,
    /// Two places to a register.
    packed: bool,
}

impl Channels {
    fn new(registers: Option<Registers>, mask: u8, packed: bool) -> Self {
        Self { first: registers.map_or(0, slot), mask, packed }
    }

    fn read(self, wave: &Wave, lane: usize, format: Format) -> Texel {
        let mut texel = [0; 4];
        for (place, channel) in active(self.mask.into()).enumerate() {
            texel[channel] = match self.packed {
                true => format
                    .widened((wave.vgprs[self.first + place / 2][lane] >> (place % 2 * 16)) as u16),
                false => wave.vgprs[self.first + place][lane],
            };
        }
        texel
    }

    fn write(self, wave: &mut Wave, lane: usize, format: Format, texel: Texel) {
        for (place, channel) in active(self.mask.into()).enumerate() {
            if self.packed {
                let (register, shift) =
                    (&mut wave.vgprs[self.first + place / 2][lane], place % 2 * 16);
                *register =
                    *register & !(0xffff << shift) | format.narrowed(texel[channel]) << shift;
            } else {
                wave.vgprs[self.first + place][lane] = texel[channel];
            }
        }
    }
}

/// Reads and writes texels of one format.
#[derive(Clone, Copy)]
struct Port {
    usage: Usage,
    format: Format,
    swizzle: Swizzle,
}

impl Port {
    /// The size of the access is not known before the descriptor is.
    fn usage(builder: &Builder, direction: Direction, policy: Policy) -> Usage {
        Usage::new(builder, Access { bytes: 0, half: Half::Whole, direction }, policy)
    }

    fn new(usage: Usage, format: Format, swizzle: Swizzle) -> Self {
        Self { usage: Usage { bytes: format.bytes().into(), ..usage }, format, swizzle }
    }

    #[inline]
    fn stored_channels(self, context: &mut Context, location: Location) -> Outcome<Texel> {
        let mut cached = [0; _];
        let pointer = self.usage.global_pointer(context, &mut cached, location.address)?;
        // SAFETY: the pointer has been checked for a texel.
        let bits = unsafe {
            match self.usage.bytes {
                1 => (pointer as *const u8).read().into(),
                2 => (pointer as *const u16).read_unaligned().into(),
                4 => (pointer as *const u32).read_unaligned().into(),
                8 => (pointer as *const u64).read_unaligned().into(),
                size => {
                    let mut bytes = [0; _];
                    bytes.as_mut_ptr().copy_from(pointer as *const u8, size as usize);
                    u128::from_le_bytes(bytes)
                }
            }
        };
        Ok(self.format.read(bits, location.index))
    }

    /// Outside the image there are zeros.
    fn load(self, context: &mut Context, location: Option<Location>) -> Outcome<Texel> {
        let stored = location.map_or(Ok([0; 4]), |at| self.stored_channels(context, at))?;
        Ok(self.format.swizzled(stored, self.swizzle))
    }

    fn store(self, context: &mut Context, address: Option<u64>, texel: Texel) -> Outcome {
        let Some(address) = address else { return Ok(()) };
        let bytes = self.format.pack(Format::unswizzled(texel, self.swizzle))?.to_le_bytes();
        let pointer = self.usage.global_pointer(context, &mut [0; _], address)?;
        // SAFETY: the pointer has been checked for writing a texel, which has at most 16 bytes.
        unsafe { bytes.as_ptr().copy_to(pointer as *mut u8, self.usage.bytes as usize) };
        context.progress = true;
        Ok(())
    }
}

pub fn formatted_buffer(builder: &mut Builder, instruction: &Buffer) -> Translated {
    let BufferOp::Formatted { store, components, packed } = instruction.op else { return Ok(()) };
    let channels =
        Channels::new(instruction.data.or(instruction.result), (1 << components) - 1, packed);
    let direction = if store { Direction::Store } else { Direction::Load { signed: false } };
    let (addressing, usage) = (
        Addressing::new(builder, instruction),
        Port::usage(builder, direction, instruction.policy),
    );
    let generation = builder.settings.chip.generation;
    builder.step(move |wave, context| {
        if wave.exec() == 0 {
            return Ok(());
        }
        let (format, swizzle) =
            image::buffer_format(&addressing.descriptor(wave).words, generation)?;
        let port = Port::new(usage, format, swizzle);
        let (addresses, in_range) = addressing.locate(wave, port.usage.bytes)?;
        for lane in active(wave.exec()) {
            let address = (in_range >> lane & 1 != 0).then_some(addresses[lane]);
            if store {
                port.store(context, address, channels.read(wave, lane, format))?;
            } else {
                let location = address.map(|address| Location { address, index: 0 });
                channels.write(wave, lane, format, port.load(context, location)?);
            }
        }
        Ok(())
    });
    Ok(())
}

pub fn image(builder: &mut Builder, instruction: &Image) -> Translated {
    let direction = match instruction.op {
        ImageOp::Store => Direction::Store,
        ImageOp::Atomic(operation) => Direction::Atomic(operation),
        _ => Direction::Load { signed: false },
    };
    let (usage, instruction) =
        (Port::usage(builder, direction, instruction.policy), instruction.clone());
    let mask = if instruction.op == ImageOp::Gather { 0xf } else { instruction.channel_mask };
    let channels = Channels::new(instruction.data.or(instruction.result), mask, instruction.packed);
    let generation = builder.settings.chip.generation;
    builder.step(move |wave, context| {
        if wave.exec() == 0 {
            return Ok(());
        }
        let image =
            image::Image::decode(&wave.sgpr_array(instruction.descriptor.first), generation)?;
        let sampler = instruction
            .sampler
            .map(|registers| Sampler::decode(&wave.sgpr_array(registers.first), generation))
            .transpose()?;
        let sampler = sampler.map(|sampler| Sampler {
            unnormalized: sampler.unnormalized || instruction.unnormalized,
            ..sampler
        });
        let request = Request {
            instruction: form_for(&instruction, image.shape)?,
            image,
            port: Port::new(usage, image.format, image.swizzle),
            channels,
        };
        // A lane may need its neighbours' coordinates, so nothing is written before all have been
        // read.
        let mut results = [[0; 4]; LANES];
        for lane in active(wave.exec()) {
            results[lane] = match &sampler {
                Some(sampler) => request.sample(wave, context, lane, sampler)?,
                None => request.access(wave, context, lane)?,
            };
        }
        if let Some(result) = instruction.result {
            let returned = Channels {
                mask: if usage.atomic { (1 << result.count) - 1 } else { mask },
                ..channels
            };
            active(wave.exec())
                .for_each(|lane| returned.write(wave, lane, image.format, results[lane]));
        }
        Ok(())
    });
    Ok(())
}

/// On gfx9 an instruction says only whether its address has a layer. The image's shape says the rest.
fn form_for(instruction: &Image, shape: Shape) -> Outcome<&Image> {
    let Some(Deferred { layered, forms }) = &instruction.deferred else { return Ok(instruction) };
    let dimension = match (shape, layered) {
        (Shape::One | Shape::OneArray, false) => Dimension::One,
        (Shape::One | Shape::OneArray, true) => Dimension::OneArray,
        (Shape::Two | Shape::TwoArray | Shape::Cube, false) => Dimension::Two,
        (Shape::Two | Shape::TwoArray, true) => Dimension::TwoArray,
        (Shape::Cube, true) => Dimension::Cube,
        (Shape::Three, _) => Dimension::Three,
    };
    let form = forms.iter().find(|form| form.dimension == dimension);
    form.map_or_else(|| stop(vgpu_isa::Error::Operand), Ok)
}

/// One image instruction, with its descriptor read.
struct Request<'a> {
    instruction: &'a Image,
    image: image::Image,
    port: Port,
    channels: Channels,
}

impl Request<'_> {
    /// A part of the address, widened to 32 bits. It is a float if there is a sampler.
    fn part(&self, wave: &Wave, lane: usize, index: usize) -> u32 {
        let (register, half) = self.instruction.parts[index];
        let bits = wave.vgprs[usize::from(register)][lane];
        let short = if half == Half::High { bits >> 16 } else { bits & 0xffff };
        match half {
            Half::Whole => bits,
            _ if self.instruction.sampler.is_some() => F16(short as u16).single().to_bits(),
            _ => short,
        }
    }

    fn last_part(&self, wave: &Wave, lane: usize) -> u32 {
        self.part(wave, lane, self.instruction.parts.len() - 1)
    }

    /// x, y, and z or the layer. The instruction says which of them there are; the others are zero.
    fn coordinates(&self, wave: &Wave, lane: usize) -> [u32; 3] {
        let dimension = self.instruction.dimension;
        let skipped =
            if self.instruction.level == Level::Gradients { 2 * dimension.axes() } else { 0 };
        let part = |index| {
            if index < dimension.coordinates() { self.part(wave, lane, skipped + index) } else { 0 }
        };
        if dimension == Dimension::OneArray { [part(0), 0, part(1)] } else { [0, 1, 2].map(part) }
    }

    /// The instructions without a sampler.
    fn access(&self, wave: &Wave, context: &mut Context, lane: usize) -> Outcome<Texel> {
        let level =
            if self.instruction.level == Level::Explicit { self.last_part(wave, lane) } else { 0 };
        if self.instruction.op == ImageOp::Size {
            let [width, height, depth] =
                if level < self.image.levels { self.image.level_size(level) } else { [0; 3] };
            return Ok([
                width,
                if self.instruction.dimension == Dimension::OneArray { depth } else { height },
                depth,
                self.image.levels,
            ]);
        }
        let location = self.image.locate(level, self.coordinates(wave, lane));
        let address = location.map(|location| location.address);
        match (self.instruction.op, address) {
            (ImageOp::Store, _) => self
                .port
                .store(context, address, self.channels.read(wave, lane, self.image.format))
                .map(|()| [0; 4]),
            (ImageOp::Atomic(_), None) => Ok([0; 4]),
            (ImageOp::Atomic(operation), Some(address)) => {
                let words = self.channels.mask.count_ones() / u32::from(operation.operands());
                if u64::from(4 * words) != self.port.usage.bytes {
                    return stop(Cause::Descriptor("its texels differ in size from the atomic"));
                }
                let data = self.channels.read(wave, lane, self.image.format).map(u64::from);
                let operands = if words == 2 {
                    [data[0] | data[1] << 32, data[2] | data[3] << 32]
                } else {
                    [data[0], data[1]]
                };
                let pointer = self.port.usage.global_pointer(context, &mut [0; _], address)?;
                let update = atomic::Update { operation, operands, mode: wave.mode };
                let apply = if words == 2 {
                    atomic::Update::apply::<f64>
                } else {
                    atomic::Update::apply::<f32>
                };
                // SAFETY: the pointer has been checked for writing a texel, and texels are aligned.
                let (old, new) = unsafe { apply(&update, pointer) };
                context.progress |= old != new;
                Ok([old as u32, (old >> 32) as u32, 0, 0])
            }
            _ => self.port.load(context, location),
        }
    }

    fn sample(
        &self,
        wave: &Wave,
        context: &mut Context,
        lane: usize,
        sampler: &Sampler,
    ) -> Outcome<Texel> {
        let (image, dimension) = (&self.image, self.instruction.dimension);
        let coordinates = self.coordinates(wave, lane).map(f32::from_bits);
        let mut point = Point {
            coordinates,
            axes: dimension.axes(),
            layer: coordinates[2].round_ties_even() as u32,
        };
        if dimension == Dimension::Cube {
            if image.shape != Shape::Cube {
                return stop(Cause::Descriptor(
                    "the instruction samples a cube, and the image is not one",
                ));
            }
            // The third coordinate is the face, plus eight for each cube before. Faces repeat, so
            // [1, 2] is as [0, 1].
            point.layer = point.layer / 8 * 6 + point.layer % 8;
            point.coordinates = coordinates.map(|at| if at > 1.0 { at - 1.0 } else { at });
        }
        let level = self.level(wave, lane, sampler);
        let fetch = &mut |location| self.port.stored_channels(context, location);
        let swizzled = |stored| image.format.swizzled(stored, image.swizzle);
        if self.instruction.op == ImageOp::Gather {
            let channel = self.instruction.channel_mask.trailing_zeros() as usize;
            return Ok(sampler
                .gather(image, point, level, fetch)?
                .map(|stored| swizzled(stored)[channel]));
        }
        sampler.sample(image, point, level, fetch).map(swizzled)
    }

    /// The level of detail: the logarithm of how many texels the longer side of a pixel covers.
    fn level(&self, wave: &Wave, lane: usize, sampler: &Sampler) -> f32 {
        let axes = self.instruction.dimension.axes();
        let float = |lane, index| f32::from_bits(self.part(wave, lane, index));
        let derivative = |direction: usize, axis| match self.instruction.level {
            Level::Gradients => float(lane, direction * axes + axis),
            _ => float((lane & !3) + 1 + direction, axis) - float(lane & !3, axis),
        };
        let texels = |direction, axis: usize| {
            derivative(direction, axis)
                * if sampler.unnormalized { 1.0 } else { self.image.size[axis] as f32 }
        };
        let length =
            |direction| (0..axes).map(|axis| texels(direction, axis)).fold(0.0, f32::hypot);
        match self.instruction.level {
            Level::Zero => 0.0,
            Level::Explicit => f32::from_bits(self.last_part(wave, lane)),
            Level::Gradients | Level::Neighbours => length(0).max(length(1)).log2(),
        }
    }
}
