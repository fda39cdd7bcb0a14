//! The instruction table: how its rows are written, and how a mnemonic finds its row.
//!
//! The rows themselves are in the other files of this folder, each beside the function that lowers it.
//! A row's syntax is an opcode and then *slots*, in the manner of the PTX manual:
//!
//! | Slot | Meaning |
//! | --- | --- |
//! | `lo\|hi` | exactly one of these words |
//! | `[sat]` | at most one; the lowering must ask for it, or the instruction is refused |
//! | `~[ca\|cs]` | at most one; a hint that cannot change a result, and is not used |
//! | `$int` | the words of one of [`SETS`] |
//!
//! Types must come in the row's order, and other modifiers may come in any.
//!
//! Each operand has a name, then `?` if it may be left out. It has the instruction's first type,
//! unless it goes on with `:1` (the second type), `:wide` (twice the first) or, say, `:u32`.

use std::sync::LazyLock;

use ptx_parser::{Mnemonic, Type};
use rustc_hash::FxHashMap;

use super::{FAMILIES, Instr, Lowered};
use crate::DiagnosticKind;

pub const SETS: &[(&str, &str)] = &[
    ("$bits", "b16|b32|b64"),
    ("$unsigned", "u16|u32|u64"),
    ("$signed", "s16|s32|s64"),
    ("$int", "$unsigned|$signed"),
    ("$word", "u32|s32"),
    ("$long", "u32|s32|u64|s64"),
    ("$anyint", "u8|s8|$int"),
    ("$half", "f16|f16x2"),
    ("$bfloat", "bf16|bf16x2"),
    ("$scalar", "$bits|$int|f32|f64"),
    ("$stored", "b8|u8|s8|$scalar|b128"),
    ("$round", "rn|rz|rm|rp"),
    ("$roundi", "rni|rzi|rmi|rpi"),
    ("$order", "eq|ne|lt|le|gt|ge"),
    ("$forder", "$order|equ|neu|ltu|leu|gtu|geu|num|nan"),
    ("$bool", "and|or|xor"),
    ("$sem", "relaxed|acquire|release|acq_rel"),
    ("$scope", "cta|cluster|gpu|sys"),
    ("$shared", "shared|shared::cta|shared::cluster"),
    ("$space", "global|const|local|$shared|param|param::entry|param::func"),
    ("$layout", "row|col"),
    ("$tile", "m16n16k16|m8n32k16|m32n8k16"),
    ("$geometry", "1d|2d|3d|a1d|a2d"),
    ("$bounds", "trap|clamp|zero"),
    ("$vector", "v2|v4|v8"),
    (
        "$evict1",
        "L1::evict_normal|L1::evict_unchanged|L1::evict_first|L1::evict_last|L1::no_allocate",
    ),
    ("$evict2", "L2::evict_normal|L2::evict_first|L2::evict_last"),
    ("$prefetch", "L2::64B|L2::128B|L2::256B"),
];

pub struct Family {
    pub name: &'static str,
    pub forms: &'static [Form],
    pub refusals: &'static [Refusal],
}

pub struct Form {
    pub syntax: &'static str,
    pub operands: &'static str,
    pub lower: fn(&Instr) -> Lowered,
}

pub const fn form(
    syntax: &'static str,
    operands: &'static str,
    lower: fn(&Instr) -> Lowered,
) -> Form {
    Form { syntax, operands, lower }
}

/// Why the instructions that have these dotted words, and no row, cannot run.
pub struct Refusal {
    pub words: &'static str,
    pub reason: &'static str,
}

pub const fn refuse(words: &'static str, reason: &'static str) -> Refusal {
    Refusal { words, reason }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Required,
    Optional,
    Hint,
}

pub struct Slot {
    pub words: Vec<&'static str>,
    pub presence: Presence,
}

#[derive(Clone, Copy)]
pub enum OperandType {
    /// The instruction's type at this position.
    Nth(usize),
    Wide,
    Fixed(Type),
}

/// A [`Form`], parsed.
pub struct Row {
    pub form: &'static Form,
    pub opcode: &'static str,
    pub modifiers: Vec<Slot>,
    pub types: Vec<Vec<Type>>,
    pub operands: Vec<OperandType>,
    pub required_operands: usize,
}

fn expand(alternatives: &'static str, words: &mut Vec<&'static str>) {
    for word in alternatives.split('|') {
        match SETS.iter().find(|set| set.0 == word) {
            Some(set) => expand(set.1, words),
            None => words.push(word),
        }
    }
}

