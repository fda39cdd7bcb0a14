//! The functions that a kernel can reach, and what lowering must know of all of them beforehand.

use device_lib::{PROCESSOR_SYMBOL, TRAP_SYMBOL};
use index_vec::IndexVec;
use ptx_parser::{Body, Instruction, Label, Mnemonic, Operand, OperandKind, Signature};
use rustc_hash::FxHashMap;

use crate::Diagnostic;
use crate::diagnostic::Fault;
use crate::ir::{FuncId, KERNEL};
use crate::limits::{self, BODY_BYTES, TooLarge};
use crate::link::{FunctionId, Item, Linked};
use crate::lower::PROCESSOR_REGISTER;

pub struct Reached<'p> {
    pub id: FunctionId,
    pub body: Body<'p>,
    /// It can end its thread, itself or through a callee.
    pub may_exit: bool,
    callers: Vec<FuncId>,
}

#[derive(Default)]
pub struct Reach<'p> {
    /// In the order of the IR's functions.
    pub functions: IndexVec<FuncId, Reached<'p>>,
    positions: FxHashMap<FunctionId, FuncId>,
    /// The bytes of their text, and the calls between them.
    text_bytes: usize,
    calls: usize,
    /// A generic address may be of shared or local memory. If not, all are global.
    pub has_generic_windows: bool,
    /// A bit for each barrier that is ever given a thread count.
    counted_barriers: u16,
    /// Some barrier's number is known only at run time.
    has_variable_barrier: bool,
}

/// The operands of a `call`.
pub struct Call<'b> {
    pub results: &'b [Operand],
    pub callee: &'b Operand,
    pub arguments: &'b [Operand],
    /// The prototype or the list of targets of an indirect call.
    targets: Option<&'b Operand>,
}

impl<'b> Call<'b> {
    pub fn new(body: &'b Body, instruction: &Instruction) -> Result<Self, Fault> {
        let group = |operands: &'b [Operand]| match operands {
            [Operand { kind: OperandKind::Group(list), .. }, rest @ ..] => {
                (body.operands(*list), rest)
            }
            _ => (&[][..], operands),
        };
        let (results, rest) = group(body.operands(instruction.operands));
        let malformed = || {
            Fault::invalid(
                instruction.span.start,
                "expected `call (results), function, (arguments)`",
            )
        };
        let (callee, rest) = rest.split_first().ok_or_else(malformed)?;
        match group(rest) {
            (arguments, rest @ ([] | [_])) => {
                Ok(Self { results, callee, arguments, targets: rest.first() })
            }
            _ => Err(malformed()),
        }
    }

    pub fn is_direct(&self) -> bool {
        matches!(self.callee.kind, OperandKind::Symbol(..))
    }

    /// The functions that the call, which is in `caller`, can enter.
    pub fn candidates(
        &self,
        linked: &Linked,
        caller: FunctionId,
        body: &Body,
    ) -> Result<Vec<FunctionId>, Fault> {
        let named = |operand: &Operand| {
            if let OperandKind::Symbol(symbol, 0) = operand.kind
                && let Item::Function(function) =
                    linked.resolve(linked.unit(caller), body.symbols[symbol.index()].span)?
                && !linked.function(function).is_kernel
            {
                return Ok(function);
            }
            Err(Fault::invalid(operand.at, "expected a `.func`"))
        };
        if self.is_direct() {
            return Ok(vec![named(self.callee)?]);
        }
        let Some(Operand { kind: OperandKind::Symbol(targets, _), .. }) = self.targets else {
            return Err(Fault::invalid(
                self.callee.at,
                "an indirect call needs a prototype or a list of targets",
            ));
        };
        let fitting = |fits: &dyn Fn(&Signature) -> bool| {
            let taken = linked.address_taken().iter().copied();
            Ok(taken.filter(|&function| fits(&linked.function(function).signature)).collect())
        };
        let size_of = |operand: &Operand| match operand.kind {
            OperandKind::Variable(variable, _) => Some(body.variables[variable.index()].size),
            OperandKind::Register(register) => {
                Some(body.registers[register.index()].bytes().into())
            }
            _ => None,
        };
        let alike = |formals: &[ptx_parser::Variable], actuals: &[Operand]| {
            formals.len() == actuals.len()
                && formals.iter().zip(actuals).all(|(formal, actual)| {
                    formal.size == 0 || size_of(actual).is_none_or(|size| size == formal.size)
                })
        };
        match body.symbols[targets.index()].label.map(|label| &body.labels[label.index()]) {
            Some(Label::Targets(list)) => {
                let mut listed =
                    body.operands(*list).iter().map(named).collect::<Result<Vec<_>, _>>()?;
                listed.sort_unstable();
                listed.dedup();
                Ok(listed)
            }
            // A prototype, or the name of a table of pointers.
            _ => fitting(&|signature| {
                alike(&signature.results, self.results)
                    && alike(&signature.parameters, self.arguments)
            }),
        }
    }
}

/// What an instruction means for the kernel as a whole.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Nothing,
    Call,
    Exit,
    Trap,
    GenericWindow,
    /// With this many operands it has a thread count, and the first of them is at this position.
    Barrier {
        counted_operands: usize,
        first: usize,
    },
}

