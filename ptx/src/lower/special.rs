//! Special registers.

use super::SharedKey;
use super::frame::Frame;
use crate::interface::Hidden;
use crate::ir::lanes::{self, WARP_SIZE};
use crate::ir::{Intrinsic, Op, Ty, Val, dispatch};
use crate::target::{Clock, HardwareId, Tick};

/// The message that returns the real-time counter.
const GET_REAL_TIME: u32 = 0x83;
const NANOSECONDS_PER_TICK: u32 = 10;
/// The GPU's own cycle counter wraps within a millisecond, so cycles are derived from real time,
/// as if the clock ran at 2.3 GHz.
const CYCLES_PER_TICK: u32 = 23;

/// The hardware's registers that say where a wave runs, each with the fields that name a
/// multiprocessor: its shader engine, its shader array and itself.
const HW_ID: (u32, u32) = (4, 0xff << 8);
const HW_ID1: (u32, u32) = (23, 0b111 << 18 | 1 << 16 | 0b1111 << 10);
const XCC_ID: (u32, u32) = (20, 0b1111);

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

pub const PROCESSOR_REGISTER: &str = "%smid";

const ZERO: Reader = |frame, _| frame.b.word(0);
const ONE: Reader = |frame, _| frame.b.word(1);

const REGISTERS: &[(&str, Suffix, Reader)] = &[
    ("%tid", Suffix::Axis, |frame, axis| dispatch::thread(frame.b, axis)),
    ("%ntid", Suffix::Axis, |frame, axis| frame.context.block_shape().size(frame.b, axis)),
    ("%ctaid", Suffix::Axis, block),
    ("%nctaid", Suffix::Axis, block_count),
    ("%laneid", Suffix::None, |frame, _| lanes::lane(frame.b)),
    ("%warpid", Suffix::None, |frame, _| {
        frame.context.block_shape().linear_thread(frame.b) / WARP_SIZE
    }),
    ("%nwarpid", Suffix::None, |frame, _| frame.b.word(64)),
    (PROCESSOR_REGISTER, Suffix::None, processor),
    ("%nsmid", Suffix::None, |frame, _| {
        frame.context.hidden(frame.b, Hidden::Processors).to_width(32)
    }),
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
    ("%reserved_smem_offset_begin", Suffix::None, |frame, _| reserved_shared(frame, 0)),
    ("%reserved_smem_offset_end", Suffix::None, |frame, _| reserved_shared(frame, 2)),
    ("%reserved_smem_offset_cap", Suffix::None, |frame, _| reserved_shared(frame, 2)),
    ("%reserved_smem_offset_", Suffix::Number(2), reserved_shared),
    ("%current_graph_exec", Suffix::None, |frame, _| {
        frame.context.hidden(frame.b, Hidden::CurrentGraph)
    }),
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

pub fn is_special_register(name: &str) -> bool {
    find(name).is_some() || REGISTERS.iter().any(|&(stem, ..)| stem == name)
}

/// The name of a special register without its axis or number, if `name` is one.
pub fn special_register_name(name: &str) -> Option<&'static str> {
    find(name).map(|found| found.0)
}

pub fn special_register_names() -> impl Iterator<Item = &'static str> {
    REGISTERS.iter().map(|row| row.0)
}

/// The first block of this slice and the size of the whole grid, if `axis` is cut into slices.
fn slice<'a>(frame: &Frame<'a>, axis: usize) -> Option<Val<'a>> {
    let is_sliced = axis == 0 && frame.context.options.variant.sliced_grid;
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
        None => dispatch::block_count(frame.b, axis),
    }
}

fn lane_bit<'a>(frame: &Frame<'a>, bit: u32) -> Val<'a> {
    frame.b.word(bit) << lanes::lane(frame.b)
}

/// The device runtime numbers the multiprocessors, which are RDNA's workgroup processors, and
/// the compute units of other GPUs.
fn processor<'a>(frame: &Frame<'a>, _: usize) -> Val<'a> {
    let (b, context) = (frame.b, frame.context);
    let read = |(register, fields): (u32, u32)| {
        b.call(Intrinsic::ReadRegister, Ty::I32, [b.word(31 << 11 | register)]) & fields
    };
    let hardware = match context.options.target.facts.hardware_id {
        HardwareId::Id => read(HW_ID),
        HardwareId::IdAndDie => read(HW_ID) | read(XCC_ID),
        HardwareId::Id1 => read(HW_ID1),
    };
    let function = context.linked.runtime_function(device_lib::PROCESSOR_SYMBOL);
    let callee = function.and_then(|function| context.reach.position(function));
    hardware.unary(Op::Call(callee.expect("a body that names the register reaches this")), Ty::I32)
}

/// In ticks of 10 nanoseconds.
fn real_time<'a>(frame: &Frame<'a>) -> Val<'a> {
    let (b, facts) = (frame.b, frame.context.options.target.facts);
    let ticks = match facts.clock {
        Clock::ScalarMemory => b.call(Intrinsic::RealTime, Ty::I64, []),
        Clock::Message => b.call(Intrinsic::Message, Ty::I64, [b.word(GET_REAL_TIME)]),
    };
    match facts.tick {
        Tick::TenNanoseconds => ticks,
        Tick::Passed => (ticks * frame.context.hidden(b, Hidden::TickLength)) >> 8,
    }
}

/// Addresses come in pairs of registers, the high half first. Cooperative groups find their grid's
/// workspace in 1 and 2, and only the device runtime sees the others.
fn environment<'a>(frame: &Frame<'a>, number: usize) -> Val<'a> {
    let is_runtime = frame.context.linked.is_in_runtime(frame.id);
    let address = match number {
        1 | 2 => Hidden::GridWorkspace,
        3 | 4 if is_runtime => Hidden::KernelSender,
        5 | 6 if is_runtime => Hidden::GraphSender,
        _ => return frame.b.word(0),
    };
    let address = frame.context.hidden(frame.b, address);
    if number % 2 == 1 { address >> 32 } else { address }
}

/// The address of one half of the shared memory that NVIDIA's driver reserves in each block.
/// Cooperative groups keep the barriers of large tiles in the second.
fn reserved_shared<'a>(frame: &Frame<'a>, half: usize) -> Val<'a> {
    const BYTES: u32 = 1 << 10;
    let start = frame.context.shared(frame.b, SharedKey::Reserved, BYTES, 16);
    start.address() + half as u32 * (BYTES / 2)
}

fn dynamic_shared_bytes<'a>(frame: &Frame<'a>, _: usize) -> Val<'a> {
    frame.context.hidden(frame.b, Hidden::DynamicSharedBytes).to_width(32)
}

fn total_shared_bytes<'a>(frame: &Frame<'a>, _: usize) -> Val<'a> {
    frame.context.hidden(frame.b, Hidden::TotalSharedBytes).to_width(32)
}
