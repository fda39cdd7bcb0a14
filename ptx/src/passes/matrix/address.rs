//! Shared addresses as sums, so that a lane can load what another lane would.
//!
//! Only the terms that differ between lanes are exchanged. Addresses that differ in nothing else
//! share that exchange, and it can be done once, before the loops that use it.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::pattern::{Pattern, Patterns};
use crate::analysis::Flow;
use crate::ir::{Binary, Cast, Cfg, Function, Op, Space, Val, Value, lanes};

/// A sum with more terms than this is one term itself.
const MOST_TERMS: usize = 8;

/// The low 32 bits of a value, which are the same in a generic address and a shared one.
#[derive(Clone, Default)]
pub struct Sum {
    /// Values and their factors, in order.
    pub terms: Vec<(Value, u32)>,
    pub constant: u32,
}

impl Sum {
    fn plus(mut self, other: Self) -> Self {
        for (term, factor) in other.terms {
            match self.terms.binary_search_by_key(&term, |it| it.0) {
                Ok(index) => self.terms[index].1 = self.terms[index].1.wrapping_add(factor),
                Err(index) => self.terms.insert(index, (term, factor)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        Self { constant: self.constant.wrapping_add(other.constant), ..self }
    }

    fn times(mut self, factor: u32) -> Self {
        self.terms.iter_mut().for_each(|term| term.1 = term.1.wrapping_mul(factor));
        Self { constant: self.constant.wrapping_mul(factor), ..self }
    }
}

pub struct Addresses<'a> {
    pub patterns: Patterns<'a>,
    /// For the values that are more than one term.
    sums: FxHashMap<Value, Sum>,
    /// The exchanges that [`Self::seen_from`] has made.
    pub exchanges: RefCell<Vec<Value>>,
}

impl<'a> Addresses<'a> {
    pub fn new(function: &Function, cfg: &Cfg, patterns: Patterns<'a>) -> Self {
        let mut addresses =
            Self { patterns, sums: FxHashMap::default(), exchanges: RefCell::default() };
        let shared = function.placed().filter(|&it| function[it].ty.space() == Some(Space::Shared));
        let is_needed = Flow::new(function).sources(function, shared);
        for &value in cfg.order.iter().flat_map(|&block| &function[block].insts) {
            let sum = is_needed[value].then(|| addresses.expand(function, value)).flatten();
            addresses
                .sums
                .extend(sum.filter(|it| it.terms.len() <= MOST_TERMS).map(|it| (value, it)));
        }
        addresses
    }

    fn expand(&self, function: &Function, value: Value) -> Option<Sum> {
        let (inst, args) = (&function[value], function.args(value));
        let types = [inst.ty, function[*args.first()?].ty];
        if types.iter().any(|ty| ty.bits < 32 || ty.len > 1 || ty.is_float()) {
            return None;
        }
        let input = |index: usize| self.sum(function, args[index]);
        let factor = || function.constant(args[1]).map(|bits| bits as u32);
        let bits = |index: usize| self.patterns.of(function, args[index]).possible_bits();
        Some(match inst.op {
            Op::Offset | Op::Binary(Binary::Add) => input(0).plus(input(1)),
            Op::Binary(Binary::Or | Binary::Xor) if bits(0) & bits(1) == 0 => {
                input(0).plus(input(1))
            }
            Op::Binary(Binary::Sub) => input(0).plus(input(1).times(u32::MAX)),
            Op::Binary(Binary::Mul) => input(0).times(factor()?),
            Op::Binary(Binary::Shl) => input(0).times(1u32.unbounded_shl(factor()?)),
            Op::Cast(
                Cast::ToPointer
                | Cast::ToAddress
                | Cast::ToSpace
                | Cast::Truncate
                | Cast::ZeroExtend
                | Cast::SignExtend,
            ) => input(0),
            _ => return None,
        })
    }

    pub fn sum(&self, function: &Function, value: Value) -> Sum {
        self.sums.get(&value).cloned().unwrap_or_else(|| match function.constant(value) {
            Some(bits) => Sum { terms: Vec::new(), constant: bits as u32 },
            None => Sum { terms: vec![(value, 1)], constant: 0 },
        })
    }

    /// The pattern of a sum, without its constant.
    pub fn pattern_of_terms(&self, function: &Function, sum: &Sum) -> Pattern {
        let terms =
            sum.terms.iter().map(|&(it, factor)| self.patterns.of(function, it).times(factor));
        terms.fold(Pattern::constant(0), Pattern::plus)
    }

    /// What the shared `pointer` is in the lane `source`.
    pub fn seen_from<'b>(&self, pointer: Val<'b>, source: Val<'b>) -> Address<'b> {
        let (b, Sum { mut terms, constant }) =
            (pointer.b, self.sum(&pointer.b.function(), pointer.id));
        // The variable stays a pointer, which tells LLVM what the access cannot alias.
        let is_variable = |&(term, factor): &(Value, u32)| {
            factor == 1 && matches!(b.function()[term].op, Op::Shared(_))
        };
        let variable = terms.iter().position(is_variable).map(|index| b.val(terms.remove(index).0));
        let (uniform, varying): (Vec<_>, Vec<_>) = terms
            .into_iter()
            .partition(|term| self.patterns.of(&b.function(), term.0).is_uniform());
        let add = |total: Val<'b>, (term, factor)| {
            let term = b.val(term);
            total + if term.ty.is_int() { term } else { term.address() }.to_width(32) * factor
        };
        let base = b.reusing(|| {
            let exchanged = lanes::gather(varying.into_iter().fold(b.word(0), add), source);
            self.exchanges.borrow_mut().push(exchanged.id);
            let total = uniform.into_iter().fold(exchanged, add);
            variable.map_or_else(|| total.to_pointer(Space::Shared), |start| start.offset_by(total))
        });
        Address { base, bytes: (constant as i32).into() }
    }
}

/// A pointer, and a constant that is added last so that it can be part of the instruction.
#[derive(Clone, Copy)]
pub struct Address<'b> {
    pub base: Val<'b>,
    pub bytes: i64,
}

impl<'b> Address<'b> {
    /// `other` where `condition` holds, else this address.
    pub fn unless(self, condition: Val<'b>, other: Self) -> Self {
        let apart = other.bytes - self.bytes;
        let base = condition.b.reusing(|| match self.base.id == other.base.id {
            true if apart == 0 => self.base,
            true => self.base.offset_by(condition.select(condition.b.word(apart as u32), 0)),
            false => condition.select(other.base.offset(apart), self.base),
        });
        Self { base, ..self }
    }

    pub fn plus(self, bytes: Val<'b>) -> Self {
        Self { base: bytes.b.reusing(|| self.base.offset_by(bytes)), ..self }
    }

    pub fn pointer(self) -> Val<'b> {
        self.base.offset(self.bytes)
    }
}
