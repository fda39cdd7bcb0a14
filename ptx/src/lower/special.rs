//! Special registers.

use super::frame::Frame;
use super::implicit_arguments;
use crate::interface::Hidden;
use crate::ir::lanes::{self, WARP_SIZE};
use crate::ir::{Access, Intrinsic, Space, Ty, Val};
use crate::target::Clock;

/// Offsets among the implicit arguments: three 32-bit block counts, three 16-bit block sizes.
const BLOCK_COUNTS: i64 = 0;
const BLOCK_SIZES: i64 = 12;
/// The offset of `group_segment_size` in a dispatch packet.
const PACKET_SHARED_BYTES: i64 = 28;

/// The message that returns the real-time counter, which runs at 100 MHz.
const GET_REAL_TIME: u32 = 0x83;
const NANOSECONDS_PER_TICK: u32 = 10;
/// The GPU's own cycle counter wraps within a millisecond, so cycles are derived from real time,
/// as if the clock ran at 2.3 GHz.
const CYCLES_PER_TICK: u32 = 23;

/// What follows a register's name.
#[derive(Clone, Copy)]
enum Suffix {
    None,
    /// `.x`, `.y` or `.z`
    Axis,
    /// A number below this, and perhaps `_64`.
    Number(usize),
}

const AXES: [&str; 8] = [".x", ".y", ".z", ".w", ".r", ".g", ".b", ".a"];

type Reader = for<'a> fn(&Frame<'a>, usize) -> Val<'a>;

const ZERO: Reader = |frame, _| frame.b.word(0);
const ONE: Reader = |frame, _| frame.b.word(1);

const REGISTERS: &[(&str, Suffix, Reader)] = &[
    ("%tid", Suffix::Axis, thread),
    ("%ntid", Suffix::Axis, block_size),
    ("%ctaid", Suffix::Axis, block),
    ("%nctaid", Suffix::Axis, block_count),
    ("%laneid", Suffix::None, |frame, _| lanes::lane(frame.b)),
    ("%warpid", Suffix::None, |frame, _| linear_thread(frame) / WARP_SIZE),
    ("%nwarpid", Suffix::None, |frame, _| frame.b.word(64)),
    ("%smid", Suffix::None, ZERO),
    ("%nsmid", Suffix::None, ONE),
    ("%gridid", Suffix::None, |frame, _| frame.b.call(Intrinsic::DispatchId, Ty::I64, [])),
    ("%lanemask_eq", Suffix::None, |frame, _| lane_bit(frame, 1)),
    ("%lanemask_lt", Suffix::None, |frame, _| lane_bit(frame, 1) - 1),
    ("%lanemask_le", Suffix::None, |frame, _| lane_bit(frame, 2) - 1),
    ("%lanemask_ge", Suffix::None, |frame, _| -lane_bit(frame, 1)),
    ("%lanemask_gt", Suffix::None, |frame, _| -lane_bit(frame, 2)),
    ("%clock", Suffix::None, |frame, _| real_time(frame) * CYCLES_PER_TICK),
    ("%clock64", Suffix::None, |frame, _| real_time(frame) * CYCLES_PER_TICK),
    ("%clock_hi", Suffix::None, |frame, _| (real_time(frame) * CYCLES_PER_TICK) >> 32),
    ("%globaltimer", Suffix::None, |frame, _| real_time(frame) * NANOSECONDS_PER_TICK),
    ("%globaltimer_lo", Suffix::None, |frame, _| real_time(frame) * NANOSECONDS_PER_TICK),
    ("%globaltimer_hi", Suffix::None, |frame, _| (real_time(frame) * NANOSECONDS_PER_TICK) >> 32),
    ("%pm", Suffix::Number(8), ZERO),
    ("%envreg", Suffix::Number(32), environment),
    ("%dynamic_smem_size", Suffix::None, dynamic_shared_bytes),
    ("%total_smem_size", Suffix::None, total_shared_bytes),
    ("%aggr_smem_size", Suffix::None, total_shared_bytes),
    ("%reserved_smem_offset_begin", Suffix::None, ZERO),
    ("%reserved_smem_offset_end", Suffix::None, ZERO),
    ("%reserved_smem_offset_cap", Suffix::None, ZERO),
    ("%reserved_smem_offset_", Suffix::Number(2), ZERO),
    ("%current_graph_exec", Suffix::None, ZERO),
    // A cluster is one block.
    ("%is_explicit_cluster", Suffix::None, ZERO),
    ("%clusterid", Suffix::Axis, block),
    ("%nclusterid", Suffix::Axis, block_count),
    ("%cluster_ctaid", Suffix::Axis, ZERO),
    ("%cluster_nctaid", Suffix::Axis, ONE),
    ("%cluster_ctarank", Suffix::None, ZERO),
    ("%cluster_nctarank", Suffix::None, ONE),
];

