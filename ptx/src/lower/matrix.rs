//! Matrix multiply-accumulate, on the GPU's matrix unit where it has one, and otherwise from
//! lane exchanges and ordinary arithmetic.
//!
//! Every shape but one is made of the same tile. Lane `4g + t` of a tile register holds the `t`th
//! piece of row `g` of A, or of column `g` of B, and pieces of both cover the same values of k.
//! Of the result it holds row `g`, columns `2t` and `2t + 1`.

use ptx_parser::Type;

use super::convert::EightBits;
use super::float::{ROUNDINGS, in_mode};
use super::fragment::Shape;
use super::instr::value_type;
use super::integer::dot4;
use super::table::{Family, Form, form, refuse};
use super::{Instr, Lowered, rounding};
use crate::ir::lanes;
use crate::ir::{Accumulator, Intrinsic, Matrix, ModeOp, Op, OperandType, Rounding, Side, Ty, Val};
use crate::target::MatrixUnit;

const fn dense(syntax: &'static str) -> Form {
    form(syntax, "d a b c", multiply)
}

const fn sparse(syntax: &'static str) -> Form {
    form(syntax, "d a b c metadata:b32 selector", multiply)
}

pub const FAMILY: Family = Family {
    name: "Matrix multiplication",
    forms: &[
        form(
            "mma sync aligned m8n8k4 $layout $layout f16|f32 f16 f16 f16|f32",
            "d a b c",
            multiply_in_eights,
        ),
        dense("mma sync aligned m16n8k8|m16n8k16 row col f16|f32 f16 f16 f16|f32"),
        dense("mma sync aligned m16n8k8|m16n8k16 row col f32 bf16 bf16 f32"),
        dense("mma sync aligned m16n8k4|m16n8k8 row col f32 tf32 tf32 f32"),
        dense("mma sync aligned m16n8k16|m16n8k32 row col f16|f32 e4m3|e5m2 e4m3|e5m2 f16|f32"),
        dense("mma sync aligned m8n8k4|m16n8k4|m16n8k8|m16n8k16 row col [$round] f64 f64 f64 f64"),
        dense("mma sync aligned m8n8k16|m16n8k16|m16n8k32 row col [satfinite] s32 u8|s8 u8|s8 s32"),
        dense("mma sync aligned m8n8k32|m16n8k32|m16n8k64 row col [satfinite] s32 u4|s4 u4|s4 s32"),
        dense("mma sync aligned m8n8k128|m16n8k128|m16n8k256 row col s32 b1 b1 s32 and|xor popc"),
        sparse(
            "mma sp|sp::ordered_metadata sync aligned m16n8k16|m16n8k32 row col f16|f32 f16 f16 f16|f32",
        ),
        sparse(
            "mma sp|sp::ordered_metadata sync aligned m16n8k16|m16n8k32 row col f32 bf16 bf16 f32",
        ),
        sparse(
            "mma sp|sp::ordered_metadata sync aligned m16n8k8|m16n8k16 row col f32 tf32 tf32 f32",
        ),
        sparse(
            "mma sp|sp::ordered_metadata sync aligned m16n8k64 row col f16|f32 e4m3|e5m2 e4m3|e5m2 f16|f32",
        ),
        sparse(
            "mma sp|sp::ordered_metadata sync aligned m16n8k32|m16n8k64 row col [satfinite] s32 u8|s8 u8|s8 s32",
        ),
        sparse(
            "mma sp|sp::ordered_metadata sync aligned m16n8k64|m16n8k128 row col [satfinite] s32 u4|s4 u4|s4 s32",
        ),
        dense("wmma mma sync ~[aligned] $layout $layout $tile f16|f32 f16|f32"),
        dense("wmma mma sync aligned $layout $layout $tile f32 bf16 bf16 f32"),
        dense("wmma mma sync aligned $layout $layout m16n16k8 f32 tf32 tf32 f32"),
        dense("wmma mma sync aligned $layout $layout m8n8k4 [$round] f64 f64 f64 f64"),
        dense("wmma mma sync aligned $layout $layout $tile s32 u8|s8 u8|s8 s32 [satfinite]"),
        dense("wmma mma sync aligned row col m8n8k32 s32 u4|s4 u4|s4 s32 [satfinite]"),
        dense("wmma mma and|xor popc sync aligned row col m8n8k128 s32 b1 b1 s32"),
    ],
    refusals: &[
        refuse("wgmma", "it belongs to sm_90a alone"),
        refuse("tcgen05", "it belongs to particular architectures from sm_100a on"),
        refuse("mma.block_scale", "it belongs to particular architectures from sm_120a on"),
        refuse("mma.kind::f8f6f4", "it belongs to particular architectures from sm_120a on"),
    ],
};

