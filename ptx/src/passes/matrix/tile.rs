//! Tiles in memory, as `ldmatrix`, `wmma.load` and plain loads name them.

use super::address::{Address, Addresses};
use crate::ir::{Access, Rows, Ty, Val, lanes};

/// Eight rows of 16 bytes in memory.
#[derive(Clone, Copy)]
pub struct Tile<'b> {
    pub rows: Rows,
    pub transposed: bool,
    pub pointer: Val<'b>,
    stride: Option<Val<'b>>,
}

impl<'b> Tile<'b> {
    pub fn new(rows: Rows, transposed: bool, args: &[Val<'b>]) -> Self {
        Self { rows, transposed, pointer: args[0], stride: args.get(1).copied() }
    }

    pub fn row(self, row: Val<'b>, addresses: &Addresses) -> Address<'b> {
        let source = match self.rows {
            Rows::InLanes(first) => row.b.reusing(|| row + u32::from(first)),
            Rows::InQuads(_) => row.b.reusing(|| row * 4),
            Rows::Strided => {
                let base = self.pointer.offset_by(self.stride.map_or(row, |stride| row * stride));
                return Address { base, bytes: 0 };
            }
        };
        addresses.seen_from(self.pointer, source)
    }

    /// How its rows are aligned, unless PTX says.
    pub fn alignment(self) -> Option<u32> {
        match self.rows {
            Rows::InQuads(bytes) => Some(bytes.into()),
            Rows::InLanes(_) | Rows::Strided => None,
        }
    }

    /// This lane's register, in PTX's layout.
    pub fn load(self, addresses: &Addresses) -> Val<'b> {
        let (b, lane) = (self.pointer.b, lanes::lane(self.pointer.b));
        let (group, position) = b.reusing(|| (lane >> 2, lane & 3));
        if !self.transposed {
            let address = self.row(group, addresses).plus(b.reusing(|| position * 4));
            return address.pointer().load(Ty::I32, Access::PLAIN);
        }
        let half = |row: u32| {
            let (row, column) = b.reusing(|| (position * 2 + row, group * 2));
            self.row(row, addresses).plus(column).pointer().load(Ty::I16, Access::PLAIN)
        };
        b.vector(&[half(0), half(1)]).packed()
    }
}
