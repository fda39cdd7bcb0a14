//! What follows a product in the epilogues for training.

use kernel_builder::{
    Grid, Val, for_each, for_each_block, for_each_thread, kernel, or_zero, sum_block, thread, when,
};
use library_common::{Result, Stream};

use crate::problem::{Activation, Product, Training};

/// Twice the argument of tanh in GELU's approximation is `x (LINEAR + CUBIC x^2)`.
const LINEAR: f64 = std::f64::consts::FRAC_2_SQRT_PI * std::f64::consts::SQRT_2;
const CUBIC: f64 = 0.044715 * LINEAR;

/// What GELU multiplies x by. `(1 + tanh u) / 2` is the sigmoid of `2u`.
pub(super) fn gelu_gate(x: Val) -> Val {
    ((x * x * CUBIC + LINEAR) * x).sigmoid()
}

pub fn finish(stream: Stream, product: &Product, training: &Training) -> Result {
    let ([m, n, _], batches, d) = (product.size, product.batches, product.output.d);
    let grid = |Grid([blocks, ..]): Grid| Grid([blocks, batches.min(u16::MAX.into()), 1]);
    if let Some(mask) = training.mask {
        let bytes = (m + 7) / 8;
        kernel!(
            "relu_mask",
            stream,
            grid(Grid::over(bytes * n)),
            |m, n, bytes, batches, d, mask| {
                for_each_block(1, batches, |batch| {
                    for_each(bytes * n, |index| {
                        let (d, byte, column) = (d.member(batch), index % bytes, index / bytes);
                        let bit = |bit: usize| {
                            let value = or_zero((byte * 8 + bit).lt(m), d.ty.wide(), || {
                                d.get(byte * 8 + bit, column)
                            });
                            value.gt(0).select(Val::int(1 << bit), 0)
                        };
                        mask.member(batch).set(
                            byte,
                            column,
                            (1..8).fold(bit(0), |bits, next| bits | bit(next)),
                        );
                    })
                });
            }
        )?;
    }
    if let Some((activation, saved)) = training.slope {
        kernel!(
            "apply_slope",
            stream,
            grid(Grid::over(m * n)),
            |activation, m, n, batches, d, saved| {
                for_each_block(1, batches, |batch| {
                    for_each(m * n, |index| {
                        let (d, saved, row, column) =
                            (d.member(batch), saved.member(batch), index % m, index / m);
                        let value = match activation {
                            Activation::Relu => {
                                let byte = saved.get(row / 8, column);
                                (byte.shift_right((row % 8).to(byte.ty)) & 1)
                                    .ne(0)
                                    .select(d.get(row, column), 0)
                            }
                            Activation::Gelu => {
                                let x = saved.get(row, column);
                                let gate = gelu_gate(x);
                                d.get(row, column)
                                    * gate
                                    * (x * (-gate + 1) * (x * x * (3.0 * CUBIC) + LINEAR) + 1)
                            }
                        };
                        d.set(row, column, value);
                    })
                });
            }
        )?;
    }
    let Some((matrix, size, sums)) = training.sums else { return Ok(()) };
    kernel!("sum_rows", stream, grid(Grid::of_blocks(size[0])), |size, batches, matrix, sums| {
        for_each_block(1, batches, |batch| {
            for_each_block(0, size[0], |row| {
                let sum = Val::zero(matrix.ty.wide());
                for_each_thread(size[1], |column| {
                    sum.set(sum + matrix.member(batch).get(row, column))
                });
                let sum = sum_block(sum);
                when(thread().eq(0), || sums.member(batch).set(row, Val::int(0), sum));
            })
        });
    })
}