/// The types of D, A, B and C. `wmma` leaves out those of A and B when they are `f16`.
fn types(i: &Instr) -> [Type; 4] {
    match i.mnemonic.types[..] {
        [d, c] => [d, Type::F16, Type::F16, c],
        _ => [0, 1, 2, 3].map(|position| i.nth_type(position)),
    }
}

/// A register of A or B as the elements that [`accumulate`] takes.
fn unpack(piece: Val, ty: Type) -> Vec<Val> {
    match ty {
        Type::F16 => piece.bitcast(Ty::F16.times(2)).to_float(Ty::F32).elements().collect(),
        Type::Bf16 => rounding::from_bfloat(piece.bitcast(Ty::I16.times(2))).elements().collect(),
        Type::E4m3 | Type::E5m2 => EightBits::of(ty)
            .decode(piece.bitcast(Ty::int(8).times(4)))
            .to_float(Ty::F32)
            .elements()
            .collect(),
        Type::U4 => vec![piece & 0x0f0f_0f0f, piece >> 4 & 0x0f0f_0f0f],
        // Each nibble is extended to a byte without a carry into the next.
        Type::S4 => [piece, piece >> 4]
            .map(|nibbles| ((nibbles & 0x0f0f_0f0f ^ 0x0808_0808) + 0x7878_7878) ^ 0x8080_8080u32)
            .to_vec(),
        _ => vec![piece],
    }
}

fn accumulate<'a>(i: &Instr, sum: Val<'a>, a: Val<'a>, b: Val<'a>) -> Val<'a> {
    let [_, a_type, b_type, _] = types(i);
    match (a_type, i.pick(&ROUNDINGS)) {
        (Type::B1, _) => sum + if i.has("xor") { a ^ b } else { a & b }.apply(Intrinsic::CountOnes),
        _ if sum.ty.is_int() => dot4(
            i.frame.context.options.target.facts.dot,
            (a, a_type.is_signed()),
            (b, b_type.is_signed()),
            sum,
        ),
        (_, None | Some(Rounding::Nearest)) => a.fma(b, sum),
        (_, Some(rounding)) => in_mode(ModeOp::Fma, rounding, &[a, b, sum]),
    }
}

/// The `count` elements of C, with halves widened.
fn read_accumulators<'a>(i: &Instr<'a>, count: usize) -> Lowered<Vec<Val<'a>>> {
    match types(i)[3] {
        Type::F16 => {
            let pairs = i.read_all(&i.operands[3], Type::F16x2, count / 2)?;
            Ok(pairs.into_iter().flat_map(|pair| pair.to_float(Ty::F32).elements()).collect())
        }
        ty => i.read_all(&i.operands[3], ty, count),
    }
}

fn write_accumulators<'a>(i: &Instr<'a>, sums: &[Val<'a>]) -> Lowered {
    if i.ty() != Type::F16 {
        return i.write_all(&i.operands[0], i.ty(), sums);
    }
    let pairs: Vec<_> =
        sums.chunks(2).map(|pair| i.b.vector(pair).to_float(value_type(Type::F16))).collect();
    i.write_all(&i.operands[0], Type::F16x2, &pairs)
}

fn multiply(i: &Instr) -> Lowered {
    let (shape, [_, a_type, b_type, _]) = (Shape::of(i)?, types(i));
    let steps = shape.steps(a_type);
    let a = if i.operands.len() > 4 {
        densify(i, steps)?
    } else {
        shape.read(i, 1, Side::A, a_type)?
    };
    let b = shape.read(i, 2, Side::B, b_type)?;
    let count = 2 * shape.row_tiles * shape.column_tiles;
    let native = native_operand_type(i).filter(|_| shape.row_tiles > 1);
    if let (Some(operands), [Type::F16, .., Type::F16]) = (native, types(i)) {
        let mut pairs = i.read_all(&i.operands[3], Type::B32, count / 2)?;
        by_matrix_unit(&shape, operands, Accumulator::Half, [&a, &b], steps, &mut pairs);
        return i.write_all(&i.operands[0], Type::B32, &pairs);
    }
    let (c, saturates) = (read_accumulators(i, count)?, i.has("satfinite"));
    let mut sums: Vec<_> =
        c.iter().map(|&addend| if saturates { addend.like(0) } else { addend }).collect();
    match native {
        Some(operands) => {
            by_matrix_unit(&shape, operands, Accumulator::Word, [&a, &b], steps, &mut sums)
        }
        None => by_lanes(i, &shape, [&a, &b], &mut sums),
    }
    if saturates {
        sums.iter_mut()
            .zip(c)
            .for_each(|(sum, addend)| *sum = sum.apply_with(Intrinsic::SaturatingAdd, addend));
    }
    write_accumulators(i, &sums)
}

