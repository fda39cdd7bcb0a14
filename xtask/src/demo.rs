//! `cargo xtask demo`.

use std::process::Command;

use anyhow::Result;
use harness::{Build, Cudart, Toolkit};

use crate::{build, execute};

pub fn run() -> Result<()> {
    build::install(&[setup::HOST_COMPILER, setup::CUDA_12])?;
    build::core()?;
    let folder = harness::target("demo");
    std::fs::create_dir_all(&folder)?;
    for source in harness::files("examples", "cu") {
        let name = harness::stem(&source);
        println!("\n== nvcc examples/{name}.cu, then zluda -- ./{name}");
        std::fs::copy(
            Build::new(&source, Toolkit::Cuda12).program(Cudart::Static, &[]),
            folder.join(name),
        )?;
        execute(
            Command::new(harness::product("zluda"))
                .args(["--", &format!("./{name}")])
                .current_dir(&folder),
        )?;
    }
    println!("\nAll examples passed. They and mandelbrot.png are in {}", folder.display());
    println!(
        "`cargo xtask` builds the rest: cuBLAS, OptiX and the other libraries, and the tracer."
    );
    Ok(())
}
