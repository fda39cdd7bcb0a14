//! Bounds on the low 32 bits of integers and pointers, from arithmetic alone.

use index_vec::IndexVec;

use crate::ir::lanes::WARP_SIZE;
use crate::ir::{Binary, Cast, Function, Intrinsic, Lanes, Op, Value, reverse_postorder};

/// The least and the greatest value.
pub type Bounds = [u32; 2];

const ANY: Bounds = [0, u32::MAX];

/// A block has at most `threads` threads.
pub fn bounds(function: &Function, threads: u32) -> IndexVec<Value, Bounds> {
    let of_constant = |value| function.constant(value).map_or(ANY, |bits| [bits as u32; 2]);
    let mut bounds: IndexVec<Value, _> = function.insts.indices().map(of_constant).collect();
    for block in reverse_postorder(function) {
        for &value in &function[block].insts {
            let most = function[value].ty.mask() as u32;
            let found = transfer(function, value, &bounds, threads).filter(|it| it[1] <= most);
            bounds[value] = found.unwrap_or([0, most]);
        }
    }
    bounds
}

fn transfer(
    function: &Function,
    value: Value,
    bounds: &IndexVec<Value, Bounds>,
    threads: u32,
) -> Option<Bounds> {
    use Intrinsic::{ThreadX, ThreadY, ThreadZ};
    let (inst, args) = (&function[value], function.args(value));
    let input = |index: usize| bounds[args[index]];
    let from = || function[args[0]].ty;
    // The ends stay the ends if both wrap round equally often.
    let rising = |op: fn(u64, u64) -> u64| {
        let ends = [0, 1].map(|end| op(input(0)[end].into(), input(1)[end].into()));
        (ends[0] >> 32 == ends[1] >> 32).then(|| ends.map(|end| end as u32))
    };
    let distance = || function.constant(args[1]).filter(|&by| by < 32);
    let is_positive = || from().bits <= 32 && input(0)[1] >> (from().bits - 1) == 0;
    match inst.op {
        _ if inst.ty.len > 1 => None,
        Op::Intrinsic(ThreadX | ThreadY | ThreadZ) => Some([0, threads - 1]),
        Op::Lanes(Lanes::Id) => Some([0, WARP_SIZE - 1]),
        Op::Lanes(Lanes::Gather) => Some([0, input(0)[1]]),
        Op::Offset | Op::Binary(Binary::Add) => rising(|a, b| a + b),
        Op::Binary(Binary::Mul) => rising(|a, b| a * b),
        Op::Binary(Binary::Shl) => distance().and_then(|_| rising(|a, by| a << by)),
        Op::Binary(Binary::LShr) if from().bits <= 32 => {
            distance().map(|by| input(0).map(|it| it >> by))
        }
        Op::Binary(Binary::AShr) if is_positive() => {
            distance().map(|by| input(0).map(|it| it >> by))
        }
        Op::Binary(Binary::And) => Some([0, input(0)[1].min(input(1)[1])]),
        Op::Binary(Binary::Or | Binary::Xor) => Some([0, input(0)[1].checked_add(input(1)[1])?]),
        Op::Select => Some([input(1)[0].min(input(2)[0]), input(1)[1].max(input(2)[1])]),
        Op::Cast(Cast::SignExtend) if from().bits >= 32 || is_positive() => Some(input(0)),
        Op::Cast(Cast::Truncate | Cast::ZeroExtend | Cast::ToAddress | Cast::ToPointer) => {
            Some(input(0))
        }
        // A generic address of shared memory has the same low bits as the shared one.
        Op::Cast(Cast::ToSpace) => Some(input(0)),
        _ => None,
    }
}
