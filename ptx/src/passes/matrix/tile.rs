//! Tiles in memory, as `ldmatrix` and `wmma.load` name them.

use crate::ir::{Access, Binary, Cast, Lanes, Op, Rows, Space, Ty, Val, lanes};

/// How deep an address is searched for its constant part.
const SUM_DEPTH: u32 = 8;

/// Eight rows of 16 bytes in memory.
#[derive(Clone, Copy)]
pub struct Tile<'b> {
    pub rows: Rows,
    pub transposed: bool,
    pub pointer: Val<'b>,
    stride: Option<Val<'b>>,
}

/// A shared address as a sum. Addresses that differ only in the rest exchange their terms once.
#[derive(Default)]
struct Sum<'b> {
    terms: Vec<Val<'b>>,
    variable: Option<Val<'b>>,
    bytes: i32,
}

impl<'b> Sum<'b> {
    /// Only the low 32 bits count, which are the same in a generic address.
    fn add(&mut self, value: Val<'b>, depth: u32) {
        let (b, op) = (value.b, value.b.function()[value.id].op);
        let arg = |index: usize| b.function().args(value.id).get(index).map(|&arg| b.val(arg));
        let args = [arg(0), arg(1)];
        let is_sum = match (op, args) {
            (Op::Offset | Op::Binary(Binary::Add), _) => true,
            (Op::Binary(Binary::Or), [Some(left), Some(right)]) => {
                right.constant().is_some_and(|bits| bits & possible_bits(left) == 0)
            }
            (
                Op::Cast(
                    Cast::ToPointer
                    | Cast::ToAddress
                    | Cast::ToSpace
                    | Cast::Truncate
                    | Cast::ZeroExtend,
                ),
                [Some(from), _],
            ) => from.ty.bits >= 32,
            _ => false,
        };
        match op {
            _ if is_sum && depth > 0 => {
                args.into_iter().flatten().for_each(|arg| self.add(arg, depth - 1))
            }
            Op::Constant(bits) => self.bytes = self.bytes.wrapping_add(bits as i32),
            Op::Shared(_) if self.variable.is_none() => self.variable = Some(value),
            _ => self.terms.push(value),
        }
    }
}

fn possible_bits(value: Val) -> u64 {
    let function = value.b.function();
    match (function[value.id].op, function.args(value.id)) {
        (Op::Lanes(Lanes::Id), _) => Some((lanes::WARP_SIZE - 1).into()),
        (Op::Binary(Binary::And), &[_, mask]) => function.constant(mask),
        (Op::Binary(Binary::Shl), &[_, by]) => {
            function.constant(by).map(|by| u64::MAX << (by & 63))
        }
        _ => None,
    }
    .unwrap_or(u64::MAX)
}

impl<'b> Tile<'b> {
    pub fn new(rows: Rows, transposed: bool, args: &[Val<'b>]) -> Self {
        Self { rows, transposed, pointer: args[0], stride: args.get(1).copied() }
    }

    /// The address of a row, as a pointer and a constant to add.
    pub fn row(self, row: Val<'b>) -> (Val<'b>, i64) {
        let Rows::InLanes(first) = self.rows else {
            return (self.pointer.offset_by(self.stride.map_or(row, |stride| row * stride)), 0);
        };
        let mut sum = Sum::default();
        sum.add(self.pointer, SUM_DEPTH);
        sum.terms.sort_by_key(|term| term.id);
        let total = |total, &term: &Val<'b>| {
            total + if term.ty.is_int() { term } else { term.address() }.to_width(32)
        };
        let varying = row.b.reusing(|| sum.terms.iter().fold(row.like(0), total));
        let varying = lanes::gather(varying, row + u32::from(first));
        let pointer = sum
            .variable
            .map_or_else(|| varying.to_pointer(Space::Shared), |start| start.offset_by(varying));
        (pointer, sum.bytes.into())
    }

    /// This lane's register, in PTX's layout.
    pub fn load(self) -> Val<'b> {
        let (b, lane) = (self.pointer.b, lanes::lane(self.pointer.b));
        let at = |row, column| {
            let (pointer, bytes) = self.row(row);
            Val::offset_by(pointer, column).offset(bytes)
        };
        if !self.transposed {
            return at(lane >> 2, (lane & 3) * 4).load(Ty::I32, Access::PLAIN);
        }
        let half =
            |row: u32| at((lane & 3) * 2 + row, (lane >> 2) * 2).load(Ty::I16, Access::PLAIN);
        b.vector(&[half(0), half(1)]).packed()
    }
}
