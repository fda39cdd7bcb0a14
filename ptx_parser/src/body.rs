//! Function bodies: statements and operands.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use rustc_hash::FxHashMap;

use crate::cursor::{Cursor, starts_name};
use crate::module::linkage;
use crate::scope::{Binding, Declared, Scopes, add_register};
use crate::{
    Body, Error, Formal, Function, Guard, Instruction, Label, LabelId, List, Mnemonic, MnemonicId,
    Operand, OperandKind, RegisterId, Result, Selector, Space, Span, Statement, Symbol, SymbolId,
    Type, Variable, VariableId, limits,
};

impl<'text> Body<'text> {
    /// Parses the body of `function`, which [`Module::parse`](crate::Module::parse) found in `text`.
    pub fn parse(text: &'text str, function: &Function) -> Result<Self> {
        let span = function.body.ok_or_else(|| Error::new(function.name, "this has no body"))?;
        let length = (span.end - span.start) as usize;
        if length > limits::BODY_BYTES {
            let message = format!("this function is larger than {} bytes", limits::BODY_BYTES);
            return Err(Error::new(function.name, message));
        }
        let mut parser = Parser {
            cursor: Cursor::new(&text[..span.end as usize], span.start as usize),
            body: Self {
                statements: Vec::with_capacity(length / 32),
                operands: Vec::with_capacity(length / 10),
                ..Self::default()
            },
            scopes: Scopes::new(length),
            mnemonics: FxHashMap::default(),
            pending: Vec::new(),
            numbered_allowance: limits::NUMBERED_VARIABLES.min(256 + length as u64),
            last_parameter: function.signature.parameters.last().map_or(0, |it| it.name.start),
        };
        for &start in &function.inherited {
            let body = std::mem::replace(&mut parser.cursor, Cursor::new(text, start as usize));
            parser.directive()?;
            parser.cursor = body;
        }
        // The kernel's own names may hide those that it inherits.
        let inherits = !function.inherited.is_empty();
        if inherits {
            parser.scopes.open();
        }
        for formal in function.signature.results.iter().chain(&function.signature.parameters) {
            let formal = match parser.declare(formal.clone())? {
                Binding::Register(register, _) => Formal::Register(register),
                Binding::Variable(variable) => Formal::Variable(variable),
            };
            parser.body.formals.push(formal);
        }
        parser.statements()?;
        if inherits {
            parser.scopes.close();
        }
        for (symbol, label) in parser.scopes.labelled_symbols() {
            parser.body.symbols[symbol.index()].label = Some(label);
        }
        parser.body.operands.shrink_to_fit();
        Ok(parser.body)
    }
}

impl Function {
    /// A quick test that is false only if the body declares no `.global` or `.const` variable.
    pub fn may_declare_statics(&self, text: &str) -> bool {
        let body = self.body.unwrap_or_default().of(text).as_bytes();
        STATIC_SPACES.iter().any(|finder| {
            // In an instruction the space follows a word.
            finder.find_iter(body).any(|at| !body[at - 1].is_ascii_alphanumeric())
        })
    }
}

static STATIC_SPACES: LazyLock<[Finder; 2]> =
    LazyLock::new(|| [".global", ".const"].map(Finder::new));

struct Parser<'text> {
    cursor: Cursor<'text>,
    body: Body<'text>,
    scopes: Scopes<'text>,
    mnemonics: FxHashMap<&'text str, MnemonicId>,
    /// The operands of the lists being read, innermost last.
    pending: Vec<Operand>,
    /// What is left of [`limits::NUMBERED_VARIABLES`]. A short body, which cannot use them all, has
    /// fewer.
    numbered_allowance: u64,
    /// Where the last parameter is named, which before PTX 1.4 is inside the body.
    last_parameter: u32,
}

impl<'text> Parser<'text> {
    fn statements(&mut self) -> Result<()> {
        self.cursor.expect(b'{')?;
        let mut depth = 0;
        loop {
            match self.cursor.peek() {
                b'{' => {
                    self.cursor.enter()?;
                    self.cursor.take(1);
                    self.scopes.open();
                    depth += 1;
                }
                b'}' if depth > 0 => {
                    depth -= 1;
                    self.scopes.close();
                    self.cursor.take(1);
                    self.cursor.leave();
                }
                b'}' => return Ok(()),
                b';' => drop(self.cursor.take(1)),
                b'.' | b'#' => self.directive()?,
                b'@' => {
                    self.cursor.take(1);
                    let negated = self.cursor.eat(b'!');
                    let register = self.predicate()?;
                    self.instruction(Some(Guard { register, negated }))?;
                }
                _ => self.instruction(None)?,
            }
        }
    }

