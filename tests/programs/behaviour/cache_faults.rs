//! Whatever happens to the cache, the result is right.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use harness::{product, run};

use crate::scene::{FAULT_LIBRARY, Scene, as_it_is};
use crate::{data, module_runner};

const BOTH: &str = "first: 1\nlast: 7\n";

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn eight_processes_share_it_while_it_is_trimmed() {
    for size in ["1G", "6k"] {
        let scene = Scene::new();
        let launch = || {
            let outcome = run(scene.launch(&["first", "last"]).env("ZLUDA_CACHE_SIZE", size));
            assert!(outcome.stdout == BOTH && !outcome.stderr.contains("cache"), "{outcome}");
        };
        std::thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(launch)));
        let starts = scene.starts();
        launch();
        assert_eq!(scene.starts() == starts, size == "1G", "only one of them holds everything");
    }
}

#[test]
fn a_kill_in_the_middle_of_any_write_does_no_harm() {
    // Four entries, each of contents and a checksum.
    for spared in 0..8 {
        let scene = Scene::new();
        let mut command = scene.launch(&["first"]);
        command.env("LD_PRELOAD", &*FAULT_LIBRARY).env("FAULT_PATH", "cache/v1");
        let killed = run(command.env("FAULT_SIGNAL", "9").env("FAULT_AFTER", spared.to_string()));
        assert_eq!(killed.status.signal(), Some(libc::SIGKILL), "{killed}");
        scene.expect_first_runs(as_it_is);
        scene.expect_no_trace_of_workers();
    }
}

#[test]
fn truncated_and_corrupted_entries_are_rebuilt() {
    let scene = Scene::new();
    scene.expect_first_runs(as_it_is);
    for file in scene.files("cache/v1") {
        let whole = fs::read(&file).unwrap();
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 0x40;
        for damaged in [&flipped, &whole[..whole.len() / 2]] {
            fs::write(&file, damaged).unwrap();
            scene.expect_first_runs(as_it_is);
        }
    }
    let starts = scene.starts();
    scene.expect_first_runs(as_it_is);
    assert_eq!(scene.starts(), starts);
}

