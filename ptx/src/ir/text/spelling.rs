//! How operations and types are spelt: as words joined by dots, such as `load.acquire.device`.
//! One table serves both printing and parsing.

use crate::ir::lanes::{Lanes, Reduction, Shuffle, Warp};
use crate::ir::{
    Access, Accumulator, Arrival, Atomic, Barrier, Binary, Cast, Comparison, Copies, FuncId,
    Intrinsic, Kind, Matrix, ModeOp, Op, OperandType, Ordering, Rounding, Rows, Scope, SharedId,
    Side, Space, Stack, Ty, Var,
};

/// Something that is part of a dotted name. `field` is its name in a struct, or empty in a tuple.
pub trait Spelling: Sized {
    /// Appends its words, each with a dot after it.
    fn write(&self, field: &str, out: &mut String);

    /// Takes its words, each with its dot, from the start of `text`, and returns the rest.
    fn read<'t>(field: &str, text: &'t str) -> Option<(Self, &'t str)>;
}

pub fn spell(item: impl Spelling) -> String {
    let mut text = String::new();
    item.write("", &mut text);
    text.pop();
    text
}

pub fn unspell<T: Spelling>(text: &str) -> Option<T> {
    T::read("", &[text, "."].concat()).and_then(|(item, rest)| rest.is_empty().then_some(item))
}

fn write_word(word: &str, out: &mut String) {
    if !word.is_empty() {
        out.extend([word, "."]);
    }
}

fn read_word<'t>(word: &str, text: &'t str) -> Option<&'t str> {
    if word.is_empty() { Some(text) } else { text.strip_prefix(word)?.strip_prefix('.') }
}

/// Of several readings, the one that takes the most words.
fn longest<'t, T>(
    readings: impl IntoIterator<Item = Option<(T, &'t str)>>,
) -> Option<(T, &'t str)> {
    readings.into_iter().flatten().min_by_key(|(_, rest)| rest.len())
}

/// Each row is a word, which may be empty, and the variant that it starts. The fields follow it.
macro_rules! spellings {
    ($($type:ident {
        $($word:literal $variant:ident $(($($item:ident),*))? $({$($field:ident),*})?,)*
    })*) => {$(
        impl Spelling for $type {
            fn write(&self, _: &str, out: &mut String) {
                match self {$(
                    Self::$variant $(($($item),*))? $({$($field),*})? => {
                        write_word($word, out);
                        $($($item.write("", out);)*)?
                        $($($field.write(stringify!($field), out);)*)?
                    }
                )*}
            }

            fn read<'t>(_: &str, text: &'t str) -> Option<(Self, &'t str)> {
                longest([$(read_word($word, text).and_then(|rest| {
                    $($(let ($item, rest) = Spelling::read("", rest)?;)*)?
                    $($(let ($field, rest) = Spelling::read(stringify!($field), rest)?;)*)?
                    Some((Self::$variant $(($($item),*))? $({$($field),*})?, rest))
                })),*])
            }
        }
    )*};
}

spellings! {
    Op {
        "constant" Constant(bits),
        "argument" Argument(index),
        "shared" Shared(index),
        "address_table" AddressTable,
        "slot" Slot { size, align },
        "parameter" Parameter,
        "get" Get(var),
        "set" Set(var),
        "" Binary(op),
        "fneg" Negate,
        "" Compare(comparison),
        "" Cast(cast),
        "select" Select,
        "extract" Extract(index),
        "insert" Insert(index),
        "extract_at" ExtractAt,
        "insert_at" InsertAt,
        "offset" Offset,
        "in_mode" InMode(op, rounding),
        "flush" Flush { implied },
        "opaque" Opaque,
        "unanalysed" Unanalysed,
        "pinned" Pinned,
        "hidden" Hidden(index),
        "opaque_zero" OpaqueZero,
        "opaque_scalar" OpaqueScalar,
        "anchor" Anchor,
        "deadline" Deadline,
        "drain_stores" DrainStores,
        "stack" Stack(op),
        "load" Load(access),
        "store" Store(access),
        "atomic" Atomic(op, access),
        "fence" Fence(ordering, scope),
        "copies" Copies(op),
        "" Intrinsic(intrinsic),
        "call" Call(callee),
        "barrier" Barrier(barrier),
        "lanes" Lanes(op),
        "warp" Warp(op),
        "matrix" Matrix(op),
    }
    Stack { "allocate" Allocate { align }, "save" Save, "restore" Restore, }
    Copies { "commit" Commit, "wait" Wait(groups), }
    Arrival { "wait" Wait, "arrive" Arrive, "reduce" Reduce, }
    ModeOp { "add" Add, "mul" Mul, "fma" Fma, "widen" Widen, "narrow" Narrow, }
    Rounding { "nearest" Nearest, "up" Up, "down" Down, "zero" Zero, }
    Ordering {
        "" Weak, "relaxed" Relaxed, "acquire" Acquire, "release" Release,
        "acq_rel" AcquireRelease, "seq_cst" Sequential,
    }
    Scope { "warp" Warp, "block" Block, "device" Device, "" System, "lds" Lds, }
    Space {
        "generic" Generic, "global" Global, "shared" Shared, "constant" Constant, "private" Private,
    }
    Lanes {
        "id" Id,
        "ballot" Ballot,
        "pair_ballot" PairBallot,
        "count_below" CountBelow,
        "first" First,
        "broadcast" Broadcast,
        "gather" Gather,
        "quad" Quad(position),
        "exchange" Exchange { distance, upper },
    }
    Warp {
        "align" Align, "sync" Sync, "ballot" Ballot,
        "shuffle" Shuffle(mode), "match" Match, "reduce" Reduce(op),
    }
    Shuffle { "up" Up, "down" Down, "butterfly" Butterfly, "index" Index, }
    Reduction { "add" Add, "and" And, "or" Or, "xor" Xor, "min" Min { signed }, "max" Max { signed }, }
    Matrix {
        "tile" Tile { rows, transposed },
        "mma" Mma(operands, accumulator),
        "second_half" SecondHalf,
        "widen_operand" WidenOperand(side),
        "load_operand" LoadOperand { side, rows, transposed },
        "widen_accumulator" WidenAccumulator(accumulator),
        "widen_address" WidenAddress,
        "narrow_accumulator" NarrowAccumulator(accumulator),
        "wide_mma" WideMma(operands),
    }
    Rows { "in_lanes" InLanes(first), "in_quads" InQuads(align), "strided" Strided, }
    Side { "a" A, "b" B, }
    OperandType { "f16" Half, "bf16" Bfloat, "i8" Bytes { a_signed, b_signed }, }
    Accumulator { "word" Word, "half" Half, }
}

