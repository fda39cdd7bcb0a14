//! One function being lowered: its registers, variables and labels, and how it is called.
//!
//! A parameter that fits a register is passed as an integer, and any other as a pointer to the
//! caller's copy. A lone small result is returned, and other results go through pointers. No
//! instruction ends only some lanes of a wave, so a function that may `exit` returns whether it
//! did, and its callers leave in turn.

use ptx_parser::{self as ast, Body, Formal, LabelId, RegisterId, Statement, Type};

use super::{Context, Instr, Lowered, SharedKey, table};
use crate::diagnostic::Fault;
use crate::ir::{
    Access, BlockId, Builder, ENTRY, FuncId, Function, KERNEL, Op, Space, Terminator,
    TerminatorKind, Ty, Val, Value, Var,
};
use crate::limits;
use crate::link::FunctionId;

/// How a function is called.
pub struct Convention<'a> {
    pub signature: &'a ast::Signature,
    pub may_exit: bool,
    /// The type of the result, if it is returned rather than stored through a pointer.
    pub returned: Option<Ty>,
}

impl<'a> Convention<'a> {
    pub fn of(context: &Context<'a>, position: FuncId) -> Self {
        let reached = &context.reach.functions[position];
        let signature = &context.linked.function(reached.id).signature;
        let returned = match &signature.results[..] {
            [result] if !reached.may_exit => by_value(result),
            _ => None,
        };
        Self { signature, may_exit: reached.may_exit, returned }
    }

    pub fn result(&self) -> Ty {
        if self.may_exit { Ty::I1 } else { self.returned.unwrap_or(Ty::VOID) }
    }

    /// Pointers to the results come first.
    fn parameters(&self) -> Vec<Ty> {
        let pointer = Ty::pointer(Space::Private);
        let results =
            self.signature.results.iter().filter(|_| self.returned.is_none()).map(|_| pointer);
        results
            .chain(
                self.signature.parameters.iter().map(|formal| by_value(formal).unwrap_or(pointer)),
            )
            .collect()
    }
}

/// The integer that carries a parameter or result, if one does.
pub fn by_value(formal: &ast::Variable) -> Option<Ty> {
    let fits = matches!(formal.size, 1 | 2 | 4 | 8)
        || formal.space == ast::Space::Reg && formal.size == 16;
    fits.then(|| Ty::int(formal.size as u32 * 8))
}

/// How a register of this type is held.
pub fn register_type(ty: Type) -> Ty {
    match ty {
        Type::F32 => Ty::F32,
        Type::F64 => Ty::F64,
        _ => Ty::int(ty.bits()),
    }
}

pub struct Frame<'a> {
    pub context: &'a Context<'a>,
    pub b: &'a Builder,
    pub id: FunctionId,
    pub body: &'a Body<'a>,
    pub is_kernel: bool,
    /// The carry flag of `add.cc`.
    pub carry: Var,
    /// Where `ret` goes.
    pub return_block: BlockId,
    /// Where `exit` goes.
    pub exit_block: BlockId,
    /// The address of each of the body's variables. Shared ones are placed when first used.
    addresses: Vec<Option<Value>>,
    earlier_size: usize,
}

