//! One module's text, with what linking must know of each of its functions.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};

use ptx_parser::{
    Body, Formal, Function, Instruction, Linkage, Module, Operand, OperandKind, Space, Type,
};

use super::STATE_PREFIX;

pub struct Unit {
    pub text: String,
    pub module: Module,
    /// For each of the module's functions. That of a declaration is empty.
    pub summaries: Vec<Summary>,
    /// The index of each function that has a body.
    pub definitions: HashMap<String, usize>,
}

#[derive(Default)]
pub struct Summary {
    pub calls: Vec<Call>,
    /// What it names other than by a call. Some of these may be functions.
    pub mentions: BTreeSet<String>,
    /// The state registers that it names, and those that it assigns.
    pub uses: BTreeSet<String>,
    pub writes: BTreeSet<String>,
    pub local_bytes: u64,
    /// How many more of its single-precision operations flush denormals than keep them.
    pub flushing: i64,
}

/// A call, by its offsets in the text.
pub struct Call {
    /// An indirect call has none. One of [`INDEXED`] has its index after a `$`, if that is a constant.
    pub callee: Option<String>,
    pub callee_span: [usize; 2],
    pub results: Option<List>,
    pub arguments: Option<List>,
    /// Just past the semicolon.
    pub end: usize,
}

/// Operands in parentheses.
#[derive(Clone, Copy)]
pub struct List {
    pub open: usize,
    pub count: usize,
}

/// The opcodes whose single-precision forms may have `.ftz`.
pub const FLUSHING_OPCODES: [&str; 12] =
    ["abs", "add", "div", "fma", "max", "min", "mul", "neg", "rcp", "setp", "sqrt", "sub"];

/// With a constant index, these pass one word of the payload and not all.
const INDEXED: [&str; 2] = ["_optix_get_payload", "_optix_set_payload"];

impl Unit {
    pub fn parse(text: String) -> Result<Self, String> {
        let describe = |error: ptx_parser::Error| {
            let before = &text.as_bytes()[..text.len().min(error.span.start as usize)];
            format!("line {}: {error}", before.split(|&byte| byte == b'\n').count())
        };
        let module = Module::parse(&text).map_err(describe)?;
        let summarise = |function: &Function| match function.body {
            Some(_) => Body::parse(&text, function).map(|body| Summary::of(&text, &body)),
            None => Ok(Summary::default()),
        };
        let summaries = module.functions.iter().map(summarise).collect::<Result<_, _>>();
        let summaries = summaries.map_err(describe)?;
        let defined = module.functions.iter().zip(0..).filter(|(it, _)| it.body.is_some());
        let definitions = defined.map(|(it, index)| (it.name.of(&text).into(), index)).collect();
        Ok(Self { text, module, summaries, definitions })
    }

    pub fn name(&self, function: usize) -> &str {
        self.module.functions[function].name.of(&self.text)
    }

    pub fn exports(&self, name: &str) -> Option<usize> {
        let is_exported =
            |&index: &usize| self.module.functions[index].linkage != Linkage::Internal;
        self.definitions.get(name).copied().filter(is_exported)
    }

    /// The names that its variables' initialisers and its aliases refer to.
    pub fn referred_to(&self) -> impl Iterator<Item = &str> {
        let initializers = self.module.variables.iter().filter_map(|it| it.initializer.as_ref());
        let addresses = initializers.flat_map(|it| &it.addresses).map(|it| it.symbol);
        addresses.chain(self.module.aliases.iter().map(|it| it.target)).map(|it| it.of(&self.text))
    }
}

