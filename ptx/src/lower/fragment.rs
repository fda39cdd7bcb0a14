//! Matrix fragments: which registers hold what, and moving them to and from memory.
//!
//! A fragment is a list of the tiles that [`matrix`](super::matrix) describes. `wmma`, whose
//! layout PTX leaves open, uses the same ones as `mma`.

use ptx_parser::Type;

use super::instr::value_type;
use super::table::{Family, Form, form, refuse};
use super::{Instr, Lowered};
use crate::ir::lanes;
use crate::ir::{Access, Matrix, Op, Rows, Side, Space, Ty, Val};

const fn loading(syntax: &'static str) -> Form {
    form(syntax, "r [p] stride:u32?", load)
}

const fn storing(syntax: &'static str) -> Form {
    form(syntax, "[p] r stride:u32?", store)
}

pub const FAMILY: Family = Family {
    name: "Matrix fragments",
    forms: &[
        form(
            "ldmatrix sync aligned m8n8 x1|x2|x4 [trans] [shared|shared::cta] b16",
            "r [p]",
            load_rows,
        ),
        form(
            "stmatrix sync aligned m8n8 x1|x2|x4 [trans] [shared|shared::cta] b16",
            "[p] r",
            store_rows,
        ),
        form("movmatrix sync aligned m8n8 trans b16", "d:b32 a:b32", |i| {
            i.result(transpose(i.source(1)?))
        }),
        loading(
            "wmma load a|b sync ~[aligned] $layout $tile [global|shared|shared::cta] f16|bf16|u8|s8",
        ),
        loading("wmma load a|b sync aligned $layout m16n16k8 [global|shared|shared::cta] tf32"),
        loading("wmma load a|b|c sync aligned $layout m8n8k4 [global|shared|shared::cta] f64"),
        loading("wmma load a|b sync aligned $layout m8n8k32 [global|shared|shared::cta] u4|s4"),
        loading("wmma load a|b sync aligned $layout m8n8k128 [global|shared|shared::cta] b1"),
        loading(
            "wmma load c sync ~[aligned] $layout $tile|m16n16k8|m8n8k32|m8n8k128 [global|shared|shared::cta] f16|f32|s32",
        ),
        storing(
            "wmma store d sync ~[aligned] $layout $tile|m16n16k8|m8n8k32|m8n8k128 [global|shared|shared::cta] f16|f32|s32",
        ),
        storing("wmma store d sync aligned $layout m8n8k4 [global|shared|shared::cta] f64"),
    ],
    refusals: &[
        refuse("ldmatrix.m16n16", "it belongs to particular architectures from sm_100a on"),
        refuse("ldmatrix.m8n16", "it belongs to particular architectures from sm_100a on"),
        refuse("stmatrix.m16n8", "it belongs to particular architectures from sm_100a on"),
    ],
};

const TILE: usize = 8;
/// A `wmma` fragment of `f16` operands repeats itself to fill this many registers.
const HALF_FRAGMENT_REGISTERS: usize = 8;

/// The `.m16n8k16` of an instruction.
pub struct Shape {
    pub row_tiles: usize,
    pub column_tiles: usize,
    depth: usize,
}

/// The type of the registers that hold operands of type `ty`.
fn piece_type(ty: Type) -> Type {
    if ty == Type::F64 { ty } else { Type::B32 }
}

impl Shape {
    pub fn of(i: &Instr) -> Lowered<Self> {
        let parse = |word: &&str| {
            let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
            let (n, k) = rest.split_once('k')?;
            let [m, n, depth] = [m, n, k].map(|number| number.parse::<usize>().ok());
            Some(Self { row_tiles: m? / TILE, column_tiles: n? / TILE, depth: depth? })
        };
        i.mnemonic.modifiers.iter().find_map(parse).ok_or_else(|| i.unsupported("it has no shape"))
    }

    /// How many tiles of operands of type `ty` there are along k.
    pub fn steps(&self, ty: Type) -> usize {
        self.depth * ty.bits() as usize / (4 * piece_type(ty).bits() as usize)
    }

    /// Tiles of rows go in pairs, if there are several.
    fn index_in_pairs(&self, row_tile: usize, other: usize, others: usize) -> usize {
        (row_tile / 2 * others + other) * self.row_tiles.min(2) + row_tile % 2
    }