impl<'a> Frame<'a> {
    /// The functions that were lowered earlier have `earlier_size`.
    pub fn lower(context: &Context, position: FuncId, earlier_size: usize) -> Lowered<Function> {
        let reached = &context.reach.functions[position];
        let (body, is_kernel) = (&reached.body, position == KERNEL);
        let convention = Convention::of(context, position);
        let (name, declared) =
            (context.linked.name(reached.id), context.linked.function(reached.id));
        if declared.required_cluster.is_some_and(|extent| extent != [1; 3]) {
            return Err(Fault::unsupported(
                declared.name.start,
                "clusters of more than one block are not supported",
            ));
        }
        let mut function = match is_kernel {
            true => Function::new(name.to_owned(), vec![Ty::pointer(Space::Constant)], Ty::VOID),
            false => Function::new(
                format!("{name}.{position:?}"),
                convention.parameters(),
                convention.result(),
            ),
        };
        function.is_inline = declared.is_inline;
        function.is_wait_free = context.linked.is_in_runtime(reached.id);
        // A thread can wait for `malloc` to succeed after another's `free`.
        function.polls = function.is_wait_free && device_lib::HEAP_SYMBOLS.contains(&name);
        // Labels become blocks before anything else is counted.
        limits::check_size(earlier_size + 6 * body.labels.len())
            .map_err(|limit| Fault::too_large(declared.name.start, limit))?;
        function.insts.reserve((2 * body.statements.len()).min(limits::IR_SIZE));
        // Registers are the first variables, and labels the first blocks after the entry.
        function.vars = body.registers.iter().map(|&ty| register_type(ty)).collect();
        function.blocks.resize_with(1 + body.labels.len(), Default::default);
        let b = Builder::new(function);
        let (start, return_block) = (b.add_block(), b.add_block());
        let mut frame = Frame {
            context,
            b: &b,
            id: reached.id,
            body,
            is_kernel,
            carry: b.add_var(Ty::I1),
            return_block,
            exit_block: if is_kernel { return_block } else { b.add_block() },
            addresses: vec![None; body.variables.len()],
            earlier_size,
        };
        frame.receive(&convention)?;
        frame.allocate_variables()?;
        b.switch_to(start);
        frame.statements()?;
        b.continue_in(return_block);
        frame.leave(&convention);
        b.switch_to(ENTRY);
        b.jump(start);
        Ok(b.finish())
    }