impl Row {
    pub fn new(form: &'static Form) -> Self {
        let mut slots = form.syntax.split_whitespace();
        let opcode = slots.next().unwrap_or_default();
        let (mut modifiers, mut types) = (Vec::new(), Vec::new());
        for slot in slots {
            let presence = match slot.as_bytes()[0] {
                b'~' => Presence::Hint,
                b'[' => Presence::Optional,
                _ => Presence::Required,
            };
            let mut words = Vec::new();
            expand(slot.trim_matches(['~', '[', ']']), &mut words);
            match words.iter().map(|word| Type::named(word)).collect() {
                Some(alternatives) => types.push(alternatives),
                None => modifiers.push(Slot { words, presence }),
            }
        }
        let operand_type = |operand: &str| match operand.trim_end_matches('?').split_once(':') {
            None => OperandType::Nth(0),
            Some((_, name)) if let Ok(position) = name.parse() => OperandType::Nth(position),
            Some((_, "wide")) => OperandType::Wide,
            Some((_, name)) => OperandType::Fixed(Type::named(name).unwrap_or_else(|| {
                panic!("`{name}` in the row for `{}` is not a type", form.syntax)
            })),
        };
        let operands = form.operands.split_whitespace();
        let required_operands = operands.clone().filter(|operand| !operand.ends_with('?')).count();
        Self {
            form,
            opcode,
            modifiers,
            types,
            operands: operands.map(operand_type).collect(),
            required_operands,
        }
    }

    /// If the mnemonic is of this form, a bit for each of its modifiers that lowering must ask for.
    fn fit(&self, mnemonic: &Mnemonic) -> Option<u32> {
        let types_fit = self.types.len() == mnemonic.types.len()
            && self.types.iter().zip(&mnemonic.types).all(|(allowed, ty)| allowed.contains(ty));
        if !types_fit {
            return None;
        }
        let (mut filled, mut optional) = (0u32, 0);
        for (position, word) in mnemonic.modifiers.iter().enumerate() {
            let mut slots = self.modifiers.iter().enumerate();
            let (index, slot) = slots
                .find(|(index, slot)| filled >> index & 1 == 0 && slot.words.contains(word))?;
            filled |= 1 << index;
            optional |= u32::from(slot.presence == Presence::Optional) << position;
        }
        let mut slots = self.modifiers.iter().enumerate();
        slots
            .all(|(index, slot)| slot.presence != Presence::Required || filled >> index & 1 == 1)
            .then_some(optional)
    }

    /// What to say of an instruction of this form whose operands are wrong.
    pub fn usage(&self, mnemonic: &Mnemonic) -> String {
        let names = self.form.operands.split_whitespace().filter_map(|it| it.split(':').next());
        match names.collect::<Vec<_>>().join(", ").as_str() {
            "" => format!("`{}` takes no operands", mnemonic.text),
            names => format!("`{}` takes the operands {names}", mnemonic.text),
        }
    }

    /// Every type and modifier that the row allows.
    pub fn words(&self) -> impl Iterator<Item = &'static str> {
        let modifiers = self.modifiers.iter().flat_map(|slot| slot.words.iter().copied());
        modifiers.chain(self.types.iter().flatten().map(|ty| ty.name()))
    }
}

static ROWS: LazyLock<FxHashMap<&str, Vec<Row>>> = LazyLock::new(|| {
    let mut rows: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for row in FAMILIES.iter().flat_map(|family| family.forms).map(Row::new) {
        rows.entry(row.opcode).or_default().push(row);
    }
    rows
});

#[derive(Clone, Copy)]
pub struct Match {
    pub row: &'static Row,
    /// A bit for each modifier that lowering must ask for.
    pub optional: u32,
}

/// Whether some row or refusal is for this opcode.
pub fn has_opcode(opcode: &str) -> bool {
    let mut refusals = FAMILIES.iter().flat_map(|family| family.refusals);
    ROWS.contains_key(opcode) || refusals.any(|it| it.words.split('.').next() == Some(opcode))
}

pub fn find(mnemonic: &Mnemonic) -> Result<Match, (DiagnosticKind, String)> {
    let Mnemonic { text, opcode, .. } = mnemonic;
    let rows = ROWS.get(*opcode).map_or(&[][..], Vec::as_slice);
    if let Some(found) =
        rows.iter().find_map(|row| Some(Match { row, optional: row.fit(mnemonic)? }))
    {
        return Ok(found);
    }
    let mut words = text.split('.').skip(1).map(str::trim_ascii);
    let applies = |refusal: &&Refusal| {
        let mut wanted = refusal.words.split('.');
        wanted.next() == Some(opcode)
            && wanted.all(|wanted| words.clone().any(|word| word == wanted))
    };
    if let Some(refusal) = FAMILIES.iter().flat_map(|family| family.refusals).find(applies) {
        return Err((
            DiagnosticKind::Unsupported,
            format!("`{text}` is not supported: {}", refusal.reason),
        ));
    }
    let problem =
        match words.find(|word| !rows.iter().flat_map(Row::words).any(|known| known == *word)) {
            _ if rows.is_empty() => format!("unknown instruction `{text}`"),
            Some(word) => format!("`{opcode}` does not take `.{word}`, as in `{text}`"),
            None => format!("`{text}` is not a form of `{opcode}`"),
        };
    Err((DiagnosticKind::Invalid, problem))
}
