//! Parses the IR, a line at a time. The result still has to be verified.

use rustc_hash::FxHashMap;

use super::spelling::{Spelling, unspell};
use crate::interface::AlignedParameter;
use crate::ir::{
    BlockId, BlockShape, ENTRY, Edge, Flags, Function, Mapping, Module, Op, SharedVariable,
    Terminator, TerminatorKind, Ty, Value, Var,
};

type Parsed<T = ()> = Result<T, String>;

/// The error names the line.
pub fn parse(text: &str) -> Parsed<Module> {
    let mut module = Module::default();
    let mut body = None;
    for (index, text) in text.lines().enumerate() {
        let mut line = Line(text.split(';').next().unwrap_or_default().trim());
        let parsed = if line.0.is_empty() {
            Ok(())
        } else if let Some(finished) = body.take_if(|_| line.eat("}")) {
            Body::finish(finished).map(|function| _ = module.functions.push(function))
        } else if let Some(body) = &mut body {
            body.statement(&mut line)
        } else {
            declaration(&mut line, &mut module).map(|started| body = started)
        };
        parsed
            .and_then(|()| if line.0.is_empty() { Ok(()) } else { line.expected("no more") })
            .map_err(|problem| format!("line {}: {problem}", index + 1))?;
    }
    match body {
        None if !module.functions.is_empty() => Ok(module),
        _ => Err("the text must end with a whole function".to_owned()),
    }
}

/// What is left of a line.
#[derive(Clone, Copy)]
struct Line<'t>(&'t str);

impl<'t> Line<'t> {
    fn expected<T>(&self, what: &str) -> Parsed<T> {
        Err(format!("expected {what} at `{}`", self.0))
    }

    fn eat(&mut self, token: &str) -> bool {
        self.0.strip_prefix(token).map(|rest| self.0 = rest.trim_start()).is_some()
    }

    fn expect(&mut self, token: &str) -> Parsed {
        if self.eat(token) { Ok(()) } else { self.expected(&format!("`{token}`")) }
    }

    /// Takes the next word, if `convert` makes something of it.
    fn word<T>(&mut self, what: &str, convert: impl FnOnce(&'t str) -> Option<T>) -> Parsed<T> {
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
        let rest = self.0.trim_start_matches(is_in_word);
        let word = Some(&self.0[..self.0.len() - rest.len()]).filter(|word| !word.is_empty());
        let Some(item) = word.and_then(convert) else { return self.expected(what) };
        self.0 = rest.trim_start();
        Ok(item)
    }

    fn name(&mut self) -> Parsed<&'t str> {
        self.word("a name", Some)
    }

    fn spelt<T: Spelling>(&mut self, what: &str) -> Parsed<T> {
        self.word(what, unspell)
    }

    fn number(&mut self) -> Parsed<u64> {
        self.word("a number", |word| match word.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => word.parse::<i64>().map(i64::cast_unsigned).or(word.parse()).ok(),
        })
    }

    /// The items of a list that has at least one.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// The items of a list in parentheses, which may be left out.
    fn group<T>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        if !self.eat("(") || self.eat(")") {
            return Ok(Vec::new());
        }
        let items = self.list(item)?;
        self.expect(")").map(|()| items)
    }
}

/// Reads a line that is outside any function, and returns the body that it starts.
fn declaration<'t>(line: &mut Line<'t>, module: &mut Module) -> Parsed<Option<Body<'t>>> {
    if line.eat("module") {
        line.list(|line| {
            let name = line.name()?;
            let mut number = || line.spelt("a number");
            match name {
                "arguments" => module.argument_bytes = number()?,
                "hidden" => module.hidden_arguments = number()?,
                "addresses" => module.addresses = number()?,
                "threads" => module.max_threads = number()?,
                "stack" => module.stack_bytes = number()?,
                "slab" => module.dynamic_shared_start = Some(number()?),
                "aligned" => {
                    let (offset, mask): (u32, u32) = (number()?, number()?);
                    let parameter = AlignedParameter { offset: offset as u16, mask: mask as u8 };
                    module.aligned_parameters.push(parameter);
                }
                "host_atomics" => module.has_host_atomics = true,
                "atomics_on" => module.atomic_parameters.push(number()? as u16),
                "checks_alignment" => module.checks_alignment = true,
                "rows" => module.block_shape = BlockShape::Rows,
                "block" => {
                    module.block_shape = BlockShape::Exactly([number()?, number()?, number()?])
                }
                "paired" => module.mapping = Mapping::Paired,
                "separate" => module.mapping = Mapping::Separate,
                "multiplies_apart" => module.multiplies_apart = true,
                "merges_recursion" => module.merges_recursion = true,
                "flushes_denormals" => module.flushes_denormals = true,
                other => return Err(format!("a module has no `{other}`")),
            }
            Ok(())
        })?;
        return Ok(None);
    }
    if line.eat("shared") {
        let size = line.spelt("a size")?;
        line.expect(", align")?;
        module.shared.push(SharedVariable { size, align: line.spelt("an alignment")? });
        return Ok(None);
    }
    line.expect("function \"")?;
    let Some((name, rest)) = line.0.split_once('"') else { return line.expected("a name") };
    line.0 = rest;
    let parameters = line.group(|line| line.spelt("a type"))?;
    line.expect("->")?;
    let mut function = Function::new(name.to_owned(), parameters, line.spelt("a type")?);
    function.is_wait_free = line.eat("wait_free");
    function.polls = line.eat("polls");
    line.expect("{")?;
    Ok(Some(Body { function, ..Body::default() }))
}