impl Summary {
    fn of(text: &str, body: &Body) -> Self {
        let locals = body.variables.iter().filter(|it| it.space == Space::Local);
        let mut summary = Self { local_bytes: locals.map(|it| it.size).sum(), ..Self::default() };
        let constants = OnceCell::new();
        for instruction in body.instructions() {
            let mnemonic = &body.mnemonics[instruction.mnemonic.index()];
            if mnemonic.opcode == "call" {
                summary.calls.extend(Call::of(text, body, instruction, &constants));
                continue;
            }
            if mnemonic.types == [Type::F32] && FLUSHING_OPCODES.contains(&mnemonic.opcode) {
                summary.flushing += if mnemonic.modifiers.contains(&"ftz") { 1 } else { -1 };
            }
            for (position, operand) in body.operands(instruction.operands).iter().enumerate() {
                match name(body, operand) {
                    Some(name) if name.starts_with(STATE_PREFIX) => {
                        summary.uses.insert(name.into());
                        summary.writes.extend((position == 0).then(|| name.into()));
                    }
                    Some(name) => drop(summary.mentions.insert(name.into())),
                    None => {}
                }
            }
        }
        summary
    }
}

fn name<'text>(body: &Body<'text>, operand: &Operand) -> Option<&'text str> {
    let OperandKind::Symbol(symbol, _) = operand.kind else { return None };
    Some(&body.symbols[symbol.index()]).filter(|it| it.label.is_none()).map(|it| it.name)
}

/// The value of each register whose only assignment is of a constant.
fn constants(body: &Body) -> Vec<Option<u64>> {
    fn note(body: &Body, operand: &Operand, value: Option<u64>, all: &mut [(u32, Option<u64>)]) {
        match operand.kind {
            OperandKind::Register(it) => all[it.index()] = (all[it.index()].0 + 1, value),
            OperandKind::Vector(list) | OperandKind::Pair(list) | OperandKind::Group(list) => {
                body.operands(list).iter().for_each(|it| note(body, it, None, all));
            }
            _ => {}
        }
    }
    let mut assignments = vec![(0, None); body.registers.len()];
    for formal in &body.formals {
        if let Formal::Register(register) = formal {
            assignments[register.index()].0 += 1;
        }
    }
    for instruction in body.instructions() {
        let operands = body.operands(instruction.operands);
        let value = match (body.mnemonics[instruction.mnemonic.index()].opcode, operands) {
            ("mov", [_, Operand { kind: OperandKind::Constant(it), .. }]) => it.integer(),
            _ => None,
        };
        operands.first().inspect(|it| note(body, it, value, &mut assignments));
    }
    assignments.into_iter().map(|(count, value)| value.filter(|_| count == 1)).collect()
}

impl Call {
    /// A malformed call gives nothing, and is left for the driver to report.
    fn of(
        text: &str,
        body: &Body,
        instruction: &Instruction,
        known: &OnceCell<Vec<Option<u64>>>,
    ) -> Option<Self> {
        let operands = body.operands(instruction.operands);
        let list = |index: usize| match *operands.get(index)? {
            Operand { kind: OperandKind::Group(list), at } => {
                Some(List { open: at as usize, count: body.operands(list).len() })
            }
            _ => None,
        };
        let (results, last) = (list(0), operands.last()?.at as usize);
        let position = usize::from(results.is_some());
        let callee = operands.get(position)?;
        let start = callee.at as usize;
        let length = text[start..].find(|it: char| !it.is_alphanumeric() && !"_$%".contains(it))?;
        let index = || {
            let OperandKind::Group(arguments) = operands.get(position + 1)?.kind else {
                return None;
            };
            match body.operands(arguments).first()?.kind {
                OperandKind::Constant(it) => it.integer(),
                OperandKind::Register(it) => known.get_or_init(|| constants(body))[it.index()],
                _ => None,
            }
        };
        let specialise = |name: &str| match INDEXED.contains(&name).then(index).flatten() {
            Some(index) => format!("{name}${index}"),
            None => name.to_owned(),
        };
        Some(Self {
            callee: name(body, callee).map(specialise),
            callee_span: [start, start + length],
            results,
            arguments: list(position + 1),
            end: last + text[last..].find(';')? + 1,
        })
    }
}
