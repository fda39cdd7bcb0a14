//! Every symbol that works must be called by a test.
//!
//! With `ZLUDA_LOG=debug` a library names each call that succeeds. The programs check what those
//! calls return, so a symbol counts once a program that called it has passed.

use std::collections::BTreeSet;

use library_common::export::Support;
use parking_lot::Mutex;

use crate::releases::{RELEASES, Release};

/// The calls of the programs that ran on one kind of back end.
pub struct Coverage {
    called: Mutex<BTreeSet<String>>,
    /// The symbols that those programs must call.
    expects: fn(Support) -> bool,
}

pub static OUR_KERNELS: Coverage = Coverage {
    called: Mutex::new(BTreeSet::new()),
    expects: |support| {
        matches!(support, Support::Implemented | Support::Forwarded | Support::NoEffect)
    },
};

pub static ROCMS_LIBRARIES: Coverage = Coverage {
    called: Mutex::new(BTreeSet::new()),
    expects: |support| matches!(support, Support::Forwarded | Support::NeedsRocm),
};

impl Coverage {
    pub fn record(&self, log: &str) {
        let messages = log.lines().filter_map(|line| line.strip_prefix("zluda: "));
        let symbols = messages.filter_map(|message| match message.split_once(' ') {
            None => Some(message),
            // The virtual GPU has no sensors, so for these a refusal is the right answer.
            Some((symbol, "failed: NotSupported")) if symbol.starts_with("nvml") => Some(symbol),
            Some(_) => None,
        });
        self.called.lock().extend(symbols.map(String::from));
    }

    pub fn missing(&self) -> BTreeSet<&'static str> {
        let called = self.called.lock();
        let symbols = RELEASES.iter().flat_map(Release::symbols);
        let missing =
            symbols.filter(|&(name, support)| (self.expects)(support) && !called.contains(name));
        missing.map(|(name, _)| name).collect()
    }
}

pub fn only_a_call_that_succeeded_counts() {
    let coverage = Coverage { called: Mutex::default(), expects: OUR_KERNELS.expects };
    coverage.record("zluda: cublasSaxpy_v2\nzluda: cublasDaxpy_v2 failed: InvalidValue\n");
    let missing = coverage.missing();
    let is_missing = ["cublasSaxpy_v2", "cublasDaxpy_v2", "cublasCaxpy_v2", "cublasUint8gemmBias"]
        .map(|symbol| missing.contains(symbol));
    assert_eq!(is_missing, [false, true, true, false]);
}