/// A function being read. A name gets its value or block when it is first mentioned.
#[derive(Default)]
struct Body<'t> {
    function: Function,
    values: FxHashMap<&'t str, Value>,
    blocks: FxHashMap<&'t str, BlockId>,
    /// Finding an operation means trying every one, so each is found once.
    operations: FxHashMap<&'t str, Option<Op>>,
    current: Option<BlockId>,
}

impl<'t> Body<'t> {
    fn finish(self) -> Parsed<Function> {
        match self.values.iter().find(|&(_, &value)| self.function[value].ty == Ty::VOID) {
            Some((name, _)) => Err(format!("`{name}` is not defined")),
            None => Ok(self.function),
        }
    }

    fn value(&mut self, name: &'t str) -> Value {
        *self.values.entry(name).or_insert_with(|| self.function.make(Op::Parameter, Ty::VOID, []))
    }

    fn block(&mut self, name: &'t str) -> BlockId {
        let is_first = self.blocks.is_empty();
        let add = || if is_first { ENTRY } else { self.function.add_block() };
        *self.blocks.entry(name).or_insert_with(add)
    }

    /// Reads `name: type`.
    fn definition(&mut self, line: &mut Line<'t>) -> Parsed<Value> {
        let name = line.name()?;
        let value = self.value(name);
        if self.function[value].ty != Ty::VOID {
            return Err(format!("`{name}` is defined twice"));
        }
        line.expect(":")?;
        self.function.insts[value].ty = line.spelt("a type")?;
        Ok(value)
    }

    fn operand(&mut self, line: &mut Line<'t>) -> Parsed<Value> {
        let name = line.name()?;
        Ok(match unspell::<Ty>(name) {
            Some(ty) => self.function.make(Op::Constant(line.number()? & ty.mask()), ty, []),
            None => self.value(name),
        })
    }

    fn statement(&mut self, line: &mut Line<'t>) -> Parsed {
        let mut rest = *line;
        let first = rest.name()?;
        if let (Some(var), None) = (unspell::<Var>(first), self.current) {
            *line = rest;
            line.expect(":")?;
            let added = self.function.add_var(line.spelt("a type")?);
            return if added == var { Ok(()) } else { Err(format!("`{first}` is out of order")) };
        }
        let kind = match first {
            "open" => TerminatorKind::Open,
            "jump" => TerminatorKind::Jump,
            "branch" => TerminatorKind::Branch,
            "switch" => TerminatorKind::Switch(Vec::new()),
            "return" => TerminatorKind::Return,
            _ if line.0.contains(':') && !line.0.contains('=') => {
                return self.header(line);
            }
            _ => return self.instruction(line),
        };
        *line = rest;
        let terminator = self.terminator(line, kind)?;
        let block = self.current.take().ok_or("a terminator must end a block")?;
        self.function[block].terminator = terminator;
        Ok(())
    }

    fn header(&mut self, line: &mut Line<'t>) -> Parsed {
        let block = self.block(line.name()?);
        self.function[block].parameters = line.group(|line| self.definition(line))?;
        line.expect(":")?;
        self.function[block].no_unroll = line.eat("no_unroll");
        self.function[block].is_scheduled = line.eat("scheduled");
        self.current = Some(block);
        Ok(())
    }

    fn instruction(&mut self, line: &mut Line<'t>) -> Parsed {
        let value = if line.0.contains('=') {
            let value = self.definition(line)?;
            line.expect("=").map(|()| value)?
        } else {
            self.function.make(Op::Parameter, Ty::VOID, [])
        };
        let op = line.word("an operation", |name| {
            *self.operations.entry(name).or_insert_with(|| unspell::<Op>(name))
        })?;
        let has_args = !line.0.is_empty() && !line.0.starts_with('!');
        let args = if has_args { line.list(|line| self.operand(line))? } else { Vec::new() };
        self.function.redefine(value, op, &args);
        let contract = line.eat("!contract");
        let any_denormal_mode = line.eat("!any_denormal_mode");
        self.function.insts[value].flags = Flags { contract, any_denormal_mode };
        if !op.is_global() {
            let block = self.current.ok_or("an instruction must be in a block")?;
            self.function[block].insts.push(value);
        }
        Ok(())
    }

    fn terminator(&mut self, line: &mut Line<'t>, mut kind: TerminatorKind) -> Parsed<Terminator> {
        let has_operand = kind != TerminatorKind::Jump && !line.0.is_empty();
        let operand = has_operand.then(|| self.operand(line)).transpose()?;
        let mut edges = Vec::new();
        if kind == TerminatorKind::Jump || line.eat(",") {
            edges = line.list(|line| {
                if let TerminatorKind::Switch(cases) = &mut kind
                    && let Ok(case) = line.number()
                {
                    cases.push(case);
                    line.expect(":")?;
                }
                let to = self.block(line.name()?);
                Ok(Edge { to, args: line.group(|line| self.operand(line))? })
            })?;
        }
        Ok(Terminator { kind, operand, edges })
    }
}