/// The type of A and B, if the GPU has a matrix instruction for it.
fn native_operand_type(i: &Instr) -> Option<OperandType> {
    let [_, a, b, _] = types(i);
    let operands = match a {
        Type::F16 => OperandType::Half,
        Type::Bf16 => OperandType::Bfloat,
        Type::U8 | Type::S8 => {
            OperandType::Bytes { a_signed: a.is_signed(), b_signed: b.is_signed() }
        }
        _ => return None,
    };
    match i.frame.context.options.target.facts.matrix {
        MatrixUnit::Rdna3Wmma | MatrixUnit::Rdna4Wmma => Some(operands),
        MatrixUnit::Mfma { has_bfloat } => Some(operands).filter(|operands| match *operands {
            OperandType::Half => true,
            OperandType::Bfloat => has_bfloat,
            OperandType::Bytes { a_signed, b_signed } => a_signed && b_signed,
        }),
        MatrixUnit::None => None,
    }
}

/// Cuts the multiplication into MMAs of 16 rows, 8 columns and 16 values of k.
fn by_matrix_unit<'a>(
    shape: &Shape,
    operands: OperandType,
    kind: Accumulator,
    [a, b]: [&[Val<'a>]; 2],
    steps: usize,
    sums: &mut [Val<'a>],
) {
    let (builder, ty) = (a[0].b, sums[0].ty);
    for first in (0..steps).step_by(operands.steps()) {
        for (index, sums) in sums.chunks_mut(kind.registers()).enumerate() {
            let (row, column) = (index / shape.column_tiles * 2, index % shape.column_tiles);
            // Zeros make up for a k of 8.
            let tile = |of: &[Val<'a>], index, step| {
                if step < steps { of[index] } else { builder.word(0) }
            };
            let along_k = first..first + operands.steps();
            let rows = along_k.clone().flat_map(|step| {
                [row, row + 1].map(|row| tile(a, shape.index_in_a(row, step, steps), step))
            });
            let columns = along_k.map(|step| tile(b, column * steps + step, step));
            let args: Vec<_> =
                rows.chain(columns).chain(sums.iter().map(|sum| sum.bits())).collect();
            let op = Op::Matrix(Matrix::Mma(operands, kind));
            let product = builder.emit_with(op, Ty::I32.times(sums.len() as u32), &args);
            sums.iter_mut().zip(product.elements()).for_each(|(sum, new)| *sum = new.bitcast(ty));
        }
    }
}

fn by_lanes<'a>(i: &Instr<'a>, shape: &Shape, [a, b]: [&[Val<'a>]; 2], sums: &mut [Val<'a>]) {
    let [_, a_type, b_type, _] = types(i);
    let (steps, lane) = (shape.steps(a_type), lanes::lane(i.b));
    // Neighbouring instructions share their fragments, and so the exchanges. Past the exchange,
    // a `tf32` would be cut to size once for each lane that it comes from.
    let fetch = |word: Val<'a>, ty, exchange: &dyn Fn(Val<'a>) -> Val<'a>| match ty {
        Type::Tf32 => vec![i.b.reusing(|| exchange(word & !0x1fff)).bitcast(Ty::F32)],
        _ => unpack(i.b.reusing(|| exchange(word)), ty),
    };
    for (step, piece) in (0..steps).flat_map(|step| (0..4).map(move |piece| (step, piece))) {
        let row = |tile| {
            let word = a[shape.index_in_a(tile, step, steps)];
            fetch(word, a_type, &|word| lanes::from_quad(word, piece))
        };
        let rows: Vec<_> = (0..shape.row_tiles).map(row).collect();
        for (column_tile, side) in (0..shape.column_tiles).flat_map(|tile| [(tile, 0), (tile, 1)]) {
            let (word, from) = (b[column_tile * steps + step], side * 4 + piece);
            let source = i.b.reusing(|| (lane & 3) * 8 + from);
            let column = fetch(word, b_type, &|word| lanes::gather(word, source));
            for (row_tile, row) in rows.iter().enumerate() {
                let sum = &mut sums[shape.index_in_c(row_tile, column_tile) + side as usize];
                *sum = row.iter().zip(&column).fold(*sum, |sum, (&a, &b)| accumulate(i, sum, a, b));
            }
        }
    }
}