/// These keep LLVM's words, which come as a list.
macro_rules! llvm_spellings {
    ($($type:ident |$item:ident| $words:expr;)*) => {$(
        impl Spelling for $type {
            fn write(&self, _: &str, out: &mut String) {
                let $item = self;
                $words.into_iter().for_each(|word| write_word(word, out));
            }

            fn read<'t>(_: &str, text: &'t str) -> Option<(Self, &'t str)> {
                longest(Self::ALL.iter().map(|$item| {
                    let rest = $words.into_iter().try_fold(text, |rest, word| read_word(word, rest));
                    Some((*$item, rest?))
                }))
            }
        }
    )*};
}

llvm_spellings! {
    Binary |op| [op.spelling()];
    Cast |cast| [cast.spelling()];
    Atomic |op| [op.spelling()];
    Comparison |comparison| comparison.spelling().split(' ');
    Intrinsic |intrinsic| intrinsic.name().split('.').take_while(|word| !word.starts_with('$'));
}

/// A number follows its field's name, and a field that is 0 is left out.
macro_rules! numbers {
    ($($type:ident $prefix:literal,)*) => {$(
        impl Spelling for $type {
            fn write(&self, field: &str, out: &mut String) {
                if field.is_empty() || *self != 0 {
                    write_word(&format!("{field}{}{self:?}", $prefix), out);
                }
            }

            fn read<'t>(field: &str, text: &'t str) -> Option<(Self, &'t str)> {
                let number = text.split_once('.').and_then(|(word, rest)| {
                    Some((word.strip_prefix(field)?.strip_prefix($prefix)?.parse().ok()?, rest))
                });
                let (number, rest): (u64, _) = number.or((!field.is_empty()).then_some((0, text)))?;
                Some((Self::try_from(number as usize).ok()?, rest))
            }
        }
    )*};
}

numbers! { u8 "", u32 "", u64 "", Var "var", FuncId "", SharedId "", }

/// A flag is its field's name, if it is set.
impl Spelling for bool {
    fn write(&self, field: &str, out: &mut String) {
        if *self {
            write_word(field, out);
        }
    }

    fn read<'t>(field: &str, text: &'t str) -> Option<(Self, &'t str)> {
        Some(read_word(field, text).map_or((false, text), |rest| (true, rest)))
    }
}

impl<T: Spelling> Spelling for [T; 2] {
    fn write(&self, field: &str, out: &mut String) {
        self.iter().for_each(|item| item.write(field, out));
    }

    fn read<'t>(field: &str, text: &'t str) -> Option<(Self, &'t str)> {
        let (first, rest) = T::read(field, text)?;
        let (second, rest) = T::read(field, rest)?;
        Some(([first, second], rest))
    }
}

/// A struct is its fields, in the order given.
macro_rules! structs {
    ($($type:ident { $($field:ident),* })*) => {$(
        impl Spelling for $type {
            fn write(&self, _: &str, out: &mut String) {
                $(self.$field.write(stringify!($field), out);)*
            }

            fn read<'t>(_: &str, rest: &'t str) -> Option<(Self, &'t str)> {
                $(let ($field, rest) = Spelling::read(stringify!($field), rest)?;)*
                Some((Self { $($field),* }, rest))
            }
        }
    )*};
}

structs! {
    Access { ordering, scope, volatile, invariant, asynchronous, align }
    Barrier { arrival, is_counted }
}

/// `void`, `i32`, `f16x2` or `ptr.shared`.
impl Spelling for Ty {
    fn write(&self, _: &str, out: &mut String) {
        let len = if self.len > 1 { format!("x{}", self.len) } else { String::new() };
        match self.kind {
            Kind::Void => write_word("void", out),
            Kind::Int => write_word(&format!("i{}{len}", self.bits), out),
            Kind::Float => write_word(&format!("f{}{len}", self.bits), out),
            Kind::Pointer(space) => {
                write_word("ptr", out);
                space.write("", out);
            }
        }
    }

    fn read<'t>(_: &str, text: &'t str) -> Option<(Self, &'t str)> {
        let (word, rest) = text.split_once('.')?;
        let (element, len) = word.split_once('x').unwrap_or((word, "1"));
        let element = match element.split_at_checked(1)? {
            _ if word == "void" => Self::VOID,
            _ if word == "ptr" => {
                return Space::read("", rest).map(|(space, rest)| (Self::pointer(space), rest));
            }
            ("i", bits) => Self::int(bits.parse().ok().filter(|bits| (1..=128).contains(bits))?),
            ("f", bits @ ("16" | "32" | "64")) => Self::float(bits.parse().ok()?),
            _ => return None,
        };
        Some((element.times(len.parse::<std::num::NonZeroU8>().ok()?.get().into()), rest))
    }
}
