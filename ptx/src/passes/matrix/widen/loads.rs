//! Loads groups of registers again, straight into the wide layout.
//!
//! A lane then reads what another lane would have. That is the same value if the whole warp is there,
//! and nothing has been written in between.

use super::{Group, Pass, Place, Role};
use crate::ir::lanes::WARP_SIZE;
use crate::ir::{Access, Matrix, Op, Rows, Space, Ty, Value};
use crate::passes::matrix::address::Sum;
use crate::passes::matrix::layout::{self, ELEMENTS};

/// No load is wider.
const MOST_ALIGNED: u32 = 16;

/// A register that a plain load has taken from shared memory.
struct Loaded {
    load: Value,
    pointer: Value,
    /// Where the register is in what the load read.
    bytes: u32,
}

/// Where a lane finds each element of a wide accumulator, counted from the first.
pub struct Elements {
    offsets: [u32; ELEMENTS],
    alignments: [u32; ELEMENTS],
}

impl Pass<'_> {
    fn loaded(&self, register: Value) -> Option<Loaded> {
        let (inst, args) = (&self.function[register], self.function.args(register));
        let (load, bytes) = match inst.op {
            Op::Extract(index) => (args[0], u32::from(index) * inst.ty.bytes()),
            _ => (register, 0),
        };
        let (Op::Load(access), &[pointer]) = (self.function[load].op, self.function.args(load))
        else {
            return None;
        };
        let is_shared = self.function[pointer].ty.space() == Some(Space::Shared);
        let block = self.sites[load].block;
        let has_all = self.convergence.is_together(block) && self.convergence.is_complete(block);
        (is_shared && access.is_plain() && has_all).then_some(Loaded { load, pointer, bytes })
    }

    /// The place after the last of these loads, if memory cannot have changed since the first.
    fn after_loads(&self, loads: impl Iterator<Item = Value> + Clone) -> Option<Place> {
        let last = loads.clone().max_by_key(|&load| self.sites[load].position)?;
        let mut quiet = loads.map(|load| self.sites[load].quiet_since);
        quiet.all(|since| since == self.sites[last].quiet_since).then_some(Place::After(last))
    }

    /// Where the rows of the tile in this register came from, and whether it was transposed.
    fn tile(&self, register: Value) -> Option<(Rows, bool)> {
        if let Op::Matrix(Matrix::Tile { rows, transposed }) = self.function[register].op {
            return Some((rows, transposed));
        }
        let pointer = self.loaded(register).filter(|it| it.load == register)?.pointer;
        let pattern = self.addresses.patterns.of(self.function, pointer);
        let rows = pattern.offsets()?.chunks(4);
        let is_row = |row: &[u32]| row.windows(2).all(|it| it[1] == it[0].wrapping_add(4));
        let align = pattern.alignment(rows.clone().map(|row| row[0])).min(MOST_ALIGNED);
        (align >= 4 && rows.clone().all(is_row)).then_some((Rows::InQuads(align as u8), false))
    }

    pub(super) fn load_operand(&mut self, group: &Group) -> Option<Value> {
        let (Role::Operand(side), &[low, high]) = (group.role, &group.registers[..]) else {
            return None;
        };
        let ((first, transposed), (second, is_second_transposed)) =
            (self.tile(low)?, self.tile(high)?);
        let shape = |tile: Value| {
            let args = self.function.args(tile);
            (args.len(), self.function[args[0]].ty)
        };
        if transposed != is_second_transposed || shape(low) != shape(high) {
            return None;
        }
        let place = self.after_loads([low, high].into_iter())?;
        let op = Matrix::LoadOperand { side, rows: [first, second], transposed };
        let args = [self.function.args(low), self.function.args(high)].concat();
        Some(self.add(place, Op::Matrix(op), group.role.wide_type(self.layout), &args))
    }

    /// Finds whether a group of an accumulator's shape can be loaded through one address in each lane.
    /// It can if it is a matrix in shared memory, or a number for each row or for each column.
    pub(super) fn find_elements(&self, group: &Group) -> Option<Elements> {
        let ty = self.function[group.registers[0]].ty;
        let loaded = |&it: &Value| self.loaded(it).filter(|_| self.function[it].ty == ty);
        let loads: Vec<_> = group.registers.iter().map(loaded).collect::<Option<_>>()?;
        self.after_loads(loads.iter().map(|it| it.load))?;
        let sums: Vec<Sum> =
            loads.iter().map(|it| self.addresses.sum(self.function, it.pointer)).collect();
        if sums.iter().any(|sum| sum.terms != sums[0].terms) {
            return None;
        }
        let pattern = self.addresses.pattern_of_terms(self.function, &sums[0]);
        let in_lanes = pattern.offsets()?;
        let address = |element: usize, lane: usize| {
            let (source, register) = layout::origin(element, lane);
            let register = register % loads.len();
            in_lanes[source]
                .wrapping_add(sums[register].constant)
                .wrapping_add(loads[register].bytes)
        };
        let offset = |element, lane| address(element, lane).wrapping_sub(address(0, lane));
        let lanes = 0..WARP_SIZE as usize;
        let offsets = std::array::from_fn(|element| offset(element, 0));
        let alignments = std::array::from_fn(|element| {
            pattern.alignment(lanes.clone().map(|lane| address(element, lane))).min(MOST_ALIGNED)
        });
        let is_regular = |element: usize| {
            alignments[element] >= ty.bytes()
                && lanes.clone().all(|lane| offset(element, lane) == offsets[element])
        };
        (0..ELEMENTS).all(is_regular).then_some(Elements { offsets, alignments })
    }

    pub(super) fn load_elements(&mut self, group: &Group) -> Option<[Value; ELEMENTS]> {
        let Elements { offsets, alignments } = self.find_elements(group)?;
        let loads: Vec<_> = group.registers.iter().filter_map(|&it| self.loaded(it)).collect();
        let place = self.after_loads(loads.iter().map(|it| it.load))?;
        // A lane's first element is from one of these four registers.
        let pointers = [0, 4, 8, 12].map(|lane| {
            let Loaded { pointer, bytes, .. } = loads[layout::origin(0, lane).1 % loads.len()];
            self.offset(place, pointer, bytes)
        });
        let (op, ty) = (Op::Matrix(Matrix::WidenAddress), self.function[group.registers[0]].ty);
        let first = self.add(place, op, Ty::pointer(Space::Shared), &pointers);
        let mut elements = [first; ELEMENTS];
        for (index, &offset) in offsets.iter().enumerate() {
            elements[index] = match offsets[..index].iter().position(|&it| it == offset) {
                Some(same) => elements[same],
                None => {
                    let pointer = self.offset(place, first, offset);
                    let access = Access::PLAIN.aligned(alignments[index]);
                    self.add(place, Op::Load(access), ty, &[pointer])
                }
            };
        }
        Some(elements)
    }

    fn offset(&mut self, place: Place, pointer: Value, bytes: u32) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let bytes = self.function.make(Op::Constant(bytes.into()), Ty::I32, []);
        self.add(place, Op::Offset, self.function[pointer].ty, &[pointer, bytes])
    }
}