    pub fn index_in_a(&self, row_tile: usize, step: usize, steps: usize) -> usize {
        self.index_in_pairs(row_tile, step, steps)
    }

    /// The index of the first of a tile's two elements.
    pub fn index_in_c(&self, row_tile: usize, column_tile: usize) -> usize {
        2 * self.index_in_pairs(row_tile, column_tile, self.column_tiles)
    }

    fn tiles(&self, side: Side) -> usize {
        if side == Side::A { self.row_tiles } else { self.column_tiles }
    }

    fn registers(&self, i: &Instr, side: Side, ty: Type) -> usize {
        if i.opcode() == "wmma" && ty == Type::F16 {
            HALF_FRAGMENT_REGISTERS
        } else {
            self.tiles(side) * self.steps(ty)
        }
    }

    /// The registers of the operand at `position`.
    pub fn read<'a>(
        &self,
        i: &Instr<'a>,
        position: usize,
        side: Side,
        ty: Type,
    ) -> Lowered<Vec<Val<'a>>> {
        i.read_all(&i.operands[position], piece_type(ty), self.registers(i, side, ty))
    }
}

/// A matrix in memory, seen as lines (rows, or columns of B) of elements.
struct Stored<'a> {
    start: Val<'a>,
    /// In elements.
    stride: Val<'a>,
    element_bits: u32,
    lines_are_contiguous: bool,
}

impl<'a> Stored<'a> {
    fn new(i: &Instr<'a>, address: usize, lines: usize, length: usize) -> Lowered<Self> {
        let lines_are_contiguous = i.has("row") != i.has("b");
        let dense = if lines_are_contiguous { length } else { lines };
        let stride = i.optional_source(2)?.unwrap_or(i.b.word(dense as u32));
        Ok(Self {
            start: i.address(address, i.space())?,
            stride,
            element_bits: i.ty().bits(),
            lines_are_contiguous,
        })
    }

    /// The element at `position` in this lane's line of a tile.
    fn at(&self, tile: usize, position: Val<'a>) -> Val<'a> {
        self.element((lanes::lane(position.b) >> 2) + (tile * TILE) as u32, position)
    }

    /// Loads the tile whose lines start at `position`.
    fn tile(&self, tile: usize, position: u32) -> Val<'a> {
        let b = self.start.b;
        let start = self.element(b.word((tile * TILE) as u32), b.word(position));
        let op = Matrix::Tile { rows: Rows::Strided, transposed: !self.lines_are_contiguous };
        b.emit_with(Op::Matrix(op), Ty::I32, &[start, self.bytes(self.stride)])
    }

    fn element(&self, line: Val<'a>, position: Val<'a>) -> Val<'a> {
        let index = if self.lines_are_contiguous {
            line * self.stride + position
        } else {
            position * self.stride + line
        };
        self.start.offset_by(self.bytes(index))
    }

    fn bytes(&self, elements: Val<'a>) -> Val<'a> {
        match self.element_bits {
            ..8 => elements / (8 / self.element_bits),
            bits => elements * (bits / 8),
        }
    }
}

fn load(i: &Instr) -> Lowered {
    let (shape, ty) = (Shape::of(i)?, i.ty());
    let Some(side) = i.pick(&[("a", Side::A), ("b", Side::B)]) else {
        return load_accumulators(i, &shape);
    };
    let stored = Stored::new(i, 1, shape.tiles(side) * TILE, shape.depth)?;
    if ty.bits() < 8 && !stored.lines_are_contiguous {
        return Err(i.unsupported("elements smaller than a byte must run along k"));
    }
    let (steps, piece) = (shape.steps(ty), value_type(piece_type(ty)));
    let per_piece = piece.width() / ty.bits();
    let mut registers = vec![i.b.word(0); shape.tiles(side) * steps];
    for (tile, step) in
        (0..shape.tiles(side)).flat_map(|tile| (0..steps).map(move |step| (tile, step)))
    {
        let first = ((lanes::lane(i.b) & 3) + 4 * step as u32) * per_piece;
        let element =
            |index: u32| stored.at(tile, first + index).load(value_type(ty), Access::PLAIN);
        registers[if side == Side::A {
            shape.index_in_a(tile, step, steps)
        } else {
            tile * steps + step
        }] = if ty.bits() == 16 || stored.lines_are_contiguous && piece == Ty::I32 {
            stored.tile(tile, 4 * step as u32 * per_piece)
        } else {
            i.b.vector(&(0..per_piece).map(element).collect::<Vec<_>>()).bitcast(piece)
        };
    }
    let repeated: Vec<_> =
        registers.into_iter().cycle().take(shape.registers(i, side, ty)).collect();
    i.write_all(&i.operands[0], piece_type(ty), &repeated)
}