/// The row for `name`, and its axis or number.
fn find(name: &str) -> Option<(&'static str, Reader, usize)> {
    REGISTERS.iter().find_map(|&(stem, suffix, reader)| {
        let rest = name.strip_prefix(stem)?;
        let index = match suffix {
            Suffix::None => rest.is_empty().then_some(0),
            Suffix::Axis => AXES.iter().position(|&axis| axis == rest).map(|position| position % 4),
            Suffix::Number(count) => {
                rest.trim_end_matches("_64").parse().ok().filter(|&number| number < count)
            }
        };
        match (suffix, index?) {
            (Suffix::Axis, 3) => Some((stem, ZERO, 0)),
            (_, index) => Some((stem, reader, index)),
        }
    })
}

pub fn read<'a>(frame: &Frame<'a>, name: &str) -> Option<Val<'a>> {
    let (_, reader, index) = find(name.starts_with('%').then_some(name)?)?;
    Some(reader(frame, index))
}

/// A register that has axes, named without one. Its fourth element is 0.
pub fn read_vector<'a>(frame: &Frame<'a>, name: &str) -> Option<[Val<'a>; 4]> {
    let (.., reader) =
        REGISTERS.iter().find(|row| matches!(row.1, Suffix::Axis) && row.0 == name)?;
    Some(std::array::from_fn(|axis| if axis < 3 { reader(frame, axis) } else { frame.b.word(0) }))
}

/// The name of a special register without its axis or number, if `name` is one.
pub fn special_register_name(name: &str) -> Option<&'static str> {
    find(name).map(|found| found.0)
}

pub fn special_register_names() -> impl Iterator<Item = &'static str> {
    REGISTERS.iter().map(|row| row.0)
}

fn thread<'a>(frame: &Frame<'a>, axis: usize) -> Val<'a> {
    frame.b.call([Intrinsic::ThreadX, Intrinsic::ThreadY, Intrinsic::ThreadZ][axis], Ty::I32, [])
}

fn block_size<'a>(frame: &Frame<'a>, axis: usize) -> Val<'a> {
    if let Some(extent) = frame.context.kernel.required_threads {
        return frame.b.word(extent[axis]);
    }
    implicit_arguments(frame.b)
        .offset(BLOCK_SIZES + 2 * axis as i64)
        .load(Ty::I16, Access::INVARIANT)
        .to_width(32)
}

/// The first block of this slice and the size of the whole grid, if `axis` is cut into slices.
fn slice<'a>(frame: &Frame<'a>, axis: usize) -> Option<Val<'a>> {
    let is_sliced = axis == 0 && frame.context.options.sliced_grid;
    is_sliced.then(|| frame.context.hidden(frame.b, Hidden::GridSlice).bitcast(Ty::I32.times(2)))
}

fn block<'a>(frame: &Frame<'a>, axis: usize) -> Val<'a> {
    let index =
        frame.b.call([Intrinsic::BlockX, Intrinsic::BlockY, Intrinsic::BlockZ][axis], Ty::I32, []);
    slice(frame, axis).map_or(index, |slice| index + slice.element(0))
}

fn block_count<'a>(frame: &Frame<'a>, axis: usize) -> Val<'a> {
    match slice(frame, axis) {
        Some(slice) => slice.element(1),
        None => implicit_arguments(frame.b)
            .offset(BLOCK_COUNTS + 4 * axis as i64)
            .load(Ty::I32, Access::INVARIANT),
    }
}

/// The thread's position in its block.
pub fn linear_thread<'a>(frame: &Frame<'a>) -> Val<'a> {
    (thread(frame, 2) * block_size(frame, 1) + thread(frame, 1)) * block_size(frame, 0)
        + thread(frame, 0)
}

pub fn warps_in_block<'a>(frame: &Frame<'a>) -> Val<'a> {
    (block_size(frame, 0) * block_size(frame, 1) * block_size(frame, 2) + (WARP_SIZE - 1))
        / WARP_SIZE
}

fn lane_bit<'a>(frame: &Frame<'a>, bit: u32) -> Val<'a> {
    frame.b.word(bit) << lanes::lane(frame.b)
}

fn real_time<'a>(frame: &Frame<'a>) -> Val<'a> {
    match frame.context.options.target.facts.clock {
        Clock::ScalarMemory => frame.b.call(Intrinsic::RealTime, Ty::I64, []),
        Clock::Message => frame.b.call(Intrinsic::Message, Ty::I64, [frame.b.word(GET_REAL_TIME)]),
    }
}

/// Cooperative groups find their grid's workspace in registers 1 (high half) and 2.
fn environment<'a>(frame: &Frame<'a>, number: usize) -> Val<'a> {
    match number {
        1 => frame.context.hidden(frame.b, Hidden::GridWorkspace) >> 32,
        2 => frame.context.hidden(frame.b, Hidden::GridWorkspace),
        _ => frame.b.word(0),
    }
}

fn dynamic_shared_bytes<'a>(frame: &Frame<'a>, _: usize) -> Val<'a> {
    frame.context.hidden(frame.b, Hidden::DynamicSharedBytes).to_width(32)
}

fn total_shared_bytes<'a>(frame: &Frame<'a>, _: usize) -> Val<'a> {
    let packet = frame.b.call(Intrinsic::DispatchPacket, Ty::pointer(Space::Constant), []);
    packet.offset(PACKET_SHARED_BYTES).load(Ty::I32, Access::INVARIANT)
}
