//! Parses PTX to a typed syntax tree with spans.
//!
//! Shipped modules reach hundreds of megabytes and a program launches few of their kernels, so
//! parsing has two steps:
//!
//! 1. [`Module::parse`] reads the declarations and steps over each function body by its braces.
//! 2. [`Body::parse`] reads one body, when someone needs it. It resolves registers, variables and
//!    labels through the body's nested scopes, and interns what is left as [`Symbol`]s.
//!
//! The parser knows the shape of an instruction, not the instruction set: any opcode with any
//! modifiers parses to an interned [`Mnemonic`], and the compiler's table decides what it means.
//! A new instruction therefore costs only the kernels that use it.
//!
//! Time and memory are linear in the text. No input panics; what lies past [`limits`] is refused.

#![forbid(unsafe_code)]

mod body;
mod cursor;
mod declaration;
mod early;
mod eight;
mod expression;
mod module;
mod scope;
mod syntax;
mod types;

pub use syntax::*;
pub use types::{Class, Space, Type};

/// The largest input that is accepted.
pub mod limits {
    /// Bytes of text in one module.
    pub const MODULE_BYTES: usize = 512 << 20;
    /// Bytes of text in one function, and in all those that one kernel reaches.
    pub const BODY_BYTES: usize = 64 << 20;
    /// Functions and variables in one module.
    pub const DECLARATIONS: usize = 1 << 20;
    /// Depth of nested blocks, initialiser lists, operands and expressions. The parser recurses, on
    /// a stack that may be small.
    pub const NESTING: usize = 64;
    /// Bytes in one variable.
    pub const VARIABLE_BYTES: u64 = 1 << 40;
    /// Alignment of a variable.
    pub const ALIGNMENT: u64 = 1 << 24;
    /// Variables that one function declares as `name<count>`. Registers do not count: they cost
    /// nothing until used.
    pub const NUMBERED_VARIABLES: u64 = 1 << 12;
}

/// A range of bytes in a module's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The part of `text` that this span covers.
    pub fn of(self, text: &str) -> &str {
        &text[self.start as usize..self.end as usize]
    }
}

/// Why a text does not parse, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub span: Span,
    pub message: Box<str>,
}

impl Error {
    fn new(span: Span, message: impl Into<Box<str>>) -> Self {
        Self { span, message: message.into() }
    }
}

type Result<T> = std::result::Result<T, Error>;
