//! OptiX, through the programs in programs/. Each file in expected/ is what one part printed with
//! NVIDIA's OptiX 9.0, on an H200.

use std::fs;

use harness::{Outcome, on_driver, optix, run};

fn run_part(program: &str, arguments: &[&str]) -> Outcome {
    let mut command = on_driver(optix::program(program));
    if program != "misuse" {
        command.arg(optix::probe());
    }
    run(command.args(arguments)).expect_success()
}

macro_rules! recorded {
    ($($part:ident)*) => {
        mod as_on_nvidia {
            $(#[test]
            fn $part() {
                let outcome = super::run_part("behaviour", &[stringify!($part)]);
                harness::optix::compare(stringify!($part), &outcome);
                assert!(outcome.stderr.lines().all(|line| line.contains("virtual")), "{outcome}");
            })*
        }
    };
}
recorded!(inputs flags custom hit_objects graphs curves joints changes calls recursion);

#[test]
fn mistakes_give_nvidias_errors() {
    optix::compare("mistakes", &run_part("misuse", &["mistakes"]));
}

#[test]
fn bad_handles_and_sizes_are_errors() {
    let outcome = run_part("misuse", &["dangling"]);
    assert_eq!(outcome.stdout.matches(": OPTIX_ERROR_").count(), 17, "{outcome}");
}

#[test]
fn what_is_missing_is_named_on_stderr_and_to_the_callback() {
    let outcome = run_part("misuse", &["refusals"]);
    assert_eq!(outcome.stdout.lines().count(), 7, "{outcome}");
    for (feature, code) in outcome.stdout.lines().map(|line| line.split_once(": ").unwrap()) {
        let says = |start: &str| {
            let mut lines = outcome.stderr.lines().filter(|line| line.starts_with(start));
            lines.any(|line| line.contains("not supported") && line.contains(feature))
        };
        assert!(code.contains("SUPPORTED") && says("zluda: "), "{feature}\n{outcome}");
        // A program has no context yet when it asks for an ABI.
        assert!(says("log: ") || feature.starts_with("ABI"), "{feature}\n{outcome}");
    }
}

#[test]
fn the_older_abi_launches() {
    run_part("misuse", &["old_abi"]);
}

#[test]
fn what_is_undefined_fails_the_launch() {
    run_part("misuse", &["foreign_record"]);
    run_part("behaviour", &["past_the_table"]).expect_messages(&["OptiX", "SBT indices"]);
    run_part("behaviour", &["unexpected_instance"]);
}

#[test]
fn modules_of_one_text_are_one() {
    run_part("misuse", &["same_text_twice"]);
}

#[test]
fn a_deep_graph_needs_no_depth() {
    run_part("behaviour", &["no_depth_given"]);
}

#[test]
fn programs_that_trace_many_rays_nest_deeply() {
    run_part("behaviour", &["large_frames"]);
}

#[test]
fn a_launch_can_be_captured() {
    run_part("behaviour", &["captured"]);
}

#[test]
fn random_rays_hit_what_a_search_hits() {
    run_part("rays", &["brute_force", "20000"]).expect_output(&["20000 rays"]);
}

#[test]
#[ignore = "it takes minutes"]
fn a_million_rays_hit_what_a_search_hits() {
    for chip in ["gfx1030", "gfx1100", "gfx90a"] {
        let mut command = on_driver(optix::program("rays"));
        command.arg(optix::probe()).args(["brute_force", "1000000"]);
        let outcome = run(command.env("ZLUDA_DEVICE", "virtual").env("ZLUDA_VGPU_ARCH", chip));
        println!("{chip}: {}", outcome.expect_success().expect_output(&["1000000 rays"]).stdout);
    }
}

#[test]
fn a_ray_through_an_edge_hits_one_triangle() {
    run_part("rays", &["watertight", "4000"]);
}

#[test]
fn awkward_scenes_and_rays_are_traced() {
    run_part("rays", &["awkward", "3000"]);
}

/// A quadratic build would take hours, and be killed.
#[test]
fn many_boxes_in_one_place_build_quickly() {
    run_part("rays", &["crowded", "400000"]);
}

#[test]
fn a_curve_with_doubled_control_points_has_no_holes() {
    run_part("behaviour", &["doubled_ends"]);
}

#[test]
fn the_example_draws_its_picture() {
    let (folder, [program, ptx]) = (tempfile::tempdir().unwrap(), optix::example());
    run(on_driver(program).arg(ptx).current_dir(&folder)).expect_success();
    assert!(fs::read(folder.path().join("ray_trace.png")).unwrap().starts_with(b"\x89PNG"));
}
