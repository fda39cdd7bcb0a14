//! What our products cost, in instructions that the virtual GPU executes.

use harness::{Toolkit, on_driver, run};

use crate::program::Program;

/// A type and sizes, and the most instructions allowed for each 32 multiply-adds.
pub const PRODUCTS: [(&str, f64); 5] = [
    ("f32 1536 1024 128", 1.1),
    ("f32 576 64 576", 1.25),
    ("f16 1536 1024 512", 0.13),
    ("f16 1536 24 576", 0.3),
    ("f32 1536 1 1024", 16.0),
];

pub fn check(product: &str, limit: f64) {
    let statistics = tempfile::NamedTempFile::new().unwrap();
    let mut command = on_driver(Program("cost", &["cublas"]).build(Toolkit::Cuda13, &[]));
    command.env("ZLUDA_DEVICE", "virtual").env("ZLUDA_ROCM_LIBRARIES", "none");
    run(command.env("ZLUDA_VGPU_STATS", statistics.path()).args(product.split(' ')))
        .expect_success();
    let text = std::fs::read_to_string(statistics).unwrap();
    let launch = text.lines().find(|line| line.contains("zluda_gem")).unwrap();
    let launch: serde_json::Value = serde_json::from_str(launch).unwrap();
    let work: f64 = product.split(' ').filter_map(|size| size.parse::<f64>().ok()).product();
    let cost = launch["instructions"].as_f64().unwrap() / (work / 32.0);
    println!(
        "{product}: {cost:.3} instructions for 32 multiply-adds, {} registers",
        launch["vgprs"]
    );
    assert!(cost <= limit && launch["scratch"] == 0, "{launch}");
}
