//! The syntax tree. Nodes refer to the text by [`Span`] and to each other by index.

use crate::{Space, Span, Type};

/// A module's declarations, in the order written.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// `.version`, as major and minor number.
    pub version: (u32, u32),
    /// Where in the text that is.
    pub version_at: u32,
    /// The number in `.target`, such as 80.
    pub target: u32,
    pub functions: Vec<Function>,
    pub variables: Vec<Variable>,
    pub aliases: Vec<Alias>,
    /// Where each `.reg` or `.local` declaration outside a function starts.
    pub thread_declarations: Vec<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    #[default]
    Internal,
    Visible,
    Extern,
    Weak,
    Common,
}

/// `.alias name, target;`
#[derive(Clone, Copy, Debug)]
pub struct Alias {
    pub name: Span,
    pub target: Span,
}

/// An `.entry` or a `.func`.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// The whole declaration or definition.
    pub span: Span,
    pub name: Span,
    pub linkage: Linkage,
    pub is_kernel: bool,
    pub signature: Signature,
    /// `.pragma "inline"`, which is ours.
    pub is_inline: bool,
    /// `.maxntid`
    pub max_threads: Option<[u32; 3]>,
    /// `.reqntid`
    pub required_threads: Option<[u32; 3]>,
    /// `.reqnctapercluster`
    pub required_cluster: Option<[u32; 3]>,
    /// The braces and what is between them. A declaration has none.
    pub body: Option<Span>,
    /// For a kernel, the [`Module::thread_declarations`] before it, which it has as its own.
    pub inherited: Vec<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub results: Vec<Variable>,
    pub parameters: Vec<Variable>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Span,
    pub linkage: Linkage,
    pub space: Space,
    pub ty: Type,
    /// 1, or the length in `.v2`, `.v4` or `.v8`.
    pub vector: u8,
    /// In bytes. An array whose length is left open has size 0.
    pub size: u64,
    pub align: u32,
    /// `.attribute(.managed)`
    pub managed: bool,
    pub initializer: Option<Box<Initializer>>,
}

#[derive(Clone, Debug, Default)]
pub struct Initializer {
    /// The first bytes of the value. The rest is zero.
    pub bytes: Vec<u8>,
    pub addresses: Vec<InitialAddress>,
}

/// `size` bytes of `(symbol + addend) >> shift`, to be stored at `offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InitialAddress {
    pub offset: u64,
    pub size: u8,
    pub shift: u8,
    pub symbol: Span,
    pub addend: i64,
}

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

indices! {
    /// An index into [`Body::registers`].
    RegisterId,
    /// An index into [`Body::variables`].
    VariableId,
    /// An index into [`Body::symbols`].
    SymbolId,
    /// An index into [`Body::labels`].
    LabelId,
    /// An index into [`Body::mnemonics`].
    MnemonicId,
}

/// One function's statements, with nested blocks flattened.
#[derive(Clone, Debug, Default)]
pub struct Body<'text> {
    pub statements: Vec<Statement>,
    /// The type of each scalar register. A vector register is that many consecutive ones.
    pub registers: Vec<Type>,
    /// The variables in memory, the function's own `.param`s included.
    pub variables: Vec<Variable>,
    /// What stands for each of the function's results, then for each of its parameters.
    pub formals: Vec<Formal>,
    pub symbols: Vec<Symbol<'text>>,
    pub labels: Vec<Label>,
    pub mnemonics: Vec<Mnemonic<'text>>,
    pub(crate) operands: Vec<Operand>,
}

impl Body<'_> {
    pub fn operands(&self, list: List) -> &[Operand] {
        &self.operands[list.start as usize..][..list.len as usize]
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.statements.iter().filter_map(|statement| match statement {
            Statement::Instruction(instruction) => Some(instruction),
            Statement::Label(_) | Statement::NoUnroll => None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Formal {
    /// The first register, if it is a vector.
    Register(RegisterId),
    Variable(VariableId),
}

#[derive(Clone, Copy, Debug)]
pub enum Statement {
    Instruction(Instruction),
    Label(LabelId),
    /// `.pragma "nounroll";`
    NoUnroll,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    /// Covers the mnemonic.
    pub span: Span,
    pub guard: Option<Guard>,
    pub mnemonic: MnemonicId,
    pub operands: List,
}

/// `@p` or `@!p`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard {
    pub register: RegisterId,
    pub negated: bool,
}

/// An opcode and its dotted words, such as `ld.global.v4.f32`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mnemonic<'text> {
    pub text: &'text str,
    pub opcode: &'text str,
    /// The words that name types, in order.
    pub types: Vec<Type>,
    /// The other words, in order and without their dots.
    pub modifiers: Vec<&'text str>,
}

impl<'text> Mnemonic<'text> {
    pub fn new(text: &'text str) -> Self {
        let mut words = text.split('.').map(str::trim_ascii);
        let opcode = words.next().unwrap_or_default();
        let (mut types, mut modifiers) = (Vec::new(), Vec::new());
        for word in words {
            match Type::named(word) {
                Some(ty) => types.push(ty),
                None if word.starts_with("const[") => modifiers.push("const"),
                None => modifiers.push(word),
            }
        }
        Self { text, opcode, types, modifiers }
    }
}

/// Consecutive operands; see [`Body::operands`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct List {
    pub(crate) start: u32,
    pub(crate) len: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operand {
    pub kind: OperandKind,
    /// Where the operand starts in the text.
    pub at: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OperandKind {
    Register(RegisterId),
    /// `!p`
    Not(RegisterId),
    /// A register of a video instruction, as in `-a.b0`.
    Part {
        register: RegisterId,
        negated: bool,
        selector: Option<Selector>,
    },
    /// `r+4`
    Displaced(RegisterId, i64),
    Constant(Constant),
    /// The address of one of the body's variables, plus a number of bytes.
    Variable(VariableId, i64),
    /// A name that is no register or variable of the body, plus a number of bytes.
    Symbol(SymbolId, i64),
    /// `array[index]`, as those two operands. The index counts elements.
    Element(List),
    /// `_`
    Sink,
    /// `[a]`, or `[texture, coordinates]`
    Address(List),
    /// `{a, b}`, or a vector register.
    Vector(List),
    /// `d|p`
    Pair(List),
    /// `(a, b)` in a call.
    Group(List),
}

/// `.b3210`, `.h1` and the like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Selector {
    /// 8 for `b`, 16 for `h`.
    pub bits: u8,
    pub len: u8,
    /// The digits, last written first.
    pub digits: [u8; 4],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant {
    Signed(i64),
    Unsigned(u64),
    /// `0f3F800000`, whose bits are kept exactly.
    Single(u32),
    Double(f64),
}

/// A label, or something declared outside the body: a function, variable or special register.
#[derive(Clone, Copy, Debug)]
pub struct Symbol<'text> {
    /// A special register's component is part of its name, as in `%tid.x`.
    pub name: &'text str,
    /// Its first use.
    pub span: Span,
    pub label: Option<LabelId>,
}

#[derive(Clone, Debug)]
pub enum Label {
    /// A place in the code.
    Code,
    /// `.branchtargets` or `.calltargets`
    Targets(List),
    /// `.callprototype`
    Prototype(Signature),
}
