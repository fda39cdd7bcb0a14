//! Running a command to its end, or to a time limit.

use std::ffi::OsStr;
use std::fmt;
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use wait_timeout::ChildExt;

use crate::product;

const TIME_LIMIT: Duration = Duration::from_secs(300);

pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

impl Outcome {
    #[track_caller]
    pub fn expect_success(self) -> Self {
        assert!(self.status.success(), "{self}");
        self
    }

    #[track_caller]
    pub fn expect_exit(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{self}");
        self
    }

    /// Asserts that stdout has each of `parts`.
    #[track_caller]
    pub fn expect_output(self, parts: &[&str]) -> Self {
        for part in parts {
            assert!(self.stdout.contains(part), "no {part:?} in stdout\n{self}");
        }
        self
    }

    /// Asserts that stderr has each of `parts`.
    #[track_caller]
    pub fn expect_messages(self, parts: &[&str]) -> Self {
        for part in parts {
            assert!(self.stderr.contains(part), "no {part:?} in stderr\n{self}");
        }
        self
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { status, stdout, stderr, command } = self;
        write!(f, "{command}\n{status}\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}

/// A command that finds our driver on its library path, with the virtual GPU's checks on.
pub fn on_driver(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command
        .env("LD_LIBRARY_PATH", product("libcuda.so.1").parent().unwrap())
        .env("ZLUDA_VGPU_STRICT", "1");
    command
}

/// `command`, run on the ROCm of Debian's that is unpacked in `root`. That needs its own C library, so
/// its files are laid over the system's folder `covers` in a private mount namespace, where child
/// processes get them too.
pub fn over_system(root: &Path, covers: &str, command: &Command) -> Command {
    let script = format!(
        r#"mount -t overlay overlay -o "lowerdir=$0{covers}:{covers}" {covers} && exec "$@""#
    );
    let mut wrapped = Command::new("unshare");
    wrapped.args(["--map-root-user", "--mount", "sh", "-c", &script]).arg(root);
    wrapped.arg(command.get_program()).args(command.get_args()).current_dir(crate::source(""));
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => wrapped.env(name, value),
            None => wrapped.env_remove(name),
        };
    }
    wrapped.env("ZLUDA_ROCM_PATH", "/usr/lib/x86_64-linux-gnu");
    wrapped
}

/// A command that hangs is killed, and so fails.
pub fn run(command: &mut Command) -> Outcome {
    let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
    command
        .stdin(Stdio::null())
        .stdout(stdout.try_clone().unwrap())
        .stderr(stderr.try_clone().unwrap());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    if child.wait_timeout(TIME_LIMIT).unwrap().is_none() {
        child.kill().unwrap();
    }
    let status = child.wait().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|mut file| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    });
    Outcome { status, stdout, stderr, command: format!("{command:?}") }
}