    fn directive(&mut self) -> Result<()> {
        if self.cursor.skip_debug_line()? {
            return Ok(());
        }
        if self.cursor.eat_directive("pragma") {
            if self.cursor.pragma("nounroll")? {
                self.body.statements.push(Statement::NoUnroll);
            }
            return Ok(());
        }
        let linkage = self.cursor.directive_as(linkage).unwrap_or_default();
        let space = self.cursor.directive_as(Space::named);
        let space = space.ok_or_else(|| self.cursor.expected("a statement"))?;
        let kind = self.cursor.variable_kind(linkage, space)?;
        loop {
            let name = self.cursor.name()?;
            if self.cursor.eat(b'<') {
                self.declare_numbered(Variable { name, ..kind.clone() })?;
            } else {
                let variable = self.cursor.variable(&kind, name)?;
                if space != Space::Param || name.start > self.last_parameter {
                    self.declare(variable)?;
                }
            }
            if !self.cursor.eat(b',') {
                return self.cursor.expect(b';');
            }
        }
    }

    fn declare(&mut self, variable: Variable) -> Result<Binding> {
        let Variable { name, ty, vector, .. } = variable;
        let binding = if variable.space == Space::Reg {
            if variable.initializer.is_some()
                || variable.size != u64::from(ty.bytes() * u32::from(vector))
            {
                return Err(Error::new(
                    name,
                    "a register cannot be an array or have an initialiser",
                ));
            }
            Binding::Register(add_register(&mut self.body.registers, ty, vector), vector)
        } else {
            self.body.variables.push(variable);
            Binding::Variable(VariableId(self.body.variables.len() as u32 - 1))
        };
        self.bind(name, Declared::One(binding))?;
        Ok(binding)
    }

    /// Reads the `count>` of `name<count>`.
    fn declare_numbered(&mut self, variable: Variable) -> Result<()> {
        let Variable { name, ty, vector, .. } = variable;
        let declared = if variable.space == Space::Reg {
            Declared::Registers { ty, vector, count: self.cursor.count(u32::MAX.into())? }
        } else {
            let count = self.cursor.count(self.numbered_allowance)?;
            self.numbered_allowance -= count;
            let first = VariableId(self.body.variables.len() as u32);
            self.body.variables.extend(std::iter::repeat_n(variable, count as usize));
            Declared::Variables { first, count }
        };
        self.cursor.expect(b'>')?;
        self.bind(name, declared)
    }

    fn bind(&mut self, span: Span, declared: Declared) -> Result<()> {
        let name = span.of(self.cursor.text);
        if self.scopes.declare(name, declared) {
            return Ok(());
        }
        Err(Error::new(span, format!("`{name}` is declared twice")))
    }

    /// Reads what follows `name:`.
    fn label(&mut self, span: Span) -> Result<()> {
        let (name, id) = (span.of(self.cursor.text), LabelId(self.body.labels.len() as u32));
        if !self.scopes.define_label(name, id) {
            return Err(Error::new(span, format!("the label `{name}` is defined twice")));
        }
        let label = if self.cursor.eat_directive("callprototype") {
            let (_, signature) = self.cursor.signature()?;
            self.cursor.function_directives(&mut Function::default())?;
            self.cursor.expect(b';')?;
            Label::Prototype(signature)
        } else if self.cursor.eat_directive("branchtargets")
            || self.cursor.eat_directive("calltargets")
        {
            Label::Targets(self.list(b';', false)?)
        } else {
            self.body.statements.push(Statement::Label(id));
            Label::Code
        };
        self.body.labels.push(label);
        Ok(())
    }

