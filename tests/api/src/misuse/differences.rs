//! Trials that zluda answers differently from the recording. Each fails if it starts to agree.

/// A symbol and its trials.
const DIFFERENCES: &[(&str, &[&str])] = &[
    // NVIDIA's driver accepts these bad values.
    ("cuDevSmResourceSplitByCount", &["flags"]),
    ("cuDeviceGetExecAffinitySupport", &["type_"]),
    ("cuGreenCtxCreate", &["desc"]),
    ("cuMemHostRegister", &["Flags"]),
    ("cuTexRefSetAddressMode", &["am"]),
    ("cuTexRefSetFilterMode", &["fm"]),
    ("cuTexRefSetFormat", &["fmt"]),
    // These work here, and NVIDIA's driver has turned them off.
    ("cuParamSetTexRef", &["plain"]),
    ("cuStreamBatchMemOp", FIRST_REVISION),
    ("cuStreamWaitValue32", FIRST_REVISION),
    ("cuStreamWaitValue64", FIRST_REVISION),
    ("cuStreamWriteValue32", FIRST_REVISION),
    ("cuStreamWriteValue64", FIRST_REVISION),
];

const FIRST_REVISION: &[&str] = &["plain", "no-context", "stream"];

pub fn covers(symbol: &str, label: &str) -> bool {
    DIFFERENCES.iter().any(|(listed, labels)| *listed == symbol && labels.contains(&label))
}
