//! Errors, as users read them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Source;
use crate::limits::TooLarge;

/// How many bytes of a long line are quoted on each side of the fault.
const QUOTED_BYTES: usize = 120;

/// Its `Display` form names the kernel and shows the source line with a caret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnostic {
    pub kind: DiagnosticKind,
    pub message: String,
    pub kernel: Option<String>,
    pub location: Option<Location>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DiagnosticKind {
    /// The text is not valid PTX.
    Invalid,
    /// Valid PTX that cannot run here.
    Unsupported,
    /// A symbol that no source defines, or that two do.
    Link,
    /// A `.version` that we do not know.
    Version,
    /// A fault of this compiler.
    Internal,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub source: String,
    /// Counted from 1, as is `column`.
    pub line: u32,
    pub column: u32,
    /// The line, or the part of a long one that is near the column.
    pub text: String,
    /// How many characters of `text` precede the column.
    pub caret: u32,
}

impl Location {
    fn new(source: &Source, at: usize) -> Self {
        let (before, after) = source.text.split_at(source.text.floor_char_boundary(at));
        let start = &before[before.rfind('\n').map_or(0, |end| end + 1)..];
        let start = start.trim_start_matches('\u{feff}');
        let lead = start[start.floor_char_boundary(start.len().saturating_sub(QUOTED_BYTES))..]
            .trim_start();
        let rest = after[..after.floor_char_boundary(QUOTED_BYTES)].lines().next().unwrap_or("");
        Self {
            source: source.name.clone(),
            line: before.bytes().filter(|&byte| byte == b'\n').count() as u32 + 1,
            column: start.chars().count() as u32 + 1,
            text: printable(&[lead, rest].concat()).trim_end().to_owned(),
            caret: lead.chars().count() as u32,
        }
    }
}

/// Names the instruction at `at`: its line of PTX, and its line of source if the PTX has that.
pub(crate) fn describe(source: &Source, at: u32) -> String {
    let Location { line, text, .. } = Location::new(source, at as usize);
    let ptx = format!("PTX line {line} of {} (`{text}`)", printable(&source.name));
    match source_line(&source.text, at as usize) {
        Some((file, line)) => format!("{}:{line}, which is {ptx}", printable(file)),
        None => ptx,
    }
}

/// What the last `.loc` before `at` in its function says.
fn source_line(text: &str, at: usize) -> Option<(&str, &str)> {
    fn operands<'t>(line: &'t str, directive: &str) -> Option<(&'t str, &'t str)> {
        let rest = line.trim_start().strip_prefix(directive)?.strip_prefix([' ', '\t'])?;
        rest.trim_start().split_once([' ', '\t'])
    }
    let earlier = text.get(..at)?.lines().rev();
    let mut in_function = earlier.take_while(|it| !it.contains(".entry") && !it.contains(".func"));
    let (number, rest) = in_function.find_map(|line| operands(line, ".loc"))?;
    let (_, name) =
        text.lines().filter_map(|it| operands(it, ".file")).find(|it| it.0 == number)?;
    Some((name.split('"').nth(1)?, rest.split_whitespace().next()?))
}

/// `text` with a space for each character that would act on a terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Location { source, line, column, .. }) = &self.location {
            write!(f, "{}:{line}:{column}: ", printable(source))?;
        }
        f.write_str(match self.kind {
            DiagnosticKind::Internal => "internal compiler error",
            DiagnosticKind::Invalid
            | DiagnosticKind::Unsupported
            | DiagnosticKind::Link
            | DiagnosticKind::Version => "error",
        })?;
        if let Some(kernel) = &self.kernel {
            write!(f, " in kernel `{kernel}`")?;
        }
        write!(f, ": {}", printable(&self.message))?;
        if let Some(Location { text, caret, .. }) = &self.location {
            write!(f, "\n    {text}\n    {:1$}^", "", *caret as usize)?;
        }
        Ok(())
    }
}

impl std::error::Error for Diagnostic {}

/// A diagnostic that knows only its offset in a text, which its maker's caller knows.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub kind: DiagnosticKind,
    pub at: u32,
    pub message: Box<str>,
}

impl Fault {
    pub fn new(kind: DiagnosticKind, at: u32, message: impl Into<Box<str>>) -> Self {
        Self { kind, at, message: message.into() }
    }

    pub fn invalid(at: u32, message: impl Into<Box<str>>) -> Self {
        Self::new(DiagnosticKind::Invalid, at, message)
    }

    pub fn unsupported(at: u32, message: impl Into<Box<str>>) -> Self {
        Self::new(DiagnosticKind::Unsupported, at, message)
    }

    pub fn too_large(at: u32, limit: TooLarge) -> Self {
        Self::unsupported(at, limit.to_string())
    }

    pub fn within(self, source: &Source) -> Diagnostic {
        let location = Some(Location::new(source, self.at as usize));
        Diagnostic { kind: self.kind, message: self.message.into(), kernel: None, location }
    }
}

impl From<ptx_parser::Error> for Fault {
    fn from(error: ptx_parser::Error) -> Self {
        Self::invalid(error.span.start, error.message)
    }
}
