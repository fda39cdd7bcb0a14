//! Runs comgr for the driver. See [`jit::worker`].

fn main() -> std::process::ExitCode {
    jit::worker::main()
}
