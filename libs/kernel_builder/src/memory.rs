//! Arrays in global and shared memory.

use library_common::Type;

use crate::text::{declare, emit, fresh, suffix};
use crate::{Launch, Operand, Parameter, Val};

/// Elements of one type. They are read as their [wide](Type::wide) type.
#[derive(Clone, Copy)]
pub struct Array {
    pub address: Val,
    pub ty: Type,
}

impl Array {
    pub fn shared(ty: Type, count: usize) -> Self {
        let name = fresh();
        declare(format_args!(".shared .align 32 .b8 shared{name}[{}]", count * ty.bytes()));
        Self {
            address: Val::of(Type::I32, format_args!("mov.u32"), format_args!("shared{name}")),
            ty,
        }
    }

    pub(crate) fn space(self) -> &'static str {
        if self.address.ty == Type::I32 { "shared" } else { "global" }
    }

    /// The array that starts at an element of this one.
    pub fn from(self, index: impl Operand) -> Self {
        let index = index.beside(self.address.ty).to(self.address.ty);
        Self { address: self.address + index * self.ty.bytes(), ..self }
    }

    /// The array that starts this many bytes further on. An offset of 32 bits is unsigned, which lets
    /// the hardware add it to an address that all lanes share.
    pub fn at_byte(self, offset: impl Operand) -> Self {
        let offset = match offset.beside(self.address.ty) {
            offset if offset.ty == self.address.ty => offset,
            offset => Val::of(Type::I64, format_args!("cvt.u64.u32"), format_args!("{offset}")),
        };
        Self { address: self.address + offset, ..self }
    }

    /// The same memory, with elements of another type.
    pub fn of(self, ty: Type) -> Self {
        Self { ty, ..self }
    }

    /// An element in the type that it is stored in.
    pub fn get_stored(self, index: impl Operand) -> Val {
        let (address, value) = (self.from(index).address, Val::new(self.ty));
        for (part, offset) in value.parts().into_iter().zip([0, self.ty.real().bytes()]) {
            emit!("ld.{}.{} {part}, [{address}+{offset}]", self.space(), suffix(self.ty));
        }
        value
    }

    pub fn get(self, index: impl Operand) -> Val {
        self.get_stored(index).to(self.ty.wide())
    }

    /// The opcode's ending and the operand, for an access to several elements.
    fn group(self, values: &[Val]) -> (String, String) {
        let parts: Vec<_> = values.iter().flat_map(|value| value.parts()).collect();
        let (space, ty) = (self.space(), suffix(self.ty));
        match parts[..] {
            [one] => (format!("{space}.{ty}"), one.to_string()),
            _ => (format!("{space}.v{}.{ty}", parts.len()), Val::list(&parts)),
        }
    }

    /// `count` elements as they are stored, in one access, which must be aligned and of at most
    /// 16 bytes.
    pub fn get_many(self, index: impl Operand, count: usize) -> Vec<Val> {
        let values: Vec<_> = (0..count).map(|_| Val::new(self.ty)).collect();
        let (address, (ending, registers)) = (self.from(index).address, self.group(&values));
        emit!("ld.{ending} {registers}, [{address}]");
        values
    }

    pub fn set_many(self, index: impl Operand, values: &[Val]) {
        let (address, (ending, registers)) = (self.from(index).address, self.group(values));
        emit!("st.{ending} [{address}], {registers}");
    }

    pub fn set(self, index: impl Operand, value: impl Operand) {
        let (address, value) = (self.from(index).address, value.beside(self.ty.wide()).to(self.ty));
        for (part, offset) in value.parts().into_iter().zip([0, self.ty.real().bytes()]) {
            emit!("st.{}.{} [{address}+{offset}], {part}", self.space(), suffix(self.ty));
        }
    }

    /// Makes an integer the least (`min`) or the greatest (`max`) of what all threads give it.
    pub fn bound_atomically(self, which: &str, value: Val) {
        emit!(
            "red.{}.{which}.{} [{}], {}",
            self.space(),
            suffix(self.ty),
            self.address,
            value.to(self.ty)
        );
    }

    /// Adds to an element that other threads may be adding to.
    pub fn add_atomically(self, index: impl Operand, value: Val) {
        let address = self.from(index).address;
        for (part, offset) in value.to(self.ty).parts().into_iter().zip([0, self.ty.real().bytes()])
        {
            emit!("red.{}.add.{} [{address}+{offset}], {part}", self.space(), suffix(self.ty));
        }
    }
}

/// A distance between elements. Kernels are specialised for its being 1.
#[derive(Clone, Copy, PartialEq)]
pub struct Step(pub i64);

#[derive(Clone, Copy)]
pub struct Stride {
    pub value: Val,
    pub is_one: bool,
}

impl Parameter for Step {
    type OnDevice = Stride;

    fn pass(&self, launch: &mut Launch) {
        (self.0 == 1, self.0).pass(launch);
    }

    fn receive(&self) -> Stride {
        let (value, is_one) = (self.0.receive(), self.0 == 1);
        Stride { value: if is_one { Val::constant(Type::I64, 1.0) } else { value }, is_one }
    }
}

crate::parameters! {
    /// Evenly spaced elements on the device.
    #[derive(Copy)]
    Vector => View {
        ty: Type,
        address: u64,
        step: Step,
    }
}

impl Vector {
    pub fn dense(ty: Type, address: u64) -> Self {
        Self { ty, address, step: Step(1) }
    }
}

impl View {
    /// The array that starts at an element.
    pub fn at(self, index: impl Operand) -> Array {
        Array { address: self.address, ty: self.ty }.from(self.step.value * index)
    }

    pub fn get(self, index: impl Operand) -> Val {
        self.at(index).get(0)
    }

    pub fn get_stored(self, index: impl Operand) -> Val {
        self.at(index).get_stored(0)
    }

    pub fn set(self, index: impl Operand, value: impl Operand) {
        self.at(index).set(0, value);
    }
}
