//! What the compiler accepts, for coverage tests and the documentation.

use std::collections::BTreeSet;
use std::fmt::Write;

use ptx_parser::{Body, Module};

use crate::diagnostic::Fault;
use crate::lower::table::{Row, SETS};
use crate::lower::{FAMILIES, special_register_names};
use crate::{Diagnostic, Source};

/// An opcode alone (`add`), an opcode with one modifier or type (`add.sat`, `add.s32`), or a
/// special register without its component or number (`%tid`, `%envreg`).
pub type Feature = String;

/// Every feature that some instruction may use.
pub fn accepted() -> BTreeSet<Feature> {
    let mut features: BTreeSet<_> = special_register_names().map(str::to_owned).collect();
    for row in FAMILIES.iter().flat_map(|family| family.forms).map(Row::new) {
        features.insert(row.opcode.to_owned());
        features.extend(row.words().map(|word| format!("{}.{word}", row.opcode)));
    }
    features
}

/// The features that the functions of a module use.
pub fn used(source: &Source) -> Result<BTreeSet<Feature>, Diagnostic> {
    let located = |error| Fault::from(error).within(source);
    let mut features = BTreeSet::new();
    let module = Module::parse(&source.text).map_err(located)?;
    for function in module.functions.iter().filter(|function| function.body.is_some()) {
        let body = Body::parse(&source.text, function).map_err(located)?;
        for mnemonic in &body.mnemonics {
            let words =
                mnemonic.types.iter().map(|ty| ty.name()).chain(mnemonic.modifiers.iter().copied());
            features.insert(mnemonic.opcode.to_owned());
            features.extend(words.map(|word| format!("{}.{word}", mnemonic.opcode)));
        }
        let registers = body
            .symbols
            .iter()
            .filter_map(|symbol| crate::lower::special_register_name(symbol.name));
        features.extend(registers.map(str::to_owned));
    }
    Ok(features)
}

/// The instruction table as Markdown.
pub fn tables() -> String {
    let mut page = String::new();
    write_tables(&mut page).expect("a string takes any text");
    page
}

fn write_tables(page: &mut String) -> std::fmt::Result {
    let cell = |text: &str| match text {
        "" => String::new(),
        _ => format!(
            "`{}`",
            text.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|")
        ),
    };
    writeln!(page, "## Refused\n\n| Instruction | Reason |\n| --- | --- |")?;
    for refusal in FAMILIES.iter().flat_map(|family| family.refusals) {
        writeln!(page, "| {} | {} |", cell(refusal.words), refusal.reason)?;
    }
    writeln!(page, "\n## Sets of words\n\n| Set | Words |\n| --- | --- |")?;
    for (name, words) in SETS {
        writeln!(page, "| {} | {} |", cell(name), cell(words))?;
    }
    for family in FAMILIES {
        writeln!(page, "\n## {}\n\n| Form | Operands |\n| --- | --- |", family.name)?;
        for form in family.forms {
            writeln!(page, "| {} | {} |", cell(form.syntax), cell(form.operands))?;
        }
    }
    let registers: Vec<_> = special_register_names().map(cell).collect();
    writeln!(page, "\n## Special registers\n\n{}", registers.join(", "))
}
