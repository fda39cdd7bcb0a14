//! Running a command without the application's noticing.

#[cfg(unix)]
mod linux;

use std::io;
use std::process::Command;

#[cfg(unix)]
pub use linux::run;
#[cfg(windows)]
pub use run_as_child as run;

/// Waits for the command, and fails if it does. Windows tells nobody else of a child.
pub fn run_as_child(command: &mut Command) -> io::Result<()> {
    let status = command.status()?;
    if status.success() { Ok(()) } else { Err(io::Error::other(status.to_string())) }
}
