//! `cargo xtask test`.

use std::process::Command;
use std::rc::Rc;

use anyhow::{Result, ensure};

use crate::{apps, bindings, build, cargo, debian, execute};

/// One of Debian's ROCms.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Rocm {
    #[value(name = "6")]
    Six,
    #[value(name = "7")]
    Seven,
}

impl Rocm {
    fn packages(self) -> debian::Set {
        match self {
            Self::Six => debian::HIP,
            Self::Seven => debian::HIP_7,
        }
    }
}

/// The slice: each test program, and a filter on its tests' names.
const SLICE: &[(&str, &str)] = &[
    ("suite", "host_memory_works"),
    ("suite", "where_hips_differ"),
    ("behaviour", "machines::"),
    ("examples", "case::host_atomics"),
    ("examples", "case::lanes_meet"),
    ("examples", "case::llvm_faults"),
];

/// The virtual GPU's chips, but for its default.
pub const CHIPS: [&str; 6] = ["gfx906", "gfx90a", "gfx942", "gfx1010", "gfx1030", "gfx1201"];

/// This one is refused on the ROCm that set-up fetches.
const NEEDS_ROCM_7: &str = "gfx1201";

/// The test programs that execute machine code, and hold for any chip.
const CHIP_SUITES: [&str; 7] =
    ["conformance", "suite", "libraries", "examples", "seeded", "hip", "optix"];

const CHIP_SLICE: &[(&str, &str)] =
    &[("conformance", "a_few_cases_give_nvidias_results"), ("examples", "case::warps_apart")];

/// The built product, and a cache for its tests.
struct Tests {
    /// Starting cold makes every run compile, and leaves the user's cache alone.
    cache: Rc<tempfile::TempDir>,
    chip: Option<String>,
}

impl Tests {
    fn prepare() -> Result<Self> {
        build::install(&[setup::HOST_COMPILER, setup::CUDA_12, setup::CUDA_13])?;
        build::install(&[setup::LIBRARIES_12, setup::LIBRARIES_13])?;
        build::install(&[setup::COMPILERS_12, setup::COMPILERS_13])?;
        build::product()?;
        Ok(Self { cache: tempfile::tempdir_in(harness::target(""))?.into(), chip: None })
    }

    fn run_on_chip(&self, chip: &str, rocm: Option<debian::Set>, arguments: &[&str]) -> Result<()> {
        eprintln!("Testing on {chip}");
        let rocm = rocm.or((chip == NEEDS_ROCM_7).then_some(debian::HIP_7));
        Self { cache: self.cache.clone(), chip: Some(chip.to_owned()) }.run(rocm, arguments)
    }

    fn run_chip_suites(
        &self,
        chip: &str,
        rocm: Option<debian::Set>,
        chosen: &[&str],
    ) -> Result<()> {
        let suites = CHIP_SUITES.map(|suite| ["--test", suite]);
        self.run_on_chip(chip, rocm, &[suites.as_flattened(), &["--"], chosen].concat())
    }

    fn command(&self, options: &[&str], arguments: &[&str]) -> Command {
        let mut tests = cargo();
        tests.args(["test", "--no-fail-fast"]).args(build::release_selection());
        tests.args(options).args(arguments).env("ZLUDA_VGPU_STRICT", "1");
        tests.env("ZLUDA_CACHE_DIR", self.cache.path().join("cache"));
        if let Some(chip) = &self.chip {
            tests.env("ZLUDA_DEVICE", "virtual").env("ZLUDA_VGPU_ARCH", chip);
        }
        tests
    }

    /// Runs on these packages, or else on the ROCm that the driver finds.
    fn run(&self, rocm: Option<debian::Set>, arguments: &[&str]) -> Result<()> {
        let Some(set) = rocm else { return execute(&mut self.command(&[], arguments)) };
        // They are linked first, or they would need the packages' newer C library from then on.
        execute(&mut self.command(&["--no-run", "--quiet"], arguments))?;
        execute(&mut debian::on_its_rocm(set, &self.command(&[], arguments))?)
    }
}

fn tools() -> Result<()> {
    execute(cargo().arg("test").args(["--package", "setup", "--package", "xtask"]).arg("--quiet"))
}

