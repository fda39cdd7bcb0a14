//! What all the tools share: help, completions, and colour and progress on a terminal only.

use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::process::{Command, Stdio};
use std::ptr::null_mut;

use harness::{on_driver, product, run};

use crate::{data, module_runner, zluda};

const ESCAPE: char = '\x1b';

/// What a command writes to a terminal that is both its stdout and its stderr.
fn on_terminal(mut command: Command) -> String {
    let (mut ours, mut theirs) = (0, 0);
    // SAFETY: the descriptors are new, and get one owner each.
    let (mut screen, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null_mut(), null_mut()), 0);
        for descriptor in [ours, theirs] {
            libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
        }
        (File::from_raw_fd(ours), File::from_raw_fd(theirs))
    };
    command.env("TERM", "xterm").env_remove("CI").stdin(Stdio::null());
    let mut child = command.stdout(terminal.try_clone().unwrap()).stderr(terminal).spawn().unwrap();
    drop(command);
    let mut text = Vec::new();
    // The end of a terminal is an error.
    screen.read_to_end(&mut text).unwrap_err();
    child.wait().unwrap();
    String::from_utf8_lossy(&text).into_owned()
}

#[test]
fn colour_and_progress_are_for_terminals() {
    let check = |no_color: &str| {
        let mut command = zluda("check");
        command.env("NO_COLOR", no_color).arg(data("mixed.ptx"));
        command
    };
    let (green, bar) = (format!("{ESCAPE}[32m"), "0/1 files");
    let (coloured, plain) = (on_terminal(check("")), on_terminal(check("1")));
    assert!(coloured.contains(&green) && coloured.contains(bar), "{coloured:?}");
    assert!(!plain.contains(&green) && plain.contains(bar), "{plain:?}");
    let piped = run(&mut check(""));
    assert!(!piped.stdout.contains(ESCAPE) && piped.stderr.is_empty(), "{piped}");
}

#[test]
fn a_long_compile_explains_itself_on_a_terminal() {
    let folder = tempfile::tempdir().unwrap();
    let worker = folder.path().join("slow");
    let script = format!(
        "#!/bin/sh\nexec 3<&0\n(sleep 6; exec '{}' \"$@\" <&3) &",
        product("zluda-worker").display()
    );
    harness::write_script(&worker, &script);
    let mut command = on_driver(module_runner());
    command.env("ZLUDA_WORKER", worker).env("ZLUDA_CACHE_DIR", folder.path().join("cache"));
    command.arg(data("mixed.ptx")).arg("first");
    let text = on_terminal(command);
    assert!(
        text.contains("compiling first for its first use") && text.contains("first: 1"),
        "{text}"
    );
}

#[test]
fn every_tool_has_examples_and_completions() {
    let help = run(&mut zluda("--help")).expect_success().stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let tools: Vec<_> = listed.map_while(|line| line.split_whitespace().next()).collect();
    assert!(tools.len() > 8, "{help}");
    for tool in tools.iter().filter(|tool| **tool != "help") {
        run(zluda(tool).arg("--help")).expect_output(&["Example", &format!("zluda {tool}")]);
    }
    for shell in ["bash", "zsh", "fish", "powershell"] {
        run(zluda("completions").arg(shell)).expect_success().expect_output(&tools);
    }
}
