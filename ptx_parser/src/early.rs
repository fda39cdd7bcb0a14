//! Declarations that only PTX 1.x has, read as those that replaced them.

use crate::cursor::Cursor;
use crate::{Function, Linkage, Module, Result, Space, Type, Variable};

/// Each kernel reads them all again, and old compilers wrote half a dozen.
const MOST_THREAD_DECLARATIONS: usize = 64;

impl Cursor<'_> {
    /// Reads what follows `.tex`, as `.global .texref`.
    pub fn texture_kind(&mut self, linkage: Linkage) -> Result<Variable> {
        let kind = self.variable_kind(linkage, Space::Global)?;
        let ty = Type::TexRef;
        Ok(Variable { ty, size: ty.bytes().into(), align: ty.bytes(), ..kind })
    }

    /// Skips the `[2]` of `.const[2]`. Variables are found by name, whatever their bank.
    pub fn skip_bank(&mut self, space: Space) -> Result<()> {
        if space == Space::Const && self.eat(b'[') {
            self.count(10)?;
            self.expect(b']')?;
        }
        Ok(())
    }

    /// Notes a `.reg` or `.local` declaration outside any function, if one is next.
    pub fn thread_declaration(&mut self, module: &mut Module) -> Result<bool> {
        if !matches!(self.peek_directive(), Some("reg" | "local")) {
            return Ok(false);
        }
        if module.thread_declarations.len() == MOST_THREAD_DECLARATIONS {
            return Err(self.error(format!(
                "more than {MOST_THREAD_DECLARATIONS} `.reg` and `.local` declarations outside functions"
            )));
        }
        module.thread_declarations.push(self.position());
        self.skip_declaration().map(|()| true)
    }

    /// Reads the parameters that, before version 1.4, a kernel declares at the start of its body.
    pub fn inner_parameters(&self, kernel: &mut Function) -> Result<()> {
        let mut cursor = self.clone();
        cursor.expect(b'{')?;
        while cursor.peek() == b'.' {
            if cursor.eat_directive("param") {
                let kind = cursor.variable_kind(Linkage::Internal, Space::Param)?;
                loop {
                    let name = cursor.name()?;
                    kernel.signature.parameters.push(cursor.variable(&kind, name)?);
                    if !cursor.eat(b',') {
                        break;
                    }
                }
                cursor.expect(b';')?;
            } else if !cursor.skip_debug_line()? {
                cursor.skip_declaration()?;
            }
        }
        Ok(())
    }

    fn skip_declaration(&mut self) -> Result<()> {
        let length = memchr::memchr(b';', self.rest());
        self.take(length.ok_or_else(|| self.expected("`;`"))? + 1);
        Ok(())
    }
}
