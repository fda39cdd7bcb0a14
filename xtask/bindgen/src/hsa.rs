//! The numbers and records of the HSA runtime, which the virtual GPU stands in for.

use std::path::Path;

use crate::Result;
use crate::declarations::{Declarations, builder};

const HEADER: &str = "#include <hsa/hsa.h>\n#include <hsa/hsa_ext_amd.h>\n\
                      #include <hsa/hsa_ext_image.h>\n#include <hsa/amd_hsa_signal.h>\n";

const TYPES: [&str; 7] = [
    "hsa_(status|extension|profile|device_type|access_permission|symbol_kind|signal_condition)_t",
    "hsa_(system|agent|amd_agent|isa|executable_symbol)_info_t",
    "hsa_(packet_type|kernel_dispatch_packet|barrier_and_packet|queue_feature)_t",
    "hsa_(dim3|pitched_ptr)_t|amd_(queue|signal|signal_kind)_t",
    "hsa_amd_(agent_)?memory_pool_(info|global_flag|access|link_info)_t|hsa_amd_segment_t",
    "hsa_amd_(pointer_info|memory_access_desc|ipc_memory|queue_priority|signal_attribute)_t\
     |hsa_amd_profiling_(dispatch|async_copy)_time_t",
    "hsa_ext_image_(descriptor|data_info|data_layout|channel_type|channel_order)_t\
     |hsa_ext_sampler_(descriptor|.*_mode)_t",
];

/// The extensions add these through enumerations that have no name.
const CONSTANTS: &str = "HSA_(EXT_)?STATUS_ERROR_.*|HSA_EXT_AGENT_INFO_.*";

pub fn generate(include: &Path) -> Result<String> {
    let builder = builder(HEADER).clang_arg(format!("-idirafter{}", include.display()));
    let builder = TYPES.iter().fold(builder, |builder, types| builder.allowlist_type(types));
    Ok(prettyplease::unparse(&Declarations::read(builder.allowlist_var(CONSTANTS))?.types))
}