impl Effect {
    fn of(mnemonic: &Mnemonic) -> Self {
        let has = |word| mnemonic.modifiers.contains(&word);
        match mnemonic.opcode {
            "call" => Self::Call,
            "exit" => Self::Exit,
            "trap" | "brkpt" => Self::Trap,
            "suld" | "sust" | "sured" if has("trap") => Self::Trap,
            "cvta" if !(has("to") || has("global") || has("const") || has("param")) => {
                Self::GenericWindow
            }
            "bar" if has("warp") => Self::Nothing,
            "bar" | "barrier" if has("red") => Self::Barrier { counted_operands: 4, first: 1 },
            "bar" | "barrier" => Self::Barrier { counted_operands: 2, first: 0 },
            _ => Self::Nothing,
        }
    }
}

impl<'p> Reach<'p> {
    pub fn new(linked: &'p Linked, kernel: FunctionId) -> Result<Self, Diagnostic> {
        let mut reach = Self::default();
        reach.add(linked, kernel)?;
        let mut next = KERNEL;
        while let Some(&Reached { id, .. }) = reach.functions.get(next) {
            let callees = reach
                .survey(linked, next)
                .map_err(|fault| fault.within(&linked.unit(id).source))?;
            for callee in callees {
                let position = reach.add(linked, callee)?;
                reach.functions[position].callers.push(next);
            }
            next += 1;
        }
        let mut exiting: Vec<_> =
            reach.functions.indices().filter(|&index| reach.functions[index].may_exit).collect();
        while let Some(callee) = exiting.pop() {
            for caller in std::mem::take(&mut reach.functions[callee].callers) {
                reach.functions[caller].may_exit = true;
                exiting.push(caller);
            }
        }
        Ok(reach)
    }

    /// A bit for each barrier that may be for only some warps. All uses of one number must agree on
    /// that, so where numbers vary, all barriers are alike.
    pub fn counted_barriers(&self) -> u16 {
        if self.has_variable_barrier && self.counted_barriers != 0 {
            u16::MAX
        } else {
            self.counted_barriers
        }
    }

    /// Where a reached function is in [`Self::functions`].
    pub fn position(&self, function: FunctionId) -> Option<FuncId> {
        self.positions.get(&function).copied()
    }

    fn add(&mut self, linked: &'p Linked, id: FunctionId) -> Result<FuncId, Diagnostic> {
        if let Some(position) = self.position(id) {
            return Ok(position);
        }
        let text = linked.function(id).body.unwrap_or_default();
        self.text_bytes += (text.end - text.start) as usize;
        if self.text_bytes > BODY_BYTES {
            let fault = Fault::too_large(linked.function(id).name.start, TooLarge::Text);
            return Err(fault.within(&linked.unit(id).source));
        }
        self.positions.insert(id, self.functions.next_idx());
        self.functions.push(Reached {
            id,
            body: linked.body(id)?,
            may_exit: false,
            callers: Vec::new(),
        });
        Ok(self.functions.last_idx())
    }

    /// Notes what one function's instructions mean for the kernel, and returns its callees.
    fn survey(&mut self, linked: &Linked, position: FuncId) -> Result<Vec<FunctionId>, Fault> {
        let Reached { id, body, may_exit, .. } = &mut self.functions[position];
        let effects: Vec<_> = body.mnemonics.iter().map(Effect::of).collect();
        let mut callees = Vec::new();
        for instruction in body.instructions() {
            match effects[instruction.mnemonic.index()] {
                Effect::Nothing => {}
                Effect::Exit => *may_exit = true,
                Effect::Trap => callees.extend(linked.runtime_function(TRAP_SYMBOL)),
                Effect::GenericWindow => self.has_generic_windows = true,
                Effect::Call => {
                    let call = Call::new(body, instruction)?;
                    let candidates = call.candidates(linked, *id, body)?;
                    self.calls += candidates.len();
                    limits::check_size(self.calls)
                        .map_err(|limit| Fault::too_large(instruction.span.start, limit))?;
                    callees.extend(candidates);
                    if !call.is_direct() {
                        callees.extend(linked.runtime_function(TRAP_SYMBOL));
                    }
                }
                Effect::Barrier { counted_operands, first } => {
                    let operands = body.operands(instruction.operands);
                    let is_variable = |it: &Operand| !matches!(it.kind, OperandKind::Constant(_));
                    self.has_variable_barrier |= operands.get(first).is_some_and(is_variable);
                    if operands.len() == counted_operands {
                        self.counted_barriers |= match operands[first].kind {
                            OperandKind::Constant(number) => {
                                1 << (number.integer().unwrap_or(0) % 16)
                            }
                            _ => u16::MAX,
                        };
                    }
                }
            }
        }
        if body.symbols.iter().any(|symbol| symbol.name == PROCESSOR_REGISTER) {
            callees.extend(linked.runtime_function(PROCESSOR_SYMBOL));
        }
        // The address of a function's own parameter is a local one.
        self.has_generic_windows |= position != KERNEL
            && body
                .mnemonics
                .iter()
                .any(|mnemonic| mnemonic.opcode == "cvta" && mnemonic.modifiers.contains(&"param"));
        Ok(callees)
    }
}
