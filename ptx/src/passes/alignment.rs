//! Reports a misaligned access, which is an error on NVIDIA and which AMD's GPUs carry out.
//!
//! Testing every address would slow every kernel. But nearly all addresses are sums of multiples of
//! the thread's position and of the kernel's parameters. They are aligned if the parameters are, and
//! the driver tests those at the launch. So only two kinds of access get a test of their own: one
//! whose sum is misaligned in some thread whatever the parameters, and every access in the variant
//! for a launch with misaligned parameters. What a kernel loads or is passed by a caller is taken to
//! be aligned, so an error that comes from there is missed. No valid access is ever reported.

use std::collections::BTreeMap;

use index_vec::IndexVec;

use super::{Result, ssa};
use crate::Target;
use crate::analysis::Flow;
use crate::interface::{AlignedParameter, Hidden};
use crate::ir::{
    Access, Binary, BlockId, Builder, Cast, FuncId, Function, Intrinsic, Module, Op, Ordering,
    Scope, Space, Terminator, TerminatorKind, Ty, Val, Value, dispatch, reverse_postorder,
};

/// The low bits of an address that are followed. No access needs more than 16 bytes of alignment.
const BITS: u8 = 4;

/// The low bits of a value, as `constant`, plus multiples of `2^known`, plus multiples of `terms`.
#[derive(Clone, Copy, PartialEq)]
struct Residue {
    constant: u8,
    known: u8,
    /// Parameters by their offsets, each shifted left. Any more than these are taken to be aligned.
    terms: [Option<(u16, u8)>; 3],
}

impl Residue {
    const ALIGNED: Self = Self { constant: 0, known: BITS, terms: [None; 3] };
    const COUNTER: Self = Self { known: 0, ..Self::ALIGNED };

    fn constant(bits: u64) -> Self {
        Self { constant: bits as u8, ..Self::ALIGNED }.reduced()
    }

    fn reduced(self) -> Self {
        Self { constant: self.constant & ((1 << self.known) - 1), ..self }
    }

    /// How many low bits are zero if the parameters are aligned.
    fn zeros(self) -> u8 {
        self.known.min(self.constant.trailing_zeros() as u8)
    }

    fn plus(mut self, other: Self) -> Self {
        for (offset, shift) in other.terms.into_iter().flatten() {
            if let Some(term) = self.terms.iter_mut().find(|it| it.is_none_or(|it| it.0 == offset))
            {
                *term = Some((offset, term.map_or(shift, |it| it.1.min(shift))));
            }
        }
        let (constant, known) = (self.constant + other.constant, self.known.min(other.known));
        Self { constant, known, ..self }.reduced()
    }

    fn times(self, factor: u64) -> Self {
        let by = factor.trailing_zeros().min(BITS.into()) as u8;
        let terms = self.terms.into_iter().flatten().filter(|term| term.1 + by < BITS);
        let mut terms = terms.map(|(offset, shift)| (offset, shift + by));
        Self {
            constant: self.constant.wrapping_mul(factor as u8),
            known: BITS.min(self.known + by),
            terms: std::array::from_fn(|_| terms.next()),
        }
        .reduced()
    }

    /// Where one factor is a pitch and the other counts rows, it is the pitch that must be aligned.
    fn product(self, other: Self) -> Self {
        match (self.zeros(), other.zeros()) {
            (BITS, zeros @ ..BITS) => self.times(1 << zeros),
            (zeros @ ..BITS, BITS) => other.times(1 << zeros),
            _ => Self::ALIGNED,
        }
    }

    fn either(self, other: Self) -> Self {
        let known = other.known.min((self.constant ^ other.constant).trailing_zeros() as u8);
        self.plus(Self { constant: 0, known, ..other })
    }
}

pub fn run(module: &mut Module, _: &Target) -> Result {
    let mut parameters = BTreeMap::new();
    let suspects: IndexVec<FuncId, _> = (module.functions.iter())
        .map(|function| match module.checks_alignment {
            true => function.placed().filter(|&it| needed_zeros(function, it) > 0).collect(),
            false => suspects(function, &mut parameters),
        })
        .collect();
    let aligned =
        |(offset, zeros): (u16, u8)| AlignedParameter { offset, mask: (1u8 << zeros) - 1 };
    module.aligned_parameters = parameters.into_iter().map(aligned).collect();
    if suspects.iter().all(Vec::is_empty) {
        return Ok(());
    }
    let hidden = [Hidden::MisalignmentRecord, Hidden::KernelNumber].map(|it| module.add_hidden(it));
    module.change_each(|id, function| match suspects[id].is_empty() {
        true => Ok(()),
        false => check(function, &suspects[id], hidden),
    })
}

/// How many low bits of its address an access needs to be zero. The layout of local and constant
/// memory is partly ours, so accesses to those are left alone.
fn needed_zeros(function: &Function, value: Value) -> u8 {
    let (access, ty) = match function[value].op {
        Op::Load(access) | Op::Atomic(_, access) => (access, function[value].ty),
        Op::Store(access) => (access, function[function.args(value)[1]].ty),
        _ => return 0,
    };
    match function[function.args(value)[0]].ty.space() {
        Some(Space::Global | Space::Shared | Space::Generic) if access.align == 0 => {
            BITS.min(ty.bytes().trailing_zeros() as u8)
        }
        _ => 0,
    }
}