#[test]
fn a_full_disk_is_a_warning() {
    let scene = Scene::new();
    let outcome = scene.expect_first_runs(|it| {
        it.env("LD_PRELOAD", &*FAULT_LIBRARY).env("FAULT_PATH", "cache/v1")
    });
    assert_eq!(outcome.stderr.matches("cannot write to the cache").count(), 1, "{outcome}");
    assert!(scene.files("cache/v1").is_empty());

    // Past `ulimit -f` comes a signal, and no error.
    let mut limited = scene.command("sh");
    limited
        .args(["-c", r#"ulimit -Sf 2; exec "$0" precompile --arch gfx1100 --kernel first "$1""#]);
    limited.arg(product("zluda")).arg(data("mixed.ptx"));
    harness::write_script(
        &scene.path("worker"),
        &format!(
            "#!/bin/sh\nulimit -Sf unlimited; exec '{}' \"$@\"",
            product("zluda-worker").display()
        ),
    );
    run(&mut limited).expect_success().expect_messages(&["file too large"]);
}

#[test]
#[ignore = "needs user namespaces; `cargo xtask test --full` runs it"]
fn real_disks_that_are_full_or_read_only() {
    for (folder, change, message) in [
        ("cache", "cat /dev/zero > cache/filler", "cannot write to the cache"),
        ("cache", "mount -o remount,ro cache", "will not be cached"),
        ("cache", "\"$@\" >&2; mount -o remount,ro cache", "cannot write to the cache"),
        ("tmp", "cat /dev/zero > tmp/filler", "set TMPDIR"),
    ] {
        let scene = Scene::new();
        let mount =
            format!("mkdir -p {folder} && mount -t tmpfs -o size=1m,mode=700 none {folder}");
        let mut command = scene.command("unshare");
        command.args(["-rm", "sh", "-c", &format!("{mount} || exit; {change}; \"$@\" last"), "sh"]);
        command.arg(module_runner()).arg(data("mixed.ptx")).arg("first");
        let outcome = run(command.current_dir(scene.path(""))).expect_messages(&[message]);
        match folder {
            "cache" => assert_eq!(outcome.stdout, BOTH, "{outcome}"),
            _ => _ = outcome.expect_success().expect_output(&["CUDA_ERROR_OPERATING_SYSTEM"]),
        }
    }
}

#[test]
fn without_a_usable_home_folder_nothing_is_cached() {
    let scene = Scene::new();
    let rocm = host::rocm::Rocm::find().unwrap();
    let outcome = scene.expect_first_runs(|command| {
        command.env(
            "ZLUDA_ROCM_PATH",
            rocm.hip.ancestors().find(|it| it.join("lib").exists()).unwrap(),
        );
        command.env_remove("ZLUDA_CACHE_DIR").env_remove("XDG_CACHE_HOME").env("HOME", "/dev/null")
    });
    outcome.expect_messages(&["will not be cached", "ZLUDA_CACHE_DIR"]);
    scene.expect_no_trace_of_workers();
}

#[test]
fn it_is_private_and_is_not_used_if_others_can_write_to_it() {
    let scene = Scene::new();
    scene.expect_first_runs(as_it_is);
    assert_eq!(["cache", "cache/v1"].map(|folder| mode(&scene.path(folder))), [0o700; 2]);
    assert!(scene.files("cache/v1").iter().all(|file| mode(file) == 0o600));
    fs::set_permissions(scene.path("cache"), fs::Permissions::from_mode(0o777)).unwrap();
    scene.expect_first_runs(as_it_is).expect_messages(&["another user can write to it"]);
    assert_eq!(scene.starts(), 2);
}

/// Makes `folder` of links to the files beside `file`, and a copy of `file` itself.
fn copy_beside_links(file: &Path, folder: &Path) -> std::path::PathBuf {
    fs::create_dir_all(folder).unwrap();
    for entry in fs::read_dir(file.parent().unwrap()).unwrap().map(Result::unwrap) {
        symlink(entry.path(), folder.join(entry.file_name())).unwrap();
    }
    let copy = folder.join(file.file_name().unwrap());
    fs::remove_file(&copy).and_then(|()| fs::copy(file, &copy)).unwrap();
    copy
}

/// After `change`, the kernel is compiled once more, and only once.
#[track_caller]
fn expect_one_more_compile(scene: &Scene, setting: (&str, &Path), change: impl FnOnce()) {
    let starts_of_two_runs = || {
        let before = scene.starts();
        (0..2).for_each(|_| {
            _ = scene.expect_first_runs(|it: &mut Command| it.env(setting.0, setting.1))
        });
        scene.starts() - before
    };
    starts_of_two_runs();
    change();
    assert_eq!(starts_of_two_runs(), 1);
}

#[test]
fn a_changed_rocm_compiles_again() {
    let scene = Scene::new();
    let comgr =
        copy_beside_links(&host::rocm::Rocm::find().unwrap().comgr, &scene.path("rocm/lib"));
    expect_one_more_compile(&scene, ("ZLUDA_ROCM_PATH", &scene.path("rocm")), || {
        fs::File::open(comgr).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    });
}

#[test]
fn a_new_build_compiles_again() {
    let scene = Scene::new();
    let log = scene.expect_first_runs(|command| command.env("ZLUDA_LOG", "debug")).stderr;
    let build = log.lines().find_map(|line| line.strip_prefix("zluda: the compiler's build is "));
    let build = build.unwrap().as_bytes();
    let driver = copy_beside_links(&product("libcuda.so.1"), &scene.path("build"));
    expect_one_more_compile(&scene, ("LD_LIBRARY_PATH", &scene.path("build")), || {
        let mut bytes = fs::read(&driver).unwrap();
        let at = bytes.windows(build.len()).position(|window| window == build).unwrap();
        bytes[at] = b'x';
        fs::write(&driver, bytes).unwrap();
    });
}
