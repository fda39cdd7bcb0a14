//! What `zluda setup` runs.

use std::process::ExitCode;

fn main() -> ExitCode {
    match setup::rocm() {
        Ok(folder) => {
            println!("ROCm is installed in {}", folder.display());
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("zluda: {error:#}");
            ExitCode::FAILURE
        }
    }
}
