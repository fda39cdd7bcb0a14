//! What a part prints, and whether its targets hold.

use std::fmt::Debug;
use std::ops::RangeBounds;

pub use kernel_pairs::geometric_mean;

pub struct Report {
    filters: Vec<String>,
    holds: bool,
}

impl Report {
    pub fn new(part: &str, filters: Vec<String>) -> Self {
        println!("## {part}");
        Self { filters, holds: true }
    }

    /// Whether the user asked for the row of this name.
    pub fn wants(&self, name: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| name.contains(filter))
    }

    pub fn table(&self, columns: &[&str]) {
        println!("\n| {} |\n|{}", columns.join(" | "), " --- |".repeat(columns.len()));
    }

    pub fn row(&self, cells: &[String]) {
        println!("| {} |", cells.join(" | "));
    }

    pub fn target(&mut self, what: &str, measured: f64, wanted: impl RangeBounds<f64> + Debug) {
        let holds = wanted.contains(&measured);
        self.holds &= holds;
        println!(
            "{}: {what} is {measured:.3} ({wanted:?})",
            if holds { "holds" } else { "MISSED" }
        );
    }

    pub fn holds(&self) -> bool {
        self.holds
    }
}