    /// Reads an instruction, or a label if that is what the name turns out to be.
    fn instruction(&mut self, guard: Option<Guard>) -> Result<()> {
        if let Some((span, mnemonic)) = self.known_mnemonic() {
            return self.operands(span, guard, mnemonic);
        }
        let opcode = self.cursor.peek_name().ok_or_else(|| self.cursor.expected("a statement"))?;
        let span = self.cursor.mnemonic(opcode.len());
        let text = span.of(self.cursor.text);
        if guard.is_none() && text.len() == opcode.len() && self.cursor.eat(b':') {
            return self.label(span);
        }
        let mnemonic = *self.mnemonics.entry(text).or_insert_with(|| {
            self.body.mnemonics.push(Mnemonic::new(text));
            MnemonicId(self.body.mnemonics.len() as u32 - 1)
        });
        self.operands(span, guard, mnemonic)
    }

    /// Takes a mnemonic that has been seen before, if a blank and an operand follow.
    #[inline]
    fn known_mnemonic(&mut self) -> Option<(Span, MnemonicId)> {
        let mut after = self.cursor.clone();
        let span = after.take(self.cursor.blank_offset()?);
        let mnemonic = *self.mnemonics.get(span.of(after.text))?;
        (!matches!(after.peek(), b'.' | b':')).then(|| {
            self.cursor = after;
            (span, mnemonic)
        })
    }

    fn operands(&mut self, span: Span, guard: Option<Guard>, mnemonic: MnemonicId) -> Result<()> {
        let operands = self.list(b';', self.body.mnemonics[mnemonic.index()].opcode == "call")?;
        let instruction = Instruction { span, guard, mnemonic, operands };
        self.body.statements.push(Statement::Instruction(instruction));
        Ok(())
    }

    /// Reads operands up to and including `close`. Only a call has lists in parentheses.
    fn list(&mut self, close: u8, in_call: bool) -> Result<List> {
        let first = self.pending.len();
        if !self.cursor.eat(close) {
            loop {
                let mut operand = self.operand(in_call)?;
                if self.cursor.eat(b'|') {
                    let pair = [operand, self.operand(false)?];
                    operand.kind = OperandKind::Pair(self.store(pair));
                }
                self.pending.push(operand);
                if !self.cursor.eat(b',') {
                    break;
                }
            }
            self.cursor.expect(close)?;
        }
        let start = self.body.operands.len() as u32;
        self.body.operands.extend(self.pending.drain(first..));
        Ok(List { start, len: self.body.operands.len() as u32 - start })
    }

    fn nested_list(&mut self, close: u8) -> Result<List> {
        self.cursor.enter()?;
        self.cursor.take(1);
        let list = self.list(close, false)?;
        self.cursor.leave();
        Ok(list)
    }

    fn store(&mut self, operands: impl IntoIterator<Item = Operand>) -> List {
        let start = self.body.operands.len() as u32;
        self.body.operands.extend(operands);
        List { start, len: self.body.operands.len() as u32 - start }
    }

    #[inline(always)]
    fn operand(&mut self, in_call: bool) -> Result<Operand> {
        let at = self.cursor.position();
        let kind = match self.cursor.peek() {
            b'%' if let Some(register) = self.plain_register() => OperandKind::Register(register),
            first if starts_name(first) => self.named_operand()?,
            b'[' => {
                let address = OperandKind::Address(self.nested_list(b']')?);
                // A unified address is an ordinary one on a single device.
                self.cursor.eat_directive("unified");
                address
            }
            b'{' => OperandKind::Vector(self.nested_list(b'}')?),
            b'(' if in_call => OperandKind::Group(self.nested_list(b')')?),
            b'!' | b'-' => self.negated_operand()?,
            b'0'..=b'9' | b'(' | b'+' | b'~' | b'.' => {
                OperandKind::Constant(self.cursor.expression()?)
            }
            _ => return Err(self.cursor.expected("an operand")),
        };
        Ok(Operand { kind, at })
    }

    fn negated_operand(&mut self) -> Result<OperandKind> {
        let mut after = self.cursor.clone();
        after.take(1);
        if matches!(after.peek_name(), None | Some("WARP_SZ")) {
            return self.cursor.expression().map(OperandKind::Constant);
        }
        let sign = std::mem::replace(&mut self.cursor, after);
        if sign.peek() == b'!' {
            return self.predicate().map(OperandKind::Not);
        }
        match self.named_operand()? {
            OperandKind::Register(register) => {
                Ok(OperandKind::Part { register, negated: true, selector: None })
            }
            OperandKind::Part { register, selector, .. } => {
                Ok(OperandKind::Part { register, negated: true, selector })
            }
            _ => Err(sign.error("only a register or a number can be negated")),
        }
    }

