//! The names visible at each point of a function body.

use rustc_hash::FxHashMap;

use crate::eight::Eight;
use crate::{LabelId, RegisterId, SymbolId, Type, VariableId};

#[derive(Clone, Copy)]
pub enum Binding {
    /// The first register, and how many there are.
    Register(RegisterId, u8),
    Variable(VariableId),
}

/// What a name, or the stem of `name<count>`, was declared as.
#[derive(Clone, Copy)]
pub enum Declared {
    One(Binding),
    Registers { ty: Type, vector: u8, count: u64 },
    Variables { first: VariableId, count: u64 },
}

struct Declaration<'text> {
    name: &'text str,
    what: Declared,
    scope: u32,
    /// The declaration of the same name that this one hides.
    hides: Option<u32>,
    /// The numbered registers met so far, which are made on first use.
    dense: Vec<Option<RegisterId>>,
    sparse: FxHashMap<u64, RegisterId>,
}

/// Scopes are numbered as they open; 0 is the function's.
#[derive(Default)]
pub struct Scopes<'text> {
    current: u32,
    /// The parent of each scope but the first.
    parents: Vec<u32>,
    /// The declarations of the open scopes, innermost last.
    declarations: Vec<Declaration<'text>>,
    plain: FxHashMap<&'text str, u32>,
    numbered: FxHashMap<&'text str, u32>,
    labels: FxHashMap<(u32, &'text str), LabelId>,
    symbols: FxHashMap<(u32, &'text str), SymbolId>,
    /// How many more entries the `dense` tables may take, which keeps memory linear in the text.
    dense_allowance: u64,
    stem_ends_in_digit: bool,
    /// Recent look-ups in `numbered` of short stems, as their bytes. Nearly every operand is one.
    recent: [(u64, u32); 1 << RECENT_BITS],
}

const RECENT_BITS: u32 = 5;

impl<'text> Scopes<'text> {
    pub fn new(text_length: usize) -> Self {
        Self { dense_allowance: text_length as u64 / 4, ..Self::default() }
    }

    pub fn open(&mut self) {
        self.parents.push(self.current);
        self.current = self.parents.len() as u32;
    }

    /// Closes the innermost scope, and returns false if it is the function's.
    pub fn close(&mut self) -> bool {
        let Some(parent) = self.parent(self.current) else { return false };
        while let Some(gone) = self.declarations.pop_if(|last| last.scope == self.current) {
            let names = self.names(gone.what);
            match gone.hides {
                Some(hidden) => names.insert(gone.name, hidden),
                None => names.remove(gone.name),
            };
        }
        self.current = parent;
        true
    }

    fn parent(&self, scope: u32) -> Option<u32> {
        scope.checked_sub(1).map(|index| self.parents[index as usize])
    }

    fn names(&mut self, what: Declared) -> &mut FxHashMap<&'text str, u32> {
        match what {
            Declared::One(_) => &mut self.plain,
            Declared::Registers { .. } | Declared::Variables { .. } => {
                self.recent = Default::default();
                &mut self.numbered
            }
        }
    }

    /// Returns false if the innermost scope already has the name.
    pub fn declare(&mut self, name: &'text str, what: Declared) -> bool {
        let index = self.declarations.len() as u32;
        let hides = self.names(what).insert(name, index);
        let mut dense = Vec::new();
        if let Declared::Registers { count, .. } = what
            && let Some(left) = self.dense_allowance.checked_sub(count)
        {
            self.dense_allowance = left;
            dense = vec![None; count as usize];
        }
        self.stem_ends_in_digit |=
            !matches!(what, Declared::One(_)) && name.ends_with(|c: char| c.is_ascii_digit());
        let (scope, sparse) = (self.current, FxHashMap::default());
        self.declarations.push(Declaration { name, what, scope, hides, dense, sparse });
        hides.is_none_or(|hidden| self.declarations[hidden as usize].scope != scope)
    }

    /// Finds a register or variable. A numbered register is added to `registers` on first use.
    #[inline]
    pub fn find(&mut self, name: &str, registers: &mut Vec<Type>) -> Option<Binding> {
        let numbered = self.find_numbered(name);
        // Only an inner scope can hide a numbered name, so most operands cost one look-up.
        let plain = match numbered {
            Some(_) if self.current == 0 => None,
            _ => self.plain.get(name).copied(),
        };
        let (index, number) = numbered.max(plain.map(|index| (index, 0)))?;
        let declaration = &mut self.declarations[index as usize];
        Some(match declaration.what {
            Declared::One(binding) => binding,
            Declared::Variables { first, .. } => {
                Binding::Variable(VariableId(first.0 + number as u32))
            }
            Declared::Registers { ty, vector, .. } => {
                let make = || add_register(registers, ty, vector);
                let register = match declaration.dense.get_mut(number as usize) {
                    Some(slot) => *slot.get_or_insert_with(make),
                    None => *declaration.sparse.entry(number).or_insert_with(make),
                };
                Binding::Register(register, vector)
            }
        })
    }

    /// The usual operand, if `text` starts with it: a scalar register of the function's own scope,
    /// with a short stem, that ends its operand. Also gives the name's length.
    #[inline(always)]
    pub fn find_usual(
        &mut self,
        text: &[u8],
        registers: &mut Vec<Type>,
    ) -> Option<(RegisterId, usize)> {
        let head = Eight::at(text, 0)?;
        let stem = head.before_digit();
        let tail = Eight::at(text, stem)?;
        let digits = tail.leading_digits();
        let ends = matches!(text.get(stem + digits)?, b',' | b';' | b']' | b'}');
        if !ends || stem == 0 || digits == 0 || self.declarations.last()?.scope != 0 {
            return None;
        }
        let key = head.first(stem);
        let recent = &mut self.recent
            [(key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_BITS)) as usize];
        if recent.0 != key {
            *recent = (key, *self.numbered.get(str::from_utf8(&text[..stem]).ok()?)?);
        }
        let declaration = &mut self.declarations[recent.1 as usize];
        let Declared::Registers { ty, vector: 1, .. } = declaration.what else { return None };
        let slot = declaration.dense.get_mut(tail.number(digits) as usize)?;
        Some((*slot.get_or_insert_with(|| add_register(registers, ty, 1)), stem + digits))
    }

    /// The innermost `stem<count>` that declares `name`, and the name's number.
    fn find_numbered(&self, name: &str) -> Option<(u32, u64)> {
        let digits = name.bytes().rev().take(18).take_while(u8::is_ascii_digit).count();
        let fewest = if self.stem_ends_in_digit { 1 } else { digits.max(1) };
        (fewest..=digits).rev().find_map(|digits| {
            let (stem, number) = name.split_at(name.len() - digits);
            let number = number.bytes().fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
            let mut index = *self.numbered.get(stem)?;
            loop {
                let declaration = &self.declarations[index as usize];
                match declaration.what {
                    Declared::Registers { count, .. } | Declared::Variables { count, .. }
                        if number < count =>
                    {
                        return Some((index, number));
                    }
                    _ => index = declaration.hides?,
                }
            }
        })
    }

    /// Returns false if the innermost scope already has the label.
    pub fn define_label(&mut self, name: &'text str, label: LabelId) -> bool {
        self.labels.insert((self.current, name), label).is_none()
    }

    /// The symbol for `name` in the innermost scope, which is `next` if it is new.
    pub fn symbol(&mut self, name: &'text str, next: SymbolId) -> SymbolId {
        *self.symbols.entry((self.current, name)).or_insert(next)
    }

    /// The symbols that name labels. Labels may follow their uses, so this comes last.
    pub fn labelled_symbols(&self) -> impl Iterator<Item = (SymbolId, LabelId)> {
        self.symbols.iter().filter_map(|(&(scope, name), &symbol)| {
            let mut outwards = std::iter::successors(Some(scope), |&scope| self.parent(scope));
            Some((symbol, *outwards.find_map(|scope| self.labels.get(&(scope, name)))?))
        })
    }
}

#[inline]
pub fn add_register(registers: &mut Vec<Type>, ty: Type, vector: u8) -> RegisterId {
    let first = RegisterId(registers.len() as u32);
    (0..vector).for_each(|_| registers.push(ty));
    first
}
