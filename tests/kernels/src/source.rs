//! A kernel as a tree of statements. Each is valid without the others, so any can be removed.

use std::fmt::{self, Display, Formatter};

#[derive(Clone)]
pub struct Statement {
    /// Each `@` stands for the next block.
    pub text: String,
    pub blocks: Vec<Block>,
}

pub type Block = Vec<Statement>;

#[derive(Clone)]
pub struct Function {
    pub name: String,
    pub is_inlined: bool,
    pub body: Block,
}

#[derive(Clone)]
pub struct Kernel {
    pub seed: u64,
    /// The block's width and height. It has 64 threads.
    pub shape: [u32; 2],
    pub ends_early: bool,
    /// The last is the kernel's own body.
    pub functions: Vec<Function>,
}

fn count(block: &Block) -> usize {
    block.iter().map(|statement| 1 + statement.blocks.iter().map(count).sum::<usize>()).sum()
}

/// Counts `index` down through the statements, outer ones first, and removes the one at 0.
fn remove(block: &mut Block, index: &mut usize) -> bool {
    for position in 0..block.len() {
        if *index == 0 {
            block.remove(position);
            return true;
        }
        *index -= 1;
        if block[position].blocks.iter_mut().any(|inner| remove(inner, index)) {
            return true;
        }
    }
    false
}

impl Kernel {
    pub fn statements(&self) -> usize {
        self.functions.iter().map(|function| count(&function.body)).sum()
    }

    pub fn without(&self, mut index: usize) -> Self {
        let mut smaller = self.clone();
        smaller.functions.iter_mut().any(|function| remove(&mut function.body, &mut index));
        smaller
    }
}

fn write_block(block: &Block, depth: usize, f: &mut Formatter<'_>) -> fmt::Result {
    let indent = "    ".repeat(depth);
    for Statement { text, blocks } in block {
        let mut pieces = text.split('@');
        write!(f, "{indent}{}", pieces.next().unwrap_or_default())?;
        for (inner, piece) in blocks.iter().zip(pieces) {
            writeln!(f, "{{")?;
            write_block(inner, depth + 1, f)?;
            write!(f, "{indent}}}{piece}")?;
        }
        writeln!(f)?;
    }
    Ok(())
}

/// The members of the struct that `runtime/program.h` takes.
impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { seed, shape: [width, height], ends_early, functions } = self;
        writeln!(
            f,
            "    static constexpr u64 SEED = {seed}u, WIDTH = {width}, HEIGHT = {height};"
        )?;
        writeln!(f, "    static constexpr bool ENDS_EARLY = {ends_early};")?;
        for Function { name, is_inlined, body } in functions {
            let kind = if *is_inlined { "INLINE" } else { "OUTLINE" };
            let parameters = "Thread t, u32 mask, u32 depth, u64 seed, Record given, u32 *p";
            writeln!(f, "    static {kind} Record {name}({parameters}) {{\n        VARIABLES;")?;
            write_block(body, 2, f)?;
            writeln!(f, "        HASH;\n        return record;\n    }}")?;
        }
        Ok(())
    }
}
