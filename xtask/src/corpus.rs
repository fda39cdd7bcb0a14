//! `cargo xtask corpus`.

use std::process::Command;

use anyhow::Result;
use setup::Environment;

use crate::{build, debian, execute};

const CONDA: [Environment; 3] = [
    Environment {
        name: "corpus/llama.cpp-7880",
        lock: "9ad5521af8d3ec6ae9bb0c0654e6efa47c0330ecb10c15747f01d984ab41759e \
               linux-64/llama.cpp-7880-cuda129_heccb243_0.conda",
    },
    Environment {
        name: "corpus/libtorch-2.10.0",
        lock: "6e6a0d47573bf30ccbab013ba89c00b80fbe8bf86d07aaa7f96e040f98b77e69 \
               linux-64/libtorch-2.10.0-cuda129_mkl_hd6d2a1f_303.conda",
    },
    Environment {
        name: "corpus/libtorch-2.5.1",
        lock: "bd73f4502d0199c0efca84a71d8d22315aa86e60d1d142ef89bc4ae936884d61 \
               linux-64/libtorch-2.5.1-cuda126_mkl_h99b69db_317.conda",
    },
];

const PYPI: [&str; 6] = [
    "cupy-cuda12x==14.3.0",
    "nvidia-cufft-cu12==11.3.3.83",
    "nvidia-curand-cu12==10.3.9.90",
    "torch==2.16.0",
    "warp-lang==1.20.1",
    "xgboost==3.2.0",
];

pub fn run(sample_size: usize, filter: Option<&str>) -> Result<()> {
    build::product()?;
    let wanted = |name: &str| filter.is_none_or(|filter| name.contains(filter));
    let conda = CONDA.into_iter().filter(|package| wanted(package.name)).map(Environment::ensure);
    let pypi = PYPI.into_iter().filter(|requirement| wanted(requirement)).map(|requirement| {
        build::install_wheel(&format!("corpus/{}", requirement.replace("==", "-")), requirement)
    });
    let packages = conda.chain(pypi).collect::<Result<Vec<_>>>()?;

    let work = harness::target("corpus");
    std::fs::create_dir_all(&work)?;
    let (tool, sample) = (harness::product("corpus"), work.join("sample.json"));
    let mut survey = Command::new(&tool);
    survey.arg("survey").args(&packages);
    let mut choose = Command::new(&tool);
    choose.args(["choose", &sample_size.to_string()]).arg(&sample).args(&packages);
    let mut compile = Command::new(&tool);
    compile.arg("compile").arg(&sample).env("ZLUDA_CACHE_DIR", work.join("cache"));
    // Every step runs, so that one report shows everything.
    let steps = [
        execute(&mut survey),
        execute(&mut choose),
        execute(&mut compile),
        debian::on_its_rocm(debian::HIP, &compile).and_then(|mut compile| execute(&mut compile)),
    ];
    steps.into_iter().collect()
}
