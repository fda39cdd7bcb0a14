//! Our `nvidia-smi`, as scripts use it.

use harness::{Outcome, run};

use crate::zluda;

/// Runs on two virtual GPUs, one of which is hidden from CUDA.
fn smi(options: &str) -> Outcome {
    let mut command = zluda("--");
    command.env("ZLUDA_DEVICE", "virtual").env("ZLUDA_VGPU_DEVICES", "2");
    command.env("CUDA_VISIBLE_DEVICES", "0");
    run(command.args(["sh", "-c", &format!("nvidia-smi {options}")]))
}

#[test]
fn the_list_the_query_and_the_table_agree() {
    let list = smi("-L").expect_success().stdout;
    let query = smi("--query-gpu=index,gpu_name,uuid,compute_cap,memory.total,serial --format=csv");
    let rows: Vec<Vec<_>> = query.stdout.lines().map(|it| it.split(", ").collect()).collect();
    assert_eq!(rows[0], ["index", "name", "uuid", "compute_cap", "memory.total [MiB]", "serial"]);
    assert_eq!((rows.len(), rows[2][3], rows[2][5]), (3, "8.6", "[N/A]"), "{query}");
    let line = |row: &Vec<&str>| format!("GPU {}: {} (UUID: {})\n", row[0], row[1], row[2]);
    assert_eq!(list, String::from_iter(rows[1..].iter().map(line)));

    let total = rows[2][4].strip_suffix(" MiB").unwrap();
    let options = "--query-gpu index,memory.total --format csv,noheader,nounits";
    assert_eq!(smi(&format!("-i {} {options}", rows[2][2])).stdout, format!("1, {total}\n"));

    let table = smi("").expect_output(&["CUDA Version: 13.", rows[1][1], &format!("{total}MiB |")]);
    let mut lines = table.stdout.lines().skip(1).filter(|line| !line.is_empty());
    assert!(lines.all(|line| line.len() == 91) && table.stderr.is_empty(), "{table}");
    // Driver 580 ends this cell with "On  |" or "Off |".
    assert!(table.stdout.lines().any(|line| line.get(38..43) == Some("Off |")), "{table}");
}

#[test]
fn a_loop_has_one_header_and_ends_with_its_reader() {
    assert_eq!(smi("--query-gpu=index -i 1 -lms 1 | head -3").stdout, "index\n1\n1\n");
}

#[test]
fn reasons_for_throttling_are_not_available() {
    let throttled = smi("--query-gpu=clocks_throttle_reasons.active -i 0 --format=csv,noheader");
    assert_eq!(throttled.stdout, "[N/A]\n");
}

#[test]
fn mistakes_are_named_and_have_nvidias_status() {
    for (options, status, message) in [
        ("--query-gpu=colour", 2, "colour"),
        ("--query-gpu=name --format=xml", 2, "xml"),
        ("-pl 200", 2, "-pl"),
        ("-i", 2, "needs a value"),
        ("-L -i 2", 6, "No devices"),
    ] {
        smi(options).expect_exit(status).expect_messages(&[message]);
    }
}
