//! What NVML runs to learn of the devices. Its output is for the library of the same release only.

use std::process::ExitCode;

fn main() -> ExitCode {
    let machine = library_nvml::measure().ok();
    let written =
        machine.and_then(|machine| serde_json::to_writer(std::io::stdout(), &machine).ok());
    written.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
