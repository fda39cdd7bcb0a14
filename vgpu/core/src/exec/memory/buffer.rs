//! Accesses through a buffer descriptor, which bounds them: beyond the end, loads give zero and
//! stores are dropped.

use super::transfer::Transfer;
use super::{Usage, flat, scratch};
use crate::block::Builder;
use crate::exec::{Translated, Uniform};
use crate::fault::{Cause, Outcome, stop};
use crate::wave::{LANES, Lanes, Wave};
use vgpu_isa::{Access, Buffer, BufferOp, Direction};

/// The four words of a buffer resource.
#[derive(Clone, Copy)]
pub struct Descriptor {
    pub base: u64,
    stride: u64,
    records: u64,
    pub words: [u32; 4],
}

impl Descriptor {
    #[inline(always)]
    pub fn new(words: [u32; 4]) -> Self {
        let base = u64::from(words[0]) | u64::from(words[1] & 0xffff) << 32;
        Self { base, stride: (words[1] >> 16 & 0x3fff).into(), records: words[2].into(), words }
    }

    /// Whether it interleaves the words of a wave's lanes, as the one for scratch does.
    #[inline(always)]
    pub fn is_scratch(&self, lanes: u32) -> bool {
        let (swizzled, adds_lane) = (self.words[1] >> 31 != 0, self.words[3] & 1 << 23 != 0);
        swizzled && adds_lane && 8 << (self.words[3] >> 21 & 3) == lanes
    }

    /// The size that scalar loads go by.
    pub fn bytes(&self) -> u64 {
        self.records * self.stride.max(1)
    }
}

/// The operands that give each lane's place in the buffer.
#[derive(Clone, Copy)]
pub struct Addressing {
    descriptor: u8,
    index: Option<usize>,
    vector_offset: Option<usize>,
    scalar_offset: Uniform,
    offset: u32,
    /// On gfx9 the instruction chooses the range check, and since then the descriptor does.
    is_gfx9: bool,
}

impl Addressing {
    pub fn new(builder: &Builder, instruction: &Buffer) -> Self {
        let [index, vector_offset] =
            [instruction.index, instruction.vector_offset].map(|number| number.map(usize::from));
        let scalar_offset = Uniform::of(&instruction.scalar_offset).unwrap_or(Uniform::constant(0));
        Self {
            descriptor: instruction.descriptor.first,
            index,
            vector_offset,
            scalar_offset,
            offset: instruction.offset,
            is_gfx9: builder.settings.chip.generation.is_gfx9(),
        }
    }

    #[inline(always)]
    pub fn descriptor(&self, wave: &Wave) -> Descriptor {
        Descriptor::new(wave.sgpr_array(self.descriptor))
    }

    /// Sets the lanes' pointers for an access through the descriptor of scratch.
    fn locate_scratch(&self, wave: &mut Wave, usage: Usage, lanes: u32) -> Outcome {
        if usage.atomic || self.index.is_some() {
            return stop(Cause::Unsupported("an atomic or an index in scratch memory"));
        }
        let offsets = self.scratch_offsets(wave, lanes)?;
        scratch::locate(wave, usage, |lane| offsets[lane])
    }

    /// Each lane's offset into its own scratch memory.
    pub fn scratch_offsets(&self, wave: &Wave, lanes: u32) -> Outcome<Lanes> {
        // The scalar offset counts the bytes of all lanes.
        let address = self.descriptor(wave).base + u64::from(self.scalar_offset.get(wave) as u32);
        let common = scratch::lane_offset(wave, address, lanes)?.wrapping_add(self.offset);
        let offsets = self.vector_offset.map_or([0; LANES], |number| wave.vgprs[number]);
        Ok(offsets.map(|offset| offset.wrapping_add(common)))
    }

    /// Each lane's address, and the active lanes for which `bytes` bytes from there are in range.
    #[inline(always)]
    pub fn locate(&self, wave: &Wave, bytes: u64) -> Outcome<(Lanes<u64>, u32)> {
        let Descriptor { base, stride, records, words } = self.descriptor(wave);
        if words[1] >> 30 != 0 || words[3] & 1 << 23 != 0 {
            return stop(Cause::Unsupported("a swizzled or lane-indexed buffer"));
        }
        let register =
            |number: Option<usize>| number.map_or(&[0; LANES], |number| &wave.vgprs[number]);
        let (indices, offsets) = (register(self.index), register(self.vector_offset));
        let scalar_offset = u64::from(self.scalar_offset.get(wave) as u32);
        // The range check: a limit on the index, and one on the end of the access within the record
        // or the buffer.
        let (index_limit, end_limit) = match words[3] >> 28 & 3 {
            _ if self.is_gfx9 && self.index.is_some() && stride != 0 => (records, u64::MAX),
            // The manual leaves the scalar offset out, but rocBLAS depends on its counting.
            _ if self.is_gfx9 => (u64::MAX, records.saturating_sub(scalar_offset)),
            0 => (records, stride),
            1 => (records, u64::MAX),
            2 => (if records == 0 { 0 } else { u64::MAX }, u64::MAX),
            _ => (u64::MAX, records.saturating_sub(scalar_offset)),
        };
        let (mut addresses, mut in_range) = ([0; LANES], 0);
        for lane in 0..LANES {
            // The sum does not wrap, so an offset of -1 is out of range for every word.
            let (index, offset) =
                (u64::from(indices[lane]), u64::from(offsets[lane]) + u64::from(self.offset));
            addresses[lane] = base + scalar_offset + index * stride + offset;
            in_range |= u32::from((index < index_limit) & (offset + bytes <= end_limit)) << lane;
        }
        Ok((addresses, in_range & wave.exec()))
    }
}

pub fn buffer(builder: &mut Builder, instruction: &Buffer) -> Translated {
    let BufferOp::Untyped(access) = instruction.op else {
        return super::image::formatted_buffer(builder, instruction);
    };
    let mut addressing = Addressing::new(builder, instruction);
    let whole = Transfer::new(access, instruction.result, instruction.data, instruction.policy);
    // The range is checked for each dword on its own, except in an atomic.
    let parts = if matches!(access.direction, Direction::Atomic(_)) {
        1
    } else {
        usize::from(access.registers())
    };
    let access = Access { bytes: access.bytes / parts as u8, ..access };
    if parts > 1 {
        // A result may replace a register of the address before the last dword is loaded.
        let held = builder.temporary(2);
        for (register, held) in
            [&mut addressing.index, &mut addressing.vector_offset].into_iter().zip(held..)
        {
            if let Some(number) = register.as_mut().map(|number| std::mem::replace(number, held)) {
                builder.update(move |wave| wave.vgprs[held] = wave.vgprs[number]);
            }
        }
    }
    let usage = Usage::new(builder, access, instruction.policy);
    let lanes = builder.settings.chip.lanes();
    for part in 0..parts {
        let addressing = Addressing { offset: addressing.offset + 4 * part as u32, ..addressing };
        builder.wide_step(
            #[inline(always)]
            move |wave, context, _| {
                if addressing.descriptor(wave).is_scratch(lanes) {
                    return addressing.locate_scratch(wave, usage, lanes);
                }
                let (addresses, mask) = addressing.locate(wave, usage.bytes)?;
                flat::global(wave, context, usage, &addresses, mask)
            },
        );
        let (result, data) =
            (whole.result.map(|first| first + part), whole.data.map(|first| first + part));
        Transfer { access, result, data, ..whole }.emit(builder);
    }
    Ok(())
}
