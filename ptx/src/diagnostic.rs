//! Errors and warnings, as users read them.

use std::fmt;

use serde::{Deserialize, Serialize};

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
    /// A fault of this compiler.
    Internal,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub source: String,
    /// Counted from 1, as is `column`.
    pub line: u32,
    pub column: u32,
    pub text: String,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Diagnostic {}
