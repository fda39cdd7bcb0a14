//! Prints the IR. It need not be valid, since it is most wanted when it is not.

use std::fmt::{self, Display, Formatter};

use index_vec::IndexVec;

use super::spelling::spell;
use crate::ir::{
    BlockId, BlockShape, Flags, Function, Mapping, Module, Op, SharedVariable, TerminatorKind, Ty,
    Value, reverse_postorder,
};

impl Display for Op {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&spell(*self))
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&spell(*self))
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self {
            functions,
            shared,
            addresses,
            argument_bytes,
            hidden_arguments,
            added_arguments: _,
            max_threads,
            block_shape,
            mapping,
            multiplies_apart,
            stack_bytes,
            merges_recursion,
            dynamic_shared_start,
            has_host_atomics,
            atomic_parameters,
            checks_alignment,
            aligned_parameters,
            flushes_denormals,
        } = self;
        write!(f, "module arguments {argument_bytes}, hidden {hidden_arguments}, ")?;
        write!(f, "addresses {addresses}, threads {max_threads}, stack {stack_bytes}")?;
        match block_shape {
            BlockShape::Any => {}
            BlockShape::Rows => write!(f, ", rows")?,
            BlockShape::Exactly([x, y, z]) => write!(f, ", block {x} {y} {z}")?,
        }
        f.write_str(match mapping {
            Mapping::Chosen => "",
            Mapping::Paired => ", paired",
            Mapping::Separate => ", separate",
        })?;
        f.write_str(flag(*multiplies_apart, ", multiplies_apart"))?;
        if let Some(start) = dynamic_shared_start {
            write!(f, ", slab {start}")?;
        }
        f.write_str(flag(*has_host_atomics, ", host_atomics"))?;
        atomic_parameters.iter().try_for_each(|offset| write!(f, ", atomics_on {offset}"))?;
        for parameter in aligned_parameters {
            write!(f, ", aligned {} {}", parameter.offset, parameter.mask)?;
        }
        f.write_str(flag(*checks_alignment, ", checks_alignment"))?;
        f.write_str(flag(*merges_recursion, ", merges_recursion"))?;
        writeln!(f, "{}", flag(*flushes_denormals, ", flushes_denormals"))?;
        for SharedVariable { size, align } in shared {
            writeln!(f, "shared {size}, align {align}")?;
        }
        functions.iter().try_for_each(|function| write!(f, "\n{function}"))
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let parameters = list(self.parameters.iter());
        write!(f, "function {:?}({parameters}) -> {}", self.name, self.result)?;
        writeln!(f, "{}{} {{", flag(self.is_wait_free, " wait_free"), flag(self.polls, " polls"))?;
        for (var, ty) in self.vars.iter_enumerated() {
            writeln!(f, "    {}: {ty}", spell(var))?;
        }
        let printer = Printer::new(self);
        printer.globals.iter().try_for_each(|&value| printer.instruction(value, f))?;
        printer.order.iter().try_for_each(|&block| printer.block(block, f))?;
        writeln!(f, "}}")
    }
}

fn flag(is_set: bool, word: &str) -> &str {
    if is_set { word } else { "" }
}

fn list(items: impl Iterator<Item = impl Display>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

struct Printer<'f> {
    function: &'f Function,
    order: Vec<BlockId>,
    /// The global values that are used, apart from constants.
    globals: Vec<Value>,
    value_numbers: IndexVec<Value, Option<usize>>,
    block_numbers: IndexVec<BlockId, usize>,
}

impl<'f> Printer<'f> {
    fn new(function: &'f Function) -> Self {
        let order = reverse_postorder(function);
        let blocks = || order.iter().map(|&block| &function[block]);
        let mut is_listed = function.per_value(false);
        let used = blocks().flat_map(|block| {
            let args = block.insts.iter().flat_map(|&value| function.args(value).iter().copied());
            args.chain(block.terminator.uses())
        });
        let globals: Vec<_> = used
            .filter(|&value| function[value].op.is_global() && function.constant(value).is_none())
            .filter(|&value| !std::mem::replace(&mut is_listed[value], true))
            .collect();

        let mut value_numbers = function.per_value(None);
        let defined = globals.iter().copied().chain(blocks().flat_map(|block| block.values()));
        for (number, value) in defined.filter(|&value| function[value].ty != Ty::VOID).enumerate() {
            value_numbers[value] = Some(number);
        }
        let mut block_numbers = function.per_block(0);
        for (number, &block) in order.iter().enumerate() {
            block_numbers[block] = number;
        }
        Self { function, order, globals, value_numbers, block_numbers }
    }

    fn operand(&self, value: Value) -> String {
        let ty = self.function[value].ty;
        match (self.function.constant(value), self.value_numbers[value]) {
            (Some(bits), _) if bits < 1 << 16 && !ty.is_float() => format!("{ty} {bits}"),
            (Some(bits), _) => format!("{ty} {bits:#x}"),
            (None, Some(number)) => format!("v{number}"),
            (None, None) => "undefined".to_owned(),
        }
    }

    fn definition(&self, value: Value) -> String {
        format!("{}: {}", self.operand(value), self.function[value].ty)
    }

    /// A block's name, with its parameters or arguments if it has any.
    fn label(&self, block: BlockId, values: String) -> String {
        let number = self.block_numbers[block];
        if values.is_empty() { format!("b{number}") } else { format!("b{number}({values})") }
    }

    fn instruction(&self, value: Value, f: &mut Formatter<'_>) -> fmt::Result {
        let inst = &self.function[value];
        let Flags { contract, any_denormal_mode } = inst.flags;
        f.write_str("    ")?;
        if inst.ty != Ty::VOID {
            write!(f, "{} = ", self.definition(value))?;
        }
        let args = list(self.function.args(value).iter().map(|&arg| self.operand(arg)));
        write!(f, "{}{}{args}", inst.op, if args.is_empty() { "" } else { " " })?;
        f.write_str(flag(contract, " !contract"))?;
        writeln!(f, "{}", flag(any_denormal_mode, " !any_denormal_mode"))
    }

    fn block(&self, id: BlockId, f: &mut Formatter<'_>) -> fmt::Result {
        let block = &self.function[id];
        let parameters = list(block.parameters.iter().map(|&value| self.definition(value)));
        let flags =
            [flag(block.no_unroll, " no_unroll"), flag(block.is_scheduled, " scheduled")].concat();
        writeln!(f, "{}:{flags}", self.label(id, parameters))?;
        block.insts.iter().try_for_each(|&value| self.instruction(value, f))?;

        let (word, cases) = match &block.terminator.kind {
            TerminatorKind::Open => ("open", &[][..]),
            TerminatorKind::Jump => ("jump", &[][..]),
            TerminatorKind::Branch => ("branch", &[][..]),
            TerminatorKind::Switch(cases) => ("switch", &cases[..]),
            TerminatorKind::Return => ("return", &[][..]),
        };
        let edges = block.terminator.edges.iter().enumerate().map(|(index, edge)| {
            let label = self.label(edge.to, list(edge.args.iter().map(|&arg| self.operand(arg))));
            cases.get(index).map_or(label.clone(), |case| format!("{case}: {label}"))
        });
        let operand = block.terminator.operand.map(|value| self.operand(value));
        let operands = list(operand.into_iter().chain(edges));
        writeln!(f, "    {word}{}{operands}", if operands.is_empty() { "" } else { " " })
    }
}
