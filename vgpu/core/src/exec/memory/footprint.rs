//! Adds the addresses of each memory instruction to its wave's trace, for the estimate of cycles.

use super::{buffer, flat};
use crate::block::Builder;
use crate::chip::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::exec::Uniform;
use crate::wave::{LANES, Lanes, Wave, active, lanes, slot};
use vgpu_isa::{Access, Buffer, BufferOp, Direction, Ds, DsOp, Instruction, Segment, sgpr};
use vgpu_timing::Space;

/// The space, the lanes' addresses in it, and the lanes that take part.
type Footprint = (Space, Lanes<u64>, u32);

pub fn footprint(builder: &mut Builder, instruction: &Instruction) {
    match *instruction {
        Instruction::ScalarLoad(load) => {
            let extra = Uniform::register(load.offset_register);
            record(builder, load.access, move |wave| {
                let address =
                    wave.sgpr_pair(load.base.first).wrapping_add_signed(load.offset.into());
                (Space::Global, [address.wrapping_add(extra.get(wave) & 0xffff_ffff); LANES], 1)
            });
        }
        Instruction::Ds(ds) => lds(builder, ds),
        Instruction::Flat(access) => {
            let base = Uniform::register(access.scalar_address.map_or(sgpr::NULL, |it| it.first));
            record(builder, access.access, move |wave| {
                let base = base.get(wave).wrapping_add_signed(access.offset.into());
                let addresses = flat::addresses(wave, access.vector_address, base);
                // The first lane speaks for all, as they seldom go to different spaces.
                let aperture = addresses[wave.exec().trailing_zeros() as usize % LANES] >> 32 << 32;
                let space = match (access.segment, aperture) {
                    (Segment::Scratch, _) | (Segment::Flat, PRIVATE_APERTURE) => Space::Scratch,
                    (Segment::Flat, SHARED_APERTURE) => Space::Lds,
                    _ => return (Space::Global, addresses, wave.exec()),
                };
                (space, addresses.map(|address| address & 0xffff_ffff), wave.exec())
            });
        }
        Instruction::Buffer(instruction @ Buffer { op: BufferOp::Untyped(access), .. }) => {
            let addressing = buffer::Addressing::new(builder, &instruction);
            let width = builder.settings.chip.lanes();
            // The access's own step reports a bad one.
            record(builder, access, move |wave| {
                if addressing.descriptor(wave).is_scratch(width) {
                    let offsets = addressing.scratch_offsets(wave, width).unwrap_or_default();
                    return (Space::Scratch, offsets.map(u64::from), wave.exec());
                }
                let (addresses, mask) = addressing.locate(wave, 1).unwrap_or_default();
                (Space::Global, addresses, mask)
            });
        }
        _ => {}
    }
}

fn lds(builder: &mut Builder, instruction: Ds) {
    let Some(register) = instruction.address.map(slot) else { return };
    let mut at = |access, offset: u64| {
        record(builder, access, move |wave| {
            (Space::Lds, lanes(|lane| u64::from(wave.vgprs[register][lane]) + offset), wave.exec())
        })
    };
    match instruction.op {
        DsOp::Single(access) | DsOp::Returning(access) => at(access, instruction.offset.into()),
        DsOp::Pair(access, stride) => {
            for offset in instruction.offset.to_le_bytes() {
                at(access, u64::from(offset) * u64::from(stride) * u64::from(access.bytes));
            }
        }
        // The others have no bank conflicts.
        _ => {}
    }
}

fn record(
    builder: &mut Builder,
    access: Access,
    locate: impl Fn(&Wave) -> Footprint + Send + Sync + 'static,
) {
    let is_atomic = matches!(access.direction, Direction::Atomic(_));
    builder.step(move |wave, context| {
        let (space, addresses, mask) = locate(wave);
        let addresses: Vec<_> = active(mask).map(|lane| addresses[lane]).collect();
        context.shared.traces[wave.index].access(space, &addresses, access.bytes.into(), is_atomic);
        Ok(())
    });
}
