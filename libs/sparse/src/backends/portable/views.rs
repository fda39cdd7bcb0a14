//! Reading matrices, inside a kernel.

use kernel_builder::{Array, Val, repeat, when};
use library_common::Type;

use crate::problem::{DenseView, Format, Order, SparseView};

impl DenseView {
    pub fn at(self, batch: Val, row: Val, column: Val) -> Array {
        let (fast, slow) = if self.order == Order::Columns { (row, column) } else { (column, row) };
        Array { address: self.address, ty: self.ty }
            .from(self.stride * batch + self.leading * slow + fast)
    }

    pub fn get(self, batch: Val, row: Val, column: Val) -> Val {
        self.at(batch, row, column).get(0).conj_if(self.conjugate)
    }
}

/// How many of the first `length` elements of a sorted array are below `value`.
pub fn count_below(sorted: Array, length: Val, value: Val) -> Val {
    let [low, rest] = [Val::zero(Type::I64), length.to(Type::I64)].map(Val::variable);
    let bits = Val::int(64) - Val::of(Type::I32, format_args!("clz.b64"), format_args!("{rest}"));
    repeat(bits, |_| {
        when(rest.gt(0), || {
            let (half, is_below) = (rest / 2, sorted.get(low + rest / 2).lt(value));
            low.set(is_below.select(low + half + 1, low));
            rest.set(is_below.select(rest - half - 1, half));
        });
    });
    low
}

impl SparseView {
    pub fn array(self, which: usize, batch: Val) -> Array {
        Array { address: self.addresses[which], ty: self.types[which] }
            .from(self.strides[which] * batch)
    }

    pub fn index(self, which: usize, batch: Val, at: Val) -> Val {
        self.array(which, batch).get(at) - self.base
    }

    /// Where a row of a single CSR matrix starts, and where it ends.
    pub fn row(self, row: Val) -> [Val; 2] {
        [row, row + 1].map(|at| self.index(0, Val::int(0), at))
    }

    pub fn value(self, batch: Val, entry: Val) -> Val {
        self.array(2, batch).get(entry).conj_if(self.conjugate)
    }

    /// The row and the column of an entry.
    pub fn place(self, batch: Val, entry: Val) -> [Val; 2] {
        let (minor, by_columns) = (self.index(1, batch, entry), self.format == Format::Csc);
        let major = match self.format {
            Format::Coo => self.index(0, batch, entry),
            _ => {
                count_below(
                    self.array(0, batch),
                    self.size[usize::from(by_columns)],
                    entry + self.base + 1,
                ) - 1
            }
        };
        if by_columns { [minor, major] } else { [major, minor] }
    }
}