/// The accesses that are misaligned in some thread even if the parameters are aligned. For the others,
/// notes how many low bits of each parameter must be zero.
fn suspects(function: &Function, parameters: &mut BTreeMap<u16, u8>) -> Vec<Value> {
    let accesses = function.placed().map(|value| (value, needed_zeros(function, value)));
    let accesses: Vec<_> = accesses.filter(|&(_, zeros)| zeros > 0).collect();
    if accesses.is_empty() {
        return Vec::new();
    }
    let (flow, mut residues) = (Flow::new(function), function.per_value(None));
    let of = |residues: &IndexVec<Value, Option<Residue>>, value: Value| match function[value].op {
        Op::Constant(bits) => Some(Residue::constant(bits)),
        op if op.is_global() => Some(Residue::ALIGNED),
        _ => residues[value],
    };
    flow.settle(function, &reverse_postorder(function), |value| {
        let inputs = flow.inputs(function, value);
        let new = residue(function, value, inputs, |input| of(&residues, input));
        let old = residues[value];
        // Only a parameter's residue accumulates, since it is what closes a cycle.
        let accumulates = function[value].op == Op::Parameter;
        residues[value] =
            old.filter(|_| accumulates).into_iter().chain(new).reduce(Residue::either);
        residues[value] != old
    });
    let is_suspect = |&(access, zeros): &(Value, u8)| {
        let address = of(&residues, function.args(access)[0]).unwrap_or(Residue::ALIGNED);
        let terms = address.terms.into_iter().flatten().filter(|term| term.1 < zeros);
        for (offset, shift) in terms.filter(|_| address.zeros() >= zeros) {
            let needed = parameters.entry(offset).or_default();
            *needed = (*needed).max(zeros - shift);
        }
        address.zeros() < zeros
    };
    accesses.into_iter().filter(is_suspect).map(|(access, _)| access).collect()
}

fn residue(
    function: &Function,
    value: Value,
    inputs: &[Value],
    of: impl Fn(Value) -> Option<Residue>,
) -> Option<Residue> {
    use Intrinsic::{BlockX, BlockY, BlockZ, ThreadX, ThreadY, ThreadZ};
    let (input, factor) = (|index: usize| of(inputs[index]), || function.constant(inputs[1]));
    Some(match function[value].op {
        _ if function[value].ty.len > 1 || function[value].ty.bits < 8 => Residue::ALIGNED,
        Op::Intrinsic(ThreadX | ThreadY | ThreadZ | BlockX | BlockY | BlockZ) => Residue::COUNTER,
        Op::Load(_) => {
            let term = dispatch::parameter_offset(function, inputs[0]).map(|offset| (offset, 0));
            Residue { terms: [term, None, None], ..Residue::ALIGNED }
        }
        Op::Parameter => inputs.iter().filter_map(|&it| of(it)).reduce(Residue::either)?,
        Op::Select => input(1)?.either(input(2)?),
        Op::Offset | Op::Binary(Binary::Add) => input(0)?.plus(input(1)?),
        Op::Binary(Binary::Sub) => input(0)?.plus(input(1)?.times(u64::MAX)),
        Op::Binary(Binary::Shl) => input(0)?.times(factor().map_or(0, |by| 1 << by.min(63))),
        Op::Binary(Binary::Mul) => match (function.constant(inputs[0]), factor()) {
            (_, Some(factor)) => input(0)?.times(factor),
            (Some(factor), _) => input(1)?.times(factor),
            (None, None) => input(0)?.product(input(1)?),
        },
        Op::Cast(
            Cast::Truncate
            | Cast::ZeroExtend
            | Cast::SignExtend
            | Cast::ToAddress
            | Cast::ToPointer
            | Cast::ToSpace,
        ) => input(0)?,
        _ => Residue::ALIGNED,
    })
}

/// A thread remembers the place of its first misaligned access, and reports it as the function
/// returns. So the tests add no branches.
fn check(function: &mut Function, accesses: &[Value], hidden: [u32; 2]) -> Result {
    let mut is_checked = function.per_value(false);
    accesses.iter().for_each(|&it| is_checked[it] = true);
    let place = function.add_var(Ty::I32);
    Builder::rewrite(
        function,
        |_, value| is_checked.get(value) == Some(&true),
        |b, op, ty, args| {
            let access = b.emit_with(op, ty, args);
            let (mask, at) = {
                let function = b.function();
                ((1u32 << needed_zeros(&function, access.id)) - 1, function[access.id].at.max(1))
            };
            // From the access itself, LLVM 22 would infer that these bits are zero.
            let low_bits = args[0].address().to_width(32).unary(Op::Opaque, Ty::I32);
            let is_misaligned = (low_bits & mask).ne(0);
            b.set(place, b.get(place).unless(is_misaligned & b.get(place).eq(0), at));
            access
        },
    )?;
    let is_return = |&it: &BlockId| function[it].terminator.kind == TerminatorKind::Return;
    let returns: Vec<_> = function.block_ids().filter(is_return).collect();
    let b = Builder::new(std::mem::take(function));
    for block in returns {
        let result = b.function()[block].terminator.operand;
        b.switch_to(block);
        b.when(b.get(place).ne(0), || report(b.get(place), hidden));
        b.close(Terminator::new(TerminatorKind::Return, result, []));
    }
    *function = b.finish();
    ssa::promote_variables(function)
}

/// Writes the context's record of a misaligned access, unless another thread has. The record is
/// the kernel's number above the place.
fn report(place: Val, hidden: [u32; 2]) {
    let [record, kernel] = hidden.map(|index| dispatch::hidden(place.b, index));
    let access = Access::atomic(Ordering::Relaxed, Scope::System);
    let report = kernel << 32 | place.to_width(64);
    record.to_pointer(Space::Global).compare_swap(report.like(0), report, access);
}
