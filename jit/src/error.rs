use std::path::PathBuf;

/// Its `Display` form is the message for the user.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// `holds` names what the image has instead, such as `sm_80`. `file` is the library or program
    /// that it is part of.
    #[error(
        "{} has no PTX, and NVIDIA machine code cannot run on an AMD GPU. It holds: {}. {}",
        file.as_ref().and_then(|it| it.file_name()).map_or("this GPU code".into(), |it| it.to_string_lossy()),
        if holds.is_empty() { "nothing".to_owned() } else { holds.join(", ") },
        host::app_files::cure_without_ptx(file.as_deref())
    )]
    NoPtx { holds: Vec<String>, file: Option<PathBuf> },
    #[error("cannot read the module: {0}")]
    InvalidImage(String),
    /// Text that does not even begin as PTX does.
    #[error("{0}")]
    NotPtx(Box<ptx::Diagnostic>),
    #[error("{0}")]
    Ptx(Box<ptx::Diagnostic>),
    /// ROCm's compiler failed or could not be run.
    #[error("{message}{}", saved.as_ref().map(|path| format!("\nThe LLVM IR is in {}", path.display())).unwrap_or_default())]
    Compiler { message: String, saved: Option<PathBuf> },
}

impl Error {
    pub(crate) fn compiler(message: impl ToString) -> Self {
        Self::Compiler { message: message.to_string(), saved: None }
    }
}

impl From<fatbin::Error> for Error {
    fn from(error: fatbin::Error) -> Self {
        Self::InvalidImage(error.to_string())
    }
}

impl From<ptx::Diagnostic> for Error {
    fn from(diagnostic: ptx::Diagnostic) -> Self {
        Self::Ptx(Box::new(diagnostic))
    }
}
