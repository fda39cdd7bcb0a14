//! One instruction being lowered: its modifiers and its operands.

use std::cell::Cell;

use ptx_parser::{
    Class, Constant, Instruction, Mnemonic, Operand, OperandKind, RegisterId, SymbolId, Type,
};

use super::frame::{Frame, register_type};
use super::table::{Match, OperandType, Row};
use super::{Lowered, SharedKey, special};
use crate::diagnostic::Fault;
use crate::interface::Hidden;
use crate::ir::{Builder, Op, Space, Ty, Val, Warp};
use crate::link::Item;

/// The instructions whose registers may be wider than their type.
const WIDENING: [&str; 6] = ["ld", "ldu", "st", "cvt", "suld", "sust"];

/// The instructions that all lanes of a warp run together, and that exchange data between them.
const ALIGNED: [&str; 5] = ["mma", "wmma", "ldmatrix", "stmatrix", "movmatrix"];

/// How a value of this type is computed with. Formats that LLVM lacks are held as integers.
pub fn value_type(ty: Type) -> Ty {
    let element = ty.bits() / ty.packed();
    match ty {
        Type::F16 | Type::F16x2 | Type::F32 | Type::F32x2 | Type::F64 => {
            Ty::float(element).times(ty.packed())
        }
        _ => Ty::int(element).times(ty.packed()),
    }
}

pub struct Instr<'a> {
    pub(super) frame: &'a Frame<'a>,
    pub(super) b: &'a Builder,
    pub(super) syntax: &'a Instruction,
    pub(super) mnemonic: &'a Mnemonic<'a>,
    pub(super) operands: &'a [Operand],
    row: &'static Row,
    /// A bit for each modifier that lowering has yet to ask for.
    unasked: Cell<u32>,
}

impl<'a> Instr<'a> {
    pub(super) fn lower(frame: &'a Frame<'a>, syntax: &'a Instruction, found: Match) -> Lowered {
        let Match { row, optional } = found;
        let mnemonic = &frame.body.mnemonics[syntax.mnemonic.index()];
        let operands = frame.body.operands(syntax.operands);
        let i = Self {
            frame,
            b: frame.b,
            syntax,
            mnemonic,
            operands,
            row,
            unasked: Cell::new(optional),
        };
        if !(row.required_operands..=row.operands.len()).contains(&operands.len()) {
            return Err(i.wrong_operands());
        }
        let lower = || {
            if ALIGNED.contains(&mnemonic.opcode) {
                i.b.emit(Op::Warp(Warp::Align), Ty::VOID, &[]);
            }
            (row.form.lower)(&i)
        };
        match i.guard() {
            Some(guard) if mnemonic.opcode != "bra" => i.b.when(guard, lower)?,
            _ => lower()?,
        }
        match mnemonic.modifiers.get(i.unasked.get().trailing_zeros() as usize) {
            Some(word) => Err(i.unsupported(&format!(
                "`.{word}` has no meaning with these modifiers and operands"
            ))),
            None => Ok(()),
        }
    }

