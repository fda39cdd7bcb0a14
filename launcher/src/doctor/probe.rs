//! The test launch. A child process makes it, and prints a line for each step that it gets through.

use std::ffi::{CString, c_int};
use std::io::{Read, Seek};
use std::process::{Command, ExitCode, Stdio};
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use cuda_base::loader::get;
use host::rocm::{CURE_FOR_NO_ATOMICS, NO_ATOMICS, Rocm};
use wait_timeout::ChildExt;

use super::Check;
use crate::installation::{self, DriverChoice};

const TIME_LIMIT: Duration = Duration::from_secs(120);
const THREADS: u32 = 64;

/// A topic that comes up only if something is amiss.
const LINK: &str = "link";

/// Each topic, and what to do if the child does not get through it.
const STEPS: [(&str, &str); 3] = [
    (
        "versions",
        "install ROCm again, or unset ZLUDA_ROCM_PATH and ROCM_PATH and run `zluda setup`",
    ),
    ("devices", "cure the problems above, and check the settings that hide GPUs"),
    ("launch", "free some room in TMPDIR; if it has some, please report this output"),
];

/// The multiplier differs from run to run, so the compiler is tested and not the cache.
fn kernel(multiplier: u32) -> String {
    format!(
        ".version 7.0
         .target sm_70
         .address_size 64
         .visible .entry probe(.param .u64 out) {{
             .reg .b32 %r<2>;
             .reg .b64 %a;
             ld.param.u64 %a, [out];
             mov.u32 %r0, %tid.x;
             mul.lo.u32 %r1, %r0, {multiplier};
             mad.wide.u32 %a, %r0, 4, %a;
             st.u32 [%a], %r1;
             ret;
         }}"
    )
}

pub fn serve() -> Result<ExitCode> {
    let rocm = Rocm::find()?;
    let (major, minor) = comgr::Comgr::load(&rocm.comgr)?.version();
    let started = DriverChoice::default().start();
    // Only now, since the driver must load the virtual GPU before HIP.
    println!("versions HIP {}, comgr {major}.{minor}", hip_version(&rocm)?);
    let cuda = started?;
    for (ordinal, target) in (0..).zip(installation::targets(&cuda)) {
        let chosen = if ordinal == 0 { ", the default" } else { "" };
        println!("devices {ordinal}: {} ({target}){chosen}", cuda.device_name(ordinal)?);
        if !installation::has_link_atomics(&cuda, ordinal) {
            println!("{LINK} device {ordinal}: {NO_ATOMICS}");
        }
    }

    let (start, multiplier) = (Instant::now(), std::process::id());
    let text = CString::new(kernel(multiplier))?;
    let mut out = cuda.upload(&[0xff; 4 * THREADS as usize])?;
    // SAFETY: the results have room, and the kernel takes one pointer.
    unsafe {
        let module = get(|out| cuda.cuModuleLoadData(out, text.as_ptr().cast()))?;
        let probe = get(|out| cuda.cuModuleGetFunction(out, module, c"probe".as_ptr()))?;
        let parameters = &mut (&raw mut out).cast();
        cuda.cuLaunchKernel(probe, 1, 1, 1, THREADS, 1, 1, 0, null_mut(), parameters, null_mut())?;
    }
    let expected: Vec<_> =
        (0..THREADS).flat_map(|id| id.wrapping_mul(multiplier).to_le_bytes()).collect();
    ensure!(cuda.download(out, expected.len())? == expected, "the kernel's results are wrong");
    println!("launch a kernel compiled and gave the right results in {:.0?}", start.elapsed());
    Ok(ExitCode::SUCCESS)
}

fn hip_version(rocm: &Rocm) -> Result<String> {
    let mut version = 0;
    // SAFETY: the library is HIP, which is not made to be unloaded, and the result has room.
    unsafe {
        let hip = Box::leak(Box::new(libloading::Library::new(&rocm.hip)?));
        hip.get::<unsafe extern "C" fn(&mut c_int) -> c_int>(b"hipRuntimeGetVersion")?(
            &mut version,
        );
    }
    Ok(format!("{}.{}.{}", version / 10_000_000, version / 100_000 % 100, version % 100_000))
}

pub fn run() -> Vec<Check> {
    let (progress, failure) =
        run_child().unwrap_or_else(|error| (String::new(), error.to_string()));
    let mut checks = Vec::new();
    for (topic, cure) in STEPS {
        let lines: Vec<_> = progress.lines().filter_map(|line| line.strip_prefix(topic)).collect();
        if lines.is_empty() {
            checks.push(Check::problem(topic, failure.trim_end(), cure));
            break;
        }
        checks.extend(lines.iter().map(|line| Check::ok(topic, line.trim_start())));
    }
    let links = progress.lines().filter_map(|line| line.strip_prefix(LINK));
    checks.extend(links.map(|line| Check::note(LINK, line.trim_start(), CURE_FOR_NO_ATOMICS)));
    checks
}

/// What it printed, and why it stopped.
fn run_child() -> Result<(String, String)> {
    let (mut stdout, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["doctor", "--probe"]).stdin(Stdio::null());
    let mut child = command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    let end = match child.wait_timeout(TIME_LIMIT)? {
        Some(status) => format!("the test ended with {status}\n"),
        None => child.kill().map(|()| format!("the test hung for {TIME_LIMIT:?}\n"))?,
    };
    let (mut progress, mut failure) = (String::new(), end);
    for (file, text) in [(&mut stdout, &mut progress), (&mut stderr, &mut failure)] {
        file.rewind()?;
        file.read_to_string(text)?;
    }
    Ok((progress, failure))
}
