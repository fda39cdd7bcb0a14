//! One module's text, with what linking must know of each of its functions.

use std::collections::{BTreeSet, HashMap};

use ptx_parser::{Body, Function, Instruction, Linkage, Module, Operand, OperandKind, Space, Type};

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
    /// An indirect call has none.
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
        for instruction in body.instructions() {
            let mnemonic = &body.mnemonics[instruction.mnemonic.index()];
            if mnemonic.opcode == "call" {
                summary.calls.extend(Call::of(text, body, instruction));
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

impl Call {
    /// A malformed call gives nothing, and is left for the driver to report.
    fn of(text: &str, body: &Body, instruction: &Instruction) -> Option<Self> {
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
        Some(Self {
            callee: name(body, callee).map(Into::into),
            callee_span: [start, start + length],
            results,
            arguments: list(position + 1),
            end: last + text[last..].find(';')? + 1,
        })
    }
}