    pub(super) fn guard(&self) -> Option<Val<'a>> {
        let guard = self.syntax.guard?;
        Some(self.frame.register(guard.register) ^ u32::from(guard.negated))
    }

    pub(super) fn opcode(&self) -> &'a str {
        self.mnemonic.opcode
    }

    pub(super) fn has(&self, word: &str) -> bool {
        let position = self.mnemonic.modifiers.iter().position(|&modifier| modifier == word);
        if let Some(position) = position {
            self.unasked.set(self.unasked.get() & !(1 << position));
        }
        position.is_some()
    }

    /// The meaning of whichever of `choices` is present.
    pub(super) fn pick<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|choice| self.has(choice.0)).map(|choice| choice.1)
    }

    /// Like [`Self::pick`], for a slot that the row requires.
    pub(super) fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Lowered<T> {
        self.pick(choices).ok_or_else(|| self.unsupported("a modifier is missing"))
    }

    /// The instruction's first type.
    pub(super) fn ty(&self) -> Type {
        self.nth_type(0)
    }

    pub(super) fn nth_type(&self, position: usize) -> Type {
        self.mnemonic.types.get(position).copied().unwrap_or(Type::B32)
    }

    pub(super) fn is_signed(&self) -> bool {
        self.ty().is_signed()
    }

    /// The type that the row gives an operand.
    pub(super) fn operand_type(&self, position: usize) -> Type {
        match self.row.operands[position] {
            OperandType::Nth(position) => self.nth_type(position),
            OperandType::Fixed(ty) => ty,
            OperandType::Wide if self.ty().bits() == 16 => Type::B32,
            OperandType::Wide => Type::B64,
        }
    }

    pub(super) fn unsupported(&self, reason: &str) -> Fault {
        let message = format!("`{}` is not supported: {reason}", self.mnemonic.text);
        Fault::unsupported(self.syntax.span.start, message)
    }

    pub(super) fn expected(&self, what: &str, operand: &Operand) -> Fault {
        Fault::invalid(operand.at, format!("`{}` needs {what} here", self.mnemonic.text))
    }

    pub(super) fn wrong_operands(&self) -> Fault {
        let message = self.row.usage(self.mnemonic);
        Fault::invalid(self.syntax.span.start, message)
    }

    /// An operand that the row makes optional and the modifiers make necessary.
    pub(super) fn operand(&self, position: usize) -> Lowered<&'a Operand> {
        self.operands.get(position).ok_or_else(|| self.wrong_operands())
    }

    pub(super) fn source(&self, position: usize) -> Lowered<Val<'a>> {
        self.read(self.operand(position)?, self.operand_type(position))
    }

    pub(super) fn optional_source(&self, position: usize) -> Lowered<Option<Val<'a>>> {
        (position < self.operands.len()).then(|| self.source(position)).transpose()
    }

    /// The operands that follow the destination.
    pub(super) fn sources<const N: usize>(&self) -> Lowered<[Val<'a>; N]> {
        let mut values = [self.source(1)?; N];
        for (position, value) in values.iter_mut().enumerate().skip(1) {
            *value = self.source(1 + position)?;
        }
        Ok(values)
    }

    pub(super) fn result(&self, value: Val) -> Lowered {
        self.write(&self.operands[0], self.operand_type(0), value)
    }

    /// Writes a destination `d` or `d|p`.
    pub(super) fn results(&self, value: Val, predicate: impl FnOnce() -> Val<'a>) -> Lowered {
        let (first, second) = self.pair(&self.operands[0]);
        self.write(first, self.operand_type(0), value)?;
        second.map_or(Ok(()), |second| self.write(second, Type::Pred, predicate()))
    }

    pub(super) fn pair(&self, operand: &'a Operand) -> (&'a Operand, Option<&'a Operand>) {
        match operand.kind {
            OperandKind::Pair(list) => {
                let both = self.frame.body.operands(list);
                (&both[0], both.get(1))
            }
            _ => (operand, None),
        }
    }

    /// The elements of a vector operand. Any other operand is its own single element.
    pub(super) fn elements(&self, operand: &'a Operand) -> &'a [Operand] {
        match operand.kind {
            OperandKind::Vector(list) => self.frame.body.operands(list),
            _ => std::slice::from_ref(operand),
        }
    }

    pub(super) fn exactly(&self, operand: &'a Operand, count: usize) -> Lowered<&'a [Operand]> {
        let elements = self.elements(operand);
        match count {
            _ if elements.len() == count => Ok(elements),
            1 => Err(self.expected("a scalar", operand)),
            _ => Err(self.expected(&format!("a vector of {count}"), operand)),
        }
    }

    pub(super) fn read_all(
        &self,
        operand: &'a Operand,
        ty: Type,
        count: usize,
    ) -> Lowered<Vec<Val<'a>>> {
        self.exactly(operand, count)?.iter().map(|element| self.read(element, ty)).collect()
    }

    pub(super) fn write_all(&self, operand: &'a Operand, ty: Type, values: &[Val]) -> Lowered {
        let mut pairs = self.exactly(operand, values.len())?.iter().zip(values);
        pairs.try_for_each(|(element, &value)| self.write(element, ty, value))
    }

    /// The length in `.v2`, `.v4` or `.v8`, or 1.
    pub(super) fn vector_length(&self) -> usize {
        self.pick(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1)
    }

    pub(super) fn immediate(&self, position: usize) -> Lowered<u64> {
        let operand = self.operand(position)?;
        match operand.kind {
            OperandKind::Constant(constant) => constant.integer(),
            _ => None,
        }
        .ok_or_else(|| self.expected("an integer constant", operand))
    }

    fn check_width(&self, operand: &Operand, register: RegisterId, ty: Type) -> Lowered<Ty> {
        let held = register_type(self.frame.body.registers[register.index()]);
        let may_widen =
            || ty != Type::Pred && (ty.bits() == 8 || WIDENING.contains(&self.opcode()));
        if held.width() == ty.bits() || held.width() > ty.bits() && may_widen() {
            return Ok(held);
        }
        Err(self.expected(&format!("a `.{}` operand", ty.name()), operand))
    }

    pub(super) fn read_register(
        &self,
        operand: &Operand,
        register: RegisterId,
        ty: Type,
    ) -> Lowered<Val<'a>> {
        let held = self.check_width(operand, register, ty)?;
        let value = self.frame.register(register);
        let value = if held.width() > ty.bits() { value.bits().to_width(ty.bits()) } else { value };
        Ok(value.bitcast(value_type(ty)))
    }

    pub(super) fn read(&self, operand: &Operand, ty: Type) -> Lowered<Val<'a>> {
        let integer = match operand.kind {
            OperandKind::Register(register) => return self.read_register(operand, register, ty),
            OperandKind::Constant(constant) => return self.constant(operand, constant, ty),
            OperandKind::Not(register) => return Ok(!self.read_register(operand, register, ty)?),
            OperandKind::Displaced(register, offset) if !ty.is_float() => {
                return Ok(self.read_register(operand, register, ty)? + offset);
            }
            OperandKind::Vector(list) if let [only] = self.frame.body.operands(list) => {
                return self.read(only, ty);
            }
            OperandKind::Symbol(symbol, offset) => {
                let value = self.symbol(symbol)?;
                if value.ty.is_int() { value + offset } else { value.offset(offset).address() }
            }
            OperandKind::Variable(..) | OperandKind::Element(_) => {
                self.pointer(operand, Space::Global)?.address()
            }
            _ => return Err(self.expected("a register or a constant", operand)),
        };
        Ok(integer.to_width(ty.bits()).bitcast(value_type(ty)))
    }

    fn constant(&self, operand: &Operand, constant: Constant, ty: Type) -> Lowered<Val<'a>> {
        let bits = match (constant.integer(), ty.class(), ty.bits()) {
            _ if matches!(ty, Type::F32 | Type::Tf32) => constant.to_f32_bits().into(),
            // NVIDIA's assembler does not convert these bits.
            (None, _, 64) if let Constant::Single(bits) = constant => bits.into(),
            _ if ty == Type::F64 => constant.to_f64().to_bits(),
            (Some(bits), Class::Predicate, _) => (bits != 0).into(),
            (Some(bits), ..) => bits,
            (None, Class::Bits, 32) => constant.to_f32_bits().into(),
            (None, Class::Bits, 64) => constant.to_f64().to_bits(),
            (None, ..) => {
                return Err(self.expected(&format!("a `.{}` operand", ty.name()), operand));
            }
        };
        Ok(self.b.constant(Ty::int(ty.bits()), bits).bitcast(value_type(ty)))
    }

    pub(super) fn write(&self, operand: &Operand, ty: Type, value: Val) -> Lowered {
        match operand.kind {
            OperandKind::Register(register) => self.write_register(operand, register, ty, value),
            OperandKind::Sink => Ok(()),
            OperandKind::Vector(list) if let [only] = self.frame.body.operands(list) => {
                self.write(only, ty, value)
            }
            _ => Err(self.expected("a register", operand)),
        }
    }

    pub(super) fn write_register(
        &self,
        operand: &Operand,
        register: RegisterId,
        ty: Type,
        value: Val,
    ) -> Lowered {
        let held = self.check_width(operand, register, ty)?;
        let value = if held.width() > ty.bits() {
            value.packed().resize(held.width(), ty.is_signed())
        } else {
            value
        };
        self.frame.set_register(register, value.bitcast(held));
        Ok(())
    }

    /// A pointer to a variable, or the integer that any other name stands for.
    fn symbol(&self, id: SymbolId) -> Lowered<Val<'a>> {
        let (context, symbol) = (self.frame.context, &self.frame.body.symbols[id.index()]);
        if let Some(value) = special::read(self.frame, symbol.name) {
            return Ok(value);
        }
        let linked = context.linked;
        Ok(match linked.resolve(linked.unit(self.frame.id), symbol.span)? {
            Item::Function(function) => self.b.constant(Ty::I64, function.address()),
            Item::Variable(variable) => context.variable(self.b, variable),
            Item::Reference(reference) => context.hidden(self.b, Hidden::Reference(reference)),
            Item::Shared(declared) => context.shared_variable(
                self.b,
                SharedKey::Module(declared),
                linked.shared(declared),
                symbol.span.start,
            )?,
        })
    }

    /// The pointer in an operand `[address]`. A variable's own space overrides `space`.
    pub(super) fn address(&self, position: usize, space: Space) -> Lowered<Val<'a>> {
        let operand = self.operand(position)?;
        match operand.kind {
            OperandKind::Address(list) if let [address] = self.frame.body.operands(list) => {
                self.pointer(address, space)
            }
            OperandKind::Element(_) => self.pointer(operand, space),
            _ => Err(self.expected("an address in brackets", operand)),
        }
    }

    /// The pointer that a variable, a register or a number stands for.
    pub(super) fn pointer(&self, operand: &Operand, space: Space) -> Lowered<Val<'a>> {
        let (base, offset) = match operand.kind {
            OperandKind::Register(register) => (self.frame.register(register), 0),
            OperandKind::Displaced(register, offset) => (self.frame.register(register), offset),
            OperandKind::Constant(_) => (self.read(operand, Type::U64)?, 0),
            OperandKind::Variable(variable, offset) => {
                (self.frame.variable(variable, operand.at)?, offset)
            }
            OperandKind::Symbol(symbol, offset) => (self.symbol(symbol)?, offset),
            OperandKind::Element(list) => {
                (self.element_pointer(self.frame.body.operands(list), space)?, 0)
            }
            _ => return Err(self.expected("an address", operand)),
        };
        let pointer = match base.ty.space() {
            Some(Space::Global) if space == Space::Constant => base.to_space(space),
            Some(_) => base,
            None if base.ty.width() == 64 || !space.is_flat() => base.bits().to_pointer(space),
            // A 32-bit constant address is the low half of one that is near any other constant's.
            None if let (Space::Constant, Some((near, _))) =
                (space, self.frame.context.linked.constants().next()) =>
            {
                let near = self.frame.context.variable(self.b, near).address();
                (near + (base.bits().to_width(32) - near.to_width(32)).resize(64, true))
                    .to_pointer(space)
            }
            None => return Err(self.expected("a 64-bit address", operand)),
        };
        Ok(pointer.offset(offset))
    }

    /// The pointer for `array[index]`.
    fn element_pointer(&self, parts: &[Operand], space: Space) -> Lowered<Val<'a>> {
        let (array, index, body) = (&parts[0], &parts[1], self.frame.body);
        let linked = self.frame.context.linked;
        let declared = match array.kind {
            OperandKind::Variable(variable, _) => Some(&body.variables[variable.index()]),
            OperandKind::Symbol(symbol, _) => {
                linked.declaration(self.frame.id, body.symbols[symbol.index()].name)
            }
            _ => None,
        };
        let declared = declared.ok_or_else(|| self.expected("an array", array))?;
        let index = match index.kind {
            OperandKind::Register(register) => {
                self.frame.register(register).bits().resize(64, true)
            }
            OperandKind::Displaced(register, offset) => {
                self.frame.register(register).bits().resize(64, true) + offset
            }
            _ => self.read(index, Type::S64)?,
        };
        Ok(self
            .pointer(array, space)?
            .offset_by(index * (declared.ty.bytes() * u32::from(declared.vector))))
    }
}