    fn argument(&self, index: usize) -> Val<'a> {
        let ty = self.b.function().parameters[index];
        self.b.emit(Op::Argument(index as u32), ty, &[])
    }

    /// Binds the function's results and parameters.
    fn receive(&mut self, convention: &Convention) -> Lowered {
        let ast::Signature { results, parameters } = convention.signature;
        let skipped = usize::from(convention.returned.is_some());
        for (index, (&formal, declared)) in
            self.body.formals.iter().zip(results.iter().chain(parameters)).enumerate()
        {
            let is_result = index < results.len();
            match formal {
                Formal::Variable(variable) if self.is_kernel && !is_result => {
                    let offset = self.context.kernel.parameters[index - results.len()].offset;
                    self.addresses[variable.index()] =
                        Some(self.argument(0).offset(offset.into()).id);
                }
                _ if self.is_kernel => {
                    return Err(Fault::invalid(
                        declared.name.start,
                        "a kernel takes only `.param` parameters",
                    ));
                }
                Formal::Register(_) if declared.size > 16 => {
                    return Err(Fault::unsupported(
                        declared.name.start,
                        "a `.reg` parameter may have 16 bytes",
                    ));
                }
                Formal::Register(_) if is_result => {}
                Formal::Register(register) => {
                    self.unpack(register, declared.vector, self.argument(index - skipped))
                }
                Formal::Variable(_) if index < skipped => {}
                Formal::Variable(variable) => {
                    let mut address = self.argument(index - skipped);
                    if address.ty.is_int() {
                        let value = std::mem::replace(&mut address, self.slot(declared)?);
                        address.store(value, Access::PLAIN);
                    }
                    self.addresses[variable.index()] = Some(address.id);
                }
            }
        }
        Ok(())
    }

    fn allocate_variables(&mut self) -> Lowered {
        for (index, variable) in self.body.variables.iter().enumerate() {
            if self.addresses[index].is_none()
                && matches!(variable.space, ast::Space::Local | ast::Space::Param)
            {
                self.addresses[index] = Some(self.slot(variable)?.id);
            }
        }
        Ok(())
    }

    fn slot(&self, variable: &ast::Variable) -> Lowered<Val<'a>> {
        let most = limits::WAVE_LOCAL_BYTES / self.context.options.target.wave_lanes();
        if variable.size.max(variable.align.into()) > most.into() {
            let message = format!("this GPU gives a thread at most {most} bytes of local memory");
            return Err(Fault::unsupported(variable.name.start, message));
        }
        let size = variable.size as u32;
        Ok(self.b.slot(size, variable.align.max(size.next_power_of_two().min(8))))
    }

    fn statements(&self) -> Lowered {
        let start = self.context.linked.first_place(self.id);
        let mut matches = vec![None; self.body.mnemonics.len()];
        for statement in &self.body.statements {
            match statement {
                Statement::Label(label) => self.b.continue_in(self.label_block(*label)),
                Statement::NoUnroll => self.b.forbid_unrolling(),
                Statement::Instruction(instruction) => {
                    let (index, at) = (instruction.mnemonic.index(), instruction.span.start);
                    let found = match matches[index] {
                        Some(found) => found,
                        None => table::find(&self.body.mnemonics[index])
                            .map_err(|(kind, message)| Fault::new(kind, at, message))?,
                    };
                    matches[index] = Some(found);
                    self.b.locate(start.wrapping_add(at));
                    Instr::lower(self, instruction, found)?;
                    self.check_size(at)?;
                }
            }
        }
        Ok(())
    }

    /// Fails, at offset `at` of the text, if the kernel's IR has grown too large.
    pub fn check_size(&self, at: u32) -> Lowered {
        limits::check_size(self.earlier_size + self.b.function().size())
            .map_err(|limit| Fault::too_large(at, limit))
    }

    /// Hands over the results and returns.
    fn leave(&self, convention: &Convention) {
        let b = self.b;
        let give = |value: Option<Val>| {
            b.close(Terminator::new(TerminatorKind::Return, value.map(|value| value.id), []))
        };
        if self.is_kernel {
            return give(None);
        }
        let mut returned = convention.may_exit.then(|| b.truth(false));
        for (index, (&formal, declared)) in
            self.body.formals.iter().zip(&convention.signature.results).enumerate()
        {
            match (formal, convention.returned) {
                (Formal::Register(register), Some(_)) => {
                    returned = Some(self.pack(register, declared.vector))
                }
                (Formal::Register(register), None) => {
                    self.argument(index).store(self.pack(register, declared.vector), Access::PLAIN);
                }
                (Formal::Variable(variable), Some(ty)) => {
                    returned = self.addresses[variable.index()]
                        .map(|slot| b.val(slot).load(ty, Access::PLAIN));
                }
                (Formal::Variable(_), None) => {}
            }
        }
        give(returned);
        b.switch_to(self.exit_block);
        give(Some(b.truth(true)));
    }

    /// The bits of `count` consecutive registers, as one integer of whole bytes.
    fn pack(&self, first: RegisterId, count: u8) -> Val<'a> {
        let registers = (first.0..)
            .take(count.into())
            .map(|register| self.register(RegisterId(register)).bits());
        let bytes: Vec<_> = registers.map(|value| value.to_width(value.ty.bytes() * 8)).collect();
        self.b.vector(&bytes).packed()
    }

    fn unpack(&self, first: RegisterId, count: u8, value: Val) {
        let parts = value.bitcast(Ty::int(value.ty.width() / u32::from(count)).times(count.into()));
        for (register, part) in (first.0..).zip(parts.elements()) {
            let ty = register_type(self.body.registers[register as usize]);
            self.set_register(RegisterId(register), part.to_width(ty.width()).bitcast(ty));
        }
    }

    pub fn register(&self, register: RegisterId) -> Val<'a> {
        self.b.get(Var::from_raw(register.0))
    }

    pub fn set_register(&self, register: RegisterId, value: Val) {
        self.b.set(Var::from_raw(register.0), value);
    }

    pub fn label_block(&self, label: LabelId) -> BlockId {
        BlockId::from_raw(1 + label.0)
    }

    /// A pointer to one of the body's variables, which is used at offset `at` of the text.
    pub fn variable(&self, id: ast::VariableId, at: u32) -> Lowered<Val<'a>> {
        let variable = &self.body.variables[id.index()];
        match self.addresses[id.index()] {
            Some(address) => Ok(self.b.val(address)),
            None if variable.space == ast::Space::Shared => self.context.shared_variable(
                self.b,
                SharedKey::Function(self.id, id.index()),
                variable,
                at,
            ),
            None => match self.context.linked.static_variable(self.id, id) {
                Some(variable) => Ok(self.context.variable(self.b, variable)),
                None => Err(Fault::invalid(
                    variable.name.start,
                    "this cannot be declared inside a function",
                )),
            },
        }
    }
}
