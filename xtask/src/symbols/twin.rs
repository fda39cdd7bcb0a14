//! Finds the ROCm functions that differ from NVIDIA's only in their names, handles and enumerations.

use std::collections::BTreeMap;

use super::header::{Declaration, Function};

/// NVIDIA's prefix, ROCm's, and ROCm's header.
const LIBRARIES: [(&str, &str, &str); 2] = [
    ("cublas", "rocblas", "rocblas/rocblas.h"),
    ("cusparse", "rocsparse", "rocsparse/rocsparse.h"),
];

const SPELLINGS: [(&str, &str); 10] = [
    ("_v2", ""),
    ("HSH", "Hsh"),
    ("HSS", "Hss"),
    ("TST", "Tst"),
    ("TSS", "Tss"),
    ("gtsv2Strided", "gtsv_no_pivotStrided"),
    ("gtsv2_nopivot", "gtsv_no_pivot"),
    ("gtsv2", "gtsv"),
    ("geam2", "geam"),
    ("bufferSizeExt", "bufferSize"),
];

/// NVIDIA's type, ROCm's, and the role that the library translates it by. No role means that the
/// values are the same.
const TYPES: [(&str, &str, &str); 11] = [
    ("cublasHandle_t", "rocblas_handle", "handle"),
    ("cublasOperation_t", "rocblas_operation", "operation"),
    ("cublasFillMode_t", "rocblas_fill", "fill"),
    ("cublasDiagType_t", "rocblas_diagonal", "diagonal"),
    ("cublasSideMode_t", "rocblas_side", "side"),
    ("cusparseHandle_t", "rocsparse_handle", "handle"),
    ("cusparseMatDescr_t", "rocsparse_mat_descr", "description"),
    ("cusparseOperation_t", "rocsparse_operation", "operation"),
    ("cusparseIndexBase_t", "rocsparse_index_base", ""),
    ("cusparseDirection_t", "rocsparse_direction", ""),
    ("cusparseAction_t", "rocsparse_action", ""),
];

pub fn header(prefix: &str) -> Option<&'static str> {
    LIBRARIES.iter().find(|row| row.0 == prefix).map(|row| row.2)
}

fn twin_name(prefix: &str, symbol: &str) -> Option<String> {
    let rest = symbol.strip_prefix(prefix)?;
    let rest = SPELLINGS.iter().fold(rest.to_owned(), |name, (old, new)| name.replace(old, new));
    // An X stands where a letter for the type would.
    let rest = rest.strip_prefix('X').map_or(rest.clone(), |rest| format!("_{rest}"));
    let mut name = LIBRARIES.iter().find(|row| row.0 == prefix)?.1.to_owned();
    for letter in rest.chars() {
        name.extend(letter.is_uppercase().then_some('_'));
        name.push(letter.to_ascii_lowercase());
    }
    Some(name)
}

fn agree(ours: &Declaration, theirs: &Declaration) -> bool {
    match TYPES.iter().find(|row| row.0 == ours.type_name) {
        Some(row) if ours.stars == 0 => row.1 == theirs.type_name && theirs.stars == 0,
        // Any other type of NVIDIA's own would need translating.
        _ if ours.type_name.starts_with("cu") && !ours.type_name.ends_with("Complex") => false,
        _ if ours.stars == 0 => ours.kind == theirs.kind && ours.kind.starts_with(['i', 'u']),
        _ => ours.kind == theirs.kind && ours.stars == theirs.stars,
    }
}

/// What a capture must know: which pointers may be to the host.
fn role(symbol: &str, parameter: &Declaration) -> String {
    let Declaration { name, type_name, stars, .. } = parameter;
    let bytes = match type_name.as_str() {
        "__half" => 2,
        "float" => 4,
        "double" | "cuComplex" => 8,
        _ => 16,
    };
    let makes_rotation = symbol.contains("rotg") || symbol.contains("rotmg");
    let is_result = ["result", "param"].contains(&name.as_str()) || name.ends_with("HostPtr");
    match TYPES.iter().find(|row| row.0 == type_name) {
        Some(row) if *stars == 0 && !row.2.is_empty() => format!(":{}", row.2),
        _ if *stars == 0 => String::new(),
        _ if makes_rotation || is_result => ":result".into(),
        _ if ["alpha", "beta", "c", "s"].contains(&name.as_str()) => format!(":scalar{bytes}"),
        _ if type_name == "size_t" => ":size".into(),
        _ => String::new(),
    }
}

/// The signature with its roles, and the twin's name.
pub fn describe(
    prefix: &str,
    symbol: &str,
    function: &Function,
    theirs: &BTreeMap<String, Function>,
) -> Option<String> {
    let name = twin_name(prefix, symbol)?;
    let (ours, theirs) = (&function.parameters, &theirs.get(&name)?.parameters);
    // rocSPARSE needs no buffer for a sum, and so never sees that last argument.
    let is_twin = ours.len() == theirs.len() + usize::from(symbol.contains("geam2"))
        && role(symbol, ours.first()?) == ":handle"
        && ours.iter().zip(theirs).all(|(ours, theirs)| agree(ours, theirs));
    is_twin.then(|| format!("{} {name}", function.describe(|parameter| role(symbol, parameter))))
}
