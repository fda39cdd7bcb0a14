//! Finds the mistakes for which NVIDIA's driver refuses a whole module when it is loaded.
//!
//! Valid PTX that we cannot run is not among them. It fails only the kernels that reach it.

use ptx_parser::Body;

use super::{FunctionId, Linked};
use crate::diagnostic::Fault;
use crate::lower::{is_special_register, table};
use crate::{Diagnostic, DiagnosticKind};

/// For each major version of PTX from 1 on, its last minor one.
const LAST_MINOR_VERSIONS: [u32; 9] = [5, 3, 2, 3, 1, 5, 8, 8, 5];

/// The instruction table has every form of an instruction up to this version, or refuses it. In a later
/// one, a form that it lacks may be new rather than wrong.
const COMPLETE_TO: (u32, u32) = (8, 8);

/// When a program is checked, which decides the names that must be defined by then.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Check {
    /// Later inputs may define any name.
    LinkInput,
    /// Every name that is used must be defined.
    Link,
    /// A function that is called must be defined, and a variable need not.
    Load,
}

impl Linked {
    pub fn validate(&self, check: Check) -> Result<(), Diagnostic> {
        for unit in &self.units {
            let (major, minor) = unit.module.version;
            let last = major.checked_sub(1).and_then(|it| LAST_MINOR_VERSIONS.get(it as usize));
            if last.is_none_or(|&last| minor > last) {
                let newest =
                    (LAST_MINOR_VERSIONS.len(), LAST_MINOR_VERSIONS[LAST_MINOR_VERSIONS.len() - 1]);
                let message = format!(
                    "PTX version {major}.{minor} is not known; the newest is {}.{}",
                    newest.0, newest.1
                );
                let fault = Fault::new(DiagnosticKind::Version, unit.module.version_at, message);
                return Err(fault.within(&unit.source));
            }
        }
        for id in self.function_ids() {
            let checked = self.validate_body(id, &self.body(id)?, check);
            checked.map_err(|fault| fault.within(&self.unit(id).source))?;
        }
        Ok(())
    }

    fn validate_body(&self, id: FunctionId, body: &Body, check: Check) -> Result<(), Fault> {
        let unit = self.unit(id);
        let rows: Vec<_> = body.mnemonics.iter().map(table::find).collect();
        for instruction in body.instructions() {
            let (index, at) = (instruction.mnemonic.index(), instruction.span.start);
            let is_known = || table::has_opcode(body.mnemonics[index].opcode);
            match &rows[index] {
                Ok(found)
                    if body.operands(instruction.operands).len() < found.row.required_operands =>
                {
                    return Err(Fault::invalid(at, found.row.usage(&body.mnemonics[index])));
                }
                Err((DiagnosticKind::Invalid, message))
                    if unit.module.version <= COMPLETE_TO || !is_known() =>
                {
                    return Err(Fault::invalid(at, message.clone()));
                }
                _ => {}
            }
        }
        let is_function =
            |name| unit.module.functions.iter().any(|it| it.name.of(&unit.source.text) == name);
        let is_mistake = |name, fault: &Fault| match (fault.kind, check) {
            (DiagnosticKind::Link, Check::Load) => is_function(name),
            (DiagnosticKind::Link, Check::LinkInput) | (DiagnosticKind::Unsupported, _) => false,
            _ => true,
        };
        for symbol in body.symbols.iter().filter(|it| it.label.is_none()) {
            if !is_special_register(symbol.name)
                && let Err(fault) = self.resolve(unit, symbol.span)
                && is_mistake(symbol.name, &fault)
            {
                return Err(fault);
            }
        }
        Ok(())
    }
}
