//! The PTX of the kernel that this thread is printing.

use std::cell::RefCell;
use std::fmt::{Arguments, Write};

use library_common::Type;

#[derive(Default)]
struct Text {
    declarations: String,
    body: String,
    names: u32,
    parameters: usize,
}

thread_local! {
    static TEXT: RefCell<Text> = RefCell::default();
}

/// Prints one statement.
pub fn instruction(text: Arguments) {
    TEXT.with_borrow_mut(|kernel| writeln!(kernel.body, "    {text};")).expect("a String grows");
}

macro_rules! emit {
    ($($format:tt)*) => { $crate::instruction(format_args!($($format)*)) };
}
pub(crate) use emit;

/// A number for a register, a variable or a label.
pub fn fresh() -> u32 {
    TEXT.with_borrow_mut(|kernel| {
        kernel.names += 1;
        kernel.names
    })
}

pub fn declare(text: Arguments) {
    TEXT.with_borrow_mut(|kernel| writeln!(kernel.declarations, "    {text};"))
        .expect("a String grows");
}

pub fn label(number: u32) {
    TEXT.with_borrow_mut(|kernel| kernel.body += &format!("L{number}:\n"));
}

/// The offset of the next parameter, which is aligned to its size.
pub fn next_parameter(bytes: usize) -> usize {
    TEXT.with_borrow_mut(|kernel| {
        kernel.parameters = kernel.parameters.next_multiple_of(bytes) + bytes;
        kernel.parameters - bytes
    })
}

/// PTX's name for a real type.
pub fn suffix(ty: Type) -> &'static str {
    match ty.real() {
        Type::Bool => "pred",
        Type::I8 => "s8",
        Type::U8 => "u8",
        Type::I32 => "s32",
        Type::I64 => "s64",
        Type::F16 | Type::Bf16 => "b16",
        Type::F32 => "f32",
        _ => "f64",
    }
}

/// What `body` prints, for a function whose head is the caller's to write.
pub fn statements(body: impl FnOnce()) -> String {
    TEXT.take();
    body();
    let Text { declarations, body, .. } = TEXT.take();
    declarations + &body
}

pub fn module(name: &str, threads: u32, body: &dyn Fn()) -> String {
    TEXT.take();
    body();
    let Text { declarations, body, parameters, .. } = TEXT.take();
    format!(
        ".version 7.8\n.target sm_80\n.address_size 64\n\n\
         .visible .entry {name}(.param .align 8 .b8 given[{parameters}]) .maxntid {threads}\n\
         {{\n{declarations}{body}    ret;\n}}\n"
    )
}