/// The address of each of this lane's elements of C or D.
fn accumulator_addresses<'a>(
    i: &Instr<'a>,
    shape: &Shape,
    address: usize,
) -> Lowered<Vec<Val<'a>>> {
    let stored = Stored::new(i, address, shape.row_tiles * TILE, shape.column_tiles * TILE)?;
    let mut addresses = vec![stored.start; 2 * shape.row_tiles * shape.column_tiles];
    for (row, column) in (0..shape.row_tiles)
        .flat_map(|row| (0..shape.column_tiles).map(move |column| (row, column)))
    {
        let first = stored.at(row, (lanes::lane(i.b) & 3) * 2 + (column * TILE) as u32);
        let apart = if stored.lines_are_contiguous { i.b.word(1) } else { stored.stride };
        addresses[shape.index_in_c(row, column)..][..2]
            .copy_from_slice(&[first, first.offset_by(apart * i.ty().bytes())]);
    }
    Ok(addresses)
}

/// The type of an accumulator's registers.
fn accumulator_type(i: &Instr) -> Type {
    if i.ty() == Type::F16 { Type::F16x2 } else { i.ty() }
}

fn load_accumulators(i: &Instr, shape: &Shape) -> Lowered {
    let (addresses, ty) = (accumulator_addresses(i, shape, 1)?, accumulator_type(i));
    let elements: Vec<_> =
        addresses.iter().map(|address| address.load(value_type(i.ty()), Access::PLAIN)).collect();
    let registers: Vec<_> =
        elements.chunks(ty.packed() as usize).map(|packed| i.b.vector(packed)).collect();
    i.write_all(&i.operands[0], ty, &registers)
}

fn store(i: &Instr) -> Lowered {
    let (addresses, ty) = (accumulator_addresses(i, &Shape::of(i)?, 0)?, accumulator_type(i));
    let registers = i.read_all(&i.operands[1], ty, addresses.len() / ty.packed() as usize)?;
    for (address, element) in
        addresses.into_iter().zip(registers.into_iter().flat_map(Val::elements))
    {
        address.store(element, Access::PLAIN);
    }
    Ok(())
}

/// Transposes a tile of 16-bit elements.
fn transpose(tile: Val) -> Val {
    let lane = lanes::lane(tile.b);
    let half = |row: u32| {
        (lanes::gather(tile, ((lane & 3) * 2 + row) * 4 + (lane >> 3)) >> ((lane & 4) * 4))
            .to_width(16)
    };
    tile.b.vector(&[half(0), half(1)]).packed()
}

/// The first of the lanes that give the addresses of each tile's rows.
fn first_lanes(i: &Instr) -> Lowered<Vec<u8>> {
    Ok((0..i.choice(&[("x1", 1), ("x2", 2), ("x4", 4)])?).map(|tile| tile * TILE as u8).collect())
}

fn load_rows(i: &Instr) -> Lowered {
    let (pointer, transposed) = (i.shared_address(1)?, i.has("trans"));
    let tile = |first| Matrix::Tile { rows: Rows::InLanes(first), transposed };
    let load = |first| pointer.unary(Op::Matrix(tile(first)), Ty::I32);
    i.write_all(
        &i.operands[0],
        Type::B32,
        &first_lanes(i)?.into_iter().map(load).collect::<Vec<_>>(),
    )
}

fn store_rows(i: &Instr) -> Lowered {
    let (rows, lane, firsts) = (i.shared_address(0)?.address(), lanes::lane(i.b), first_lanes(i)?);
    for (&first, tile) in firsts.iter().zip(i.read_all(&i.operands[1], Type::B32, firsts.len())?) {
        let row = lanes::gather(rows, (lane >> 2) + u32::from(first)).to_pointer(Space::Shared);
        let tile = if i.has("trans") { transpose(tile) } else { tile };
        row.offset_by((lane & 3) * 4).store(tile, Access::PLAIN);
    }
    Ok(())
}