pub fn run(rocm: Option<Rocm>, chip: Option<&str>, cargo_arguments: &[String]) -> Result<()> {
    let (tests, chosen) =
        (Tests::prepare()?, Vec::from_iter(cargo_arguments.iter().map(|it| &**it)));
    let rocm = rocm.map(Rocm::packages);
    match chip {
        Some(chip) => tests.run_chip_suites(chip, rocm, &chosen),
        None => tools().and_then(|()| tests.run(rocm, &chosen)),
    }
}

pub fn slice(rocm: Option<Rocm>) -> Result<()> {
    let (tests, rocm) = (Tests::prepare()?, rocm.map(Rocm::packages));
    SLICE.iter().try_for_each(|(program, filter)| tests.run(rocm, &["--test", program, filter]))?;
    for (chip, (program, filter)) in
        CHIPS.iter().flat_map(|chip| CHIP_SLICE.iter().map(move |it| (chip, it)))
    {
        tests.run_on_chip(chip, rocm, &["--test", program, "--", "--exact", filter])?;
    }
    Ok(())
}

pub fn graphics() -> Result<()> {
    Tests::prepare()?.run(None, &["--test", "graphics", "--", "--ignored"])
}

pub fn full(cargo_arguments: &[String]) -> Result<()> {
    let (tests, chosen) =
        (Tests::prepare()?, Vec::from_iter(cargo_arguments.iter().map(|it| &**it)));
    tools()?;
    let slow = |rocm, suite| tests.run(rocm, &["--test", suite, "--", "--ignored"]);
    let seeded = |seed| execute(tests.command(&[], &chosen).env("ZLUDA_VGPU_SEED", seed));
    let on_libraries_6 = ["--test", "libraries", "--", "--ignored", "--skip", "rocm-7"];
    let stages: [(&str, &dyn Fn() -> Result<()>); _] = [
        ("the suite", &|| tests.run(None, &chosen)),
        ("Debian's ROCm 6", &|| tests.run(Some(debian::HIP), &chosen)),
        ("Debian's ROCm 7", &|| tests.run(Some(debian::HIP_7), &chosen)),
        ("the driver's slow cases", &|| slow(None, "suite")),
        ("the driver's slow cases on ROCm 7", &|| slow(Some(debian::HIP_7), "suite")),
        ("the random programs", &|| slow(None, "conformance")),
        ("the random programs on ROCm 7", &|| slow(Some(debian::HIP_7), "conformance")),
        ("a million rays", &|| slow(None, "optix")),
        ("real disks", &|| slow(None, "behaviour")),
        ("OpenGL and Vulkan", &|| slow(None, "graphics")),
        ("scheduling seed 1", &|| seeded("1")),
        ("scheduling seed 2", &|| seeded("2")),
        ("scheduling seed 3", &|| seeded("3")),
        ("ROCm 6's libraries", &|| tests.run(Some(debian::WITH_LIBRARIES), &on_libraries_6)),
        ("ROCm 7's libraries", &|| slow(Some(debian::WITH_LIBRARIES_7), "libraries")),
        ("PyTorch on two GPUs", &|| apps::run(&[apps::DISTRIBUTED.to_owned()], &[])),
        ("the bindings", &|| bindings::generate(true)),
        ("Windows", &crate::windows::test),
    ];
    // They take long, so one failure does not stop the rest.
    let mut failed = Vec::new();
    let chips = CHIPS.map(|chip| {
        (chip, {
            let (tests, chosen) = (&tests, &chosen);
            move || tests.run_chip_suites(chip, None, chosen)
        })
    });
    let chips = chips.iter().map(|(chip, stage)| (*chip, stage as &dyn Fn() -> Result<()>));
    for (name, stage) in stages.into_iter().chain(chips) {
        eprintln!("Testing {name}");
        if let Err(error) = stage() {
            eprintln!("Failed on {name}: {error:#}");
            failed.push(name);
        }
    }
    ensure!(failed.is_empty(), "these failed: {}", failed.join(", "));
    Ok(())
}

/// Each package is checked in the profile that it is built in, to share build scripts and macros.
pub fn clippy() -> Result<()> {
    let tools = build::TOOLS.iter().flat_map(|tool| ["--package", tool]).collect();
    let product = [build::release_selection(), vec!["--features", "fuzz/libfuzzer"]].concat();
    for selection in [tools, product] {
        let checks = ["--all-targets", "--locked", "--", "-D", "warnings"];
        execute(cargo().arg("clippy").args::<Vec<_>, _>(selection).args(checks))?;
    }
    Ok(())
}