    fn predicate(&mut self) -> Result<RegisterId> {
        let name = self.cursor.peek_name().unwrap_or_default();
        match self.scopes.find(name, &mut self.body.registers) {
            Some(Binding::Register(register, 1))
                if self.body.registers[register.index()] == Type::Pred =>
            {
                self.cursor.take(name.len());
                Ok(register)
            }
            _ => Err(self.cursor.expected("a predicate register")),
        }
    }

    #[inline(always)]
    fn plain_register(&mut self) -> Option<RegisterId> {
        let (register, length) =
            self.scopes.find_usual(self.cursor.rest(), &mut self.body.registers)?;
        self.cursor.take(length);
        Some(register)
    }

    fn named_operand(&mut self) -> Result<OperandKind> {
        let at = self.cursor.position();
        let name = self.cursor.ahead(self.cursor.word_end(1));
        let base = match self.scopes.find(name, &mut self.body.registers) {
            Some(Binding::Register(register, count)) => {
                self.cursor.take(name.len());
                return match self.cursor.peek() {
                    b'.' => self.register_part(register, count),
                    _ if count > 1 => {
                        let element = |index| OperandKind::Register(RegisterId(register.0 + index));
                        let elements = (0..count.into()).map(|i| Operand { kind: element(i), at });
                        Ok(OperandKind::Vector(self.store(elements)))
                    }
                    b'+' | b'-' => {
                        Ok(OperandKind::Displaced(register, self.cursor.displacement()?))
                    }
                    _ => Ok(OperandKind::Register(register)),
                };
            }
            Some(Binding::Variable(variable)) => {
                self.cursor.take(name.len());
                OperandKind::Variable(variable, self.cursor.displacement()?)
            }
            None if name == "WARP_SZ" => {
                return self.cursor.expression().map(OperandKind::Constant);
            }
            None if name == "_" => {
                self.cursor.take(1);
                return Ok(OperandKind::Sink);
            }
            None => OperandKind::Symbol(self.symbol(name), self.cursor.displacement()?),
        };
        if !self.cursor.eat(b'[') {
            return Ok(base);
        }
        self.cursor.enter()?;
        let element = [Operand { kind: base, at }, self.operand(false)?];
        self.cursor.leave();
        self.cursor.expect(b']')?;
        Ok(OperandKind::Element(self.store(element)))
    }

    fn symbol(&mut self, mut name: &'text str) -> SymbolId {
        if self.cursor.byte(name.len()) == b'.' {
            name = self.cursor.ahead(self.cursor.word_end(name.len() + 1));
        }
        let span = self.cursor.take(name.len());
        let next = SymbolId(self.body.symbols.len() as u32);
        let symbol = self.scopes.symbol(name, next);
        if symbol == next {
            self.body.symbols.push(Symbol { name, span, label: None });
        }
        symbol
    }

    /// Reads the `.x` of a vector register or the `.b0` of a scalar one.
    fn register_part(&mut self, register: RegisterId, count: u8) -> Result<OperandKind> {
        let part = self.cursor.directive_as(|word| {
            if count == 1 {
                return Some(OperandKind::Part {
                    register,
                    negated: false,
                    selector: Some(selector(word)?),
                });
            }
            let index = ["x", "y", "z", "w", "r", "g", "b", "a"].iter().position(|&c| c == word)?;
            let index = index as u32 % 4;
            (index < count.into()).then_some(OperandKind::Register(RegisterId(register.0 + index)))
        });
        part.ok_or_else(|| self.cursor.expected("a part of this register"))
    }
}

fn selector(word: &str) -> Option<Selector> {
    let (bits, written) = match word.as_bytes() {
        [b'b', written @ ..] if (1..=4).contains(&written.len()) => (8, written),
        [b'h', written @ ..] if (1..=2).contains(&written.len()) => (16, written),
        _ => return None,
    };
    let mut digits = [0; 4];
    for (digit, character) in digits.iter_mut().zip(written.iter().rev()) {
        *digit = character.checked_sub(b'0').filter(|&digit| digit < 64 / bits)?;
    }
    Some(Selector { bits, len: written.len() as u8, digits })
}
