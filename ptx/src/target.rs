//! The GPUs we compile for.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    id: String,
}

#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    #[error("unknown GPU target `{0}`")]
    Unknown(String),
}

impl Target {
    /// Reads a target ID as HIP reports it, such as `gfx1100` or `gfx1010:xnack-`.
    pub fn parse(id: &str) -> Result<Self, TargetError> {
        match id {
            "gfx1100" => Ok(Self { id: id.to_owned() }),
            _ => Err(TargetError::Unknown(id.to_owned())),
        }
    }

    /// The full target ID, features included.
    pub fn id(&self) -> &str {
        &self.id
    }
}
