//! A `.bindings` file says what serves each symbol. The first row that matches decides.
//!
//! ```text
//! cublasSetStream_v2                  => handle::set_stream
//! [unless forwarded]
//! cublas{S,D,C,Z}axpy_v2{,_64}        => level1::axpy($1)
//! [refused: it needs NVIDIA's logger]
//! cublas*Logger*
//! ```
//!
//! A row has patterns, in which `*` is any text and braces hold choices. The C arguments follow
//! those that the row gives, where `$1` is the first choice made, `NAME` the symbol and `VERSION`
//! the library's. A row that names `WORDS` gets the C arguments as one slice of `u64` instead.
//!
//! | Section | Its symbols |
//! | --- | --- |
//! | none | always take the row |
//! | `[unless forwarded]` | go to their twin if ROCm's library is there, or else take the row |
//! | `[needs backend]` | take the row, which works only if ROCm's library is there |
//! | `[refused: REASON]` | fail, and say why |
//!
//! A symbol with no row goes to its twin, or is refused as not implemented.

use crate::symbols::Symbol;

#[derive(Debug, PartialEq)]
pub enum Action<'a> {
    Call {
        call: String,
        needs_backend: bool,
    },
    /// To the twin, or else to this.
    Forward(Option<String>),
    Refuse(&'a str),
}

struct Row<'a> {
    section: &'a str,
    patterns: &'a str,
    call: &'a str,
}

pub struct Bindings<'a>(Vec<Row<'a>>);

impl<'a> Bindings<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (mut section, mut rows) = ("", Vec::new());
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                section = name;
            } else {
                let (patterns, call) = line.split_once("=>").unwrap_or((line, ""));
                rows.push(Row { section, patterns, call: call.trim() });
            }
        }
        Self(rows)
    }

    /// Patterns that match none of `names`, which are likely to be misspelt.
    pub fn unused(&self, names: &[&str]) -> Vec<&'a str> {
        let patterns = self.0.iter().flat_map(|row| row.patterns.split_whitespace());
        patterns
            .filter(|pattern| names.iter().all(|name| matches(pattern, name).is_none()))
            .collect()
    }

    pub fn action(&self, symbol: &Symbol) -> Action<'a> {
        let found = self.0.iter().find_map(|row| {
            let mut patterns = row.patterns.split_whitespace();
            let choice = patterns.find_map(|pattern| matches(pattern, symbol.name))?;
            Some((row.section, row.call.replace("$1", choice)))
        });
        match found {
            Some((section, _)) if section.starts_with("refused: ") => {
                Action::Refuse(&section["refused: ".len()..])
            }
            _ if !symbol.is_declared => Action::Refuse("NVIDIA does not document it"),
            Some(("unless forwarded", call)) if symbol.twin.is_some() => {
                Action::Forward(Some(call))
            }
            Some(("" | "unless forwarded", call)) => Action::Call { call, needs_backend: false },
            Some(("needs backend", call)) => Action::Call { call, needs_backend: true },
            Some((section, _)) => panic!("[{section}] is not a section"),
            None if symbol.twin.is_some() => Action::Forward(None),
            None => Action::Refuse("it is not implemented"),
        }
    }
}

/// The first choice that the match made, which is empty if the pattern offers none.
fn matches<'a>(pattern: &'a str, name: &str) -> Option<&'a str> {
    let Some(at) = pattern.find(['*', '{']) else { return (pattern == name).then_some("") };
    let (name, rest) = (name.strip_prefix(&pattern[..at])?, &pattern[at + 1..]);
    if pattern[at..].starts_with('*') {
        return (0..=name.len()).find_map(|skipped| matches(rest, &name[skipped..]));
    }
    let (choices, rest) = rest.split_once('}').expect("a brace is closed");
    choices
        .split(',')
        .find(|choice| name.strip_prefix(choice).and_then(|n| matches(rest, n)).is_some())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use host::catalog::LIBRARIES;

    use super::*;
    use crate::symbols;

    #[test]
    fn the_first_row_that_matches_decides() {
        let bindings = Bindings::parse(
            "f{S,Sc}sum{,_64} => sum($1)\n[unless forwarded]\ng => own\n[refused: why]\nf* g*",
        );
        let action = |line| bindings.action(&symbols::parse(line).next().unwrap());
        let call = |call: &str| Action::Call { call: call.into(), needs_backend: false };
        assert_eq!(action("fScsum_64 status() twin"), call("sum(Sc)"));
        assert_eq!(action("fDsum status()"), Action::Refuse("why"));
        assert_eq!(action("g status() twin"), Action::Forward(Some("own".into())));
        assert_eq!(action("g status()"), call("own"));
        assert_eq!(action("h status() twin"), Action::Forward(None));
        assert_eq!(action("h status()"), Action::Refuse("it is not implemented"));
    }

    #[test]
    fn every_pattern_names_a_symbol() {
        let libs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let read = |path: String| fs::read_to_string(libs.join(path)).unwrap();
        for library in LIBRARIES {
            let releases = LIBRARIES.iter().filter(|other| other.bindings == library.bindings);
            let lists: String =
                releases.map(|r| read(format!("exports/{}/symbols.txt", r.name))).collect();
            let names: Vec<_> = symbols::parse(&lists).map(|symbol| symbol.name).collect();
            let table = read(format!("{}.bindings", library.bindings));
            assert_eq!(Bindings::parse(&table).unused(&names), [""; 0], "{}", library.bindings);
        }
    }
}