/// The dense fragment that a sparse A stands for (PTX ISA, "Sparse matrix storage").
///
/// Of every four units along k, A holds two, and a nibble of metadata says which. A unit is half a
/// word for types of 16 bits and more, and a byte for the others.
fn densify<'a>(i: &Instr<'a>, steps: usize) -> Lowered<Vec<Val<'a>>> {
    let stored = i.read_all(&i.operands[1], Type::B32, steps)?;
    let (metadata, selector) = (i.source(4)?, i.immediate(5)? as u32);
    let (lane, has_halves) = (lanes::lane(i.b), types(i)[1].bits() >= 16);
    let (quad, word) = (lane & !3, lane & 1);
    let suppliers = if has_halves { steps / 2 } else { steps } as u32;
    if selector >= 4 / suppliers {
        return Err(i.expected(&format!("a selector below {}", 4 / suppliers), &i.operands[5]));
    }
    let dense = |index: u32| {
        let (step, row_tile) = (index / 2, index % 2);
        // A stored register covers two dense ones, of neighbouring lanes.
        let holder = (lane >> 1 & 1) + step % 2 * 2;
        let values = lanes::gather(stored[(step / 2 * 2 + row_tile) as usize], quad | holder);
        let (width, values, places, first_place) = if has_halves {
            let places = lanes::from_quad(metadata, selector * suppliers + step / 2)
                >> (holder * 4 + 16 * row_tile);
            (16, values, places, word * 2)
        } else {
            let places = lanes::from_quad(metadata, selector * suppliers + step / 2 * 2 + row_tile)
                >> (holder * 8 + word * 4);
            (8, values >> (word * 16), places, word.like(0))
        };
        (0..2).fold(i.b.word(0), |dense, unit| {
            let shift = (places.field(2 * unit, 2, false) - first_place) * width;
            dense
                | (values.field(unit * width, width, false) << (shift & 31)).unless(shift.ge(32), 0)
        })
    };
    Ok((0..2 * steps as u32).map(dense).collect())
}

/// `m8n8k4` on halves: lanes `4q` to `4q + 3` and the four 16 places on share one product.
fn multiply_in_eights<'a>(i: &Instr<'a>) -> Lowered {
    let lane = lanes::lane(i.b);
    let (group, upper) = (lane & 12, lane >> 2 & 4);
    // The lane of this group that has row or column `index`.
    let owner = |index: Val<'a>| group | index & 3 | (index & 4) << 2;
    let fetch = |fragment: Val<'a>, source, position: Val<'a>| {
        let bits = lanes::gather(fragment, source) >> (position * 16).to_width(fragment.ty.width());
        bits.to_width(16).bitcast(Ty::F16).to_float(Ty::F32)
    };
    let fragment = |position, words| {
        Lowered::Ok(i.b.vector(&i.read_all(&i.operands[position], Type::B32, words)?).packed())
    };
    let mut layouts = i.mnemonic.modifiers.iter().filter(|&&word| word == "row" || word == "col");
    let (a_is_by_rows, b_is_by_columns) =
        (layouts.next() == Some(&"row"), layouts.next() == Some(&"col"));
    let element = |fragment, runs_along_k: bool, index: Val<'a>, k: u32| match runs_along_k {
        true => fetch(fragment, owner(index), i.b.word(k)),
        false => fetch(fragment, owner(index & 4 | k), index & 3),
    };
    let (a, b, [d_type, .., c_type]) = (fragment(1, 2)?, fragment(2, 2)?, types(i));
    if (d_type, c_type) == (Type::F16, Type::F32) {
        return Err(i.unsupported("the result cannot be narrower than the addend"));
    }
    let mut sums = read_accumulators(i, 8)?;
    for (sum, index) in sums.iter_mut().zip(0u32..) {
        let (row, column) = match d_type {
            Type::F16 => (lane & 3 | upper, i.b.word(index)),
            _ => (lane & 1 | upper | index & 2, lane & 2 | index & 5),
        };
        if d_type != c_type {
            *sum = fetch(fragment(3, 4)?, owner(row), column);
        }
        *sum = (0..4).fold(*sum, |sum, k| {
            element(a, a_is_by_rows, row, k).fma(element(b, b_is_by_columns, column, k), sum)
        });
    }
    write_accumulators(i, &sums)
}
