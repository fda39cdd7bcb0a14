//! What serves each of NVML's symbols. [`library_common::bindings!`] describes the notation.

pub use library_types::{nvml as types, nvml_signature as signature};
use types::*;

pub use crate::api::status;
use crate::api::{device, lacking, processes, system};
use crate::backends::sysfs::Sensor;

library_common::bindings! {
    implemented {
        nvmlInit | nvmlInit_v2 => system::init(0);
        nvmlInitWithFlags => system::init;
        nvmlShutdown => system::shut_down;
        nvmlSystemGetDriverVersion => system::driver_version;
        nvmlSystemGetNVMLVersion => system::own_version;
        nvmlSystemGetCudaDriverVersion | nvmlSystemGetCudaDriverVersion_v2 => system::cuda_version;
        nvmlSystemGetConfComputeState => system::confidentiality;

        nvmlDeviceGetCount | nvmlDeviceGetCount_v2 => system::count;
        nvmlDeviceGetHandleByIndex | nvmlDeviceGetHandleByIndex_v2 => system::by_index;
        nvmlDeviceGetHandleByUUID => system::by_uuid;
        nvmlDeviceGetHandleByPciBusId | nvmlDeviceGetHandleByPciBusId_v2 => system::by_address;

        nvmlDeviceGetIndex | nvmlDeviceGetMinorNumber => device::index;
        nvmlDeviceGetName => device::name;
        nvmlDeviceGetUUID => device::uuid;
        nvmlDeviceGetPciInfo | nvmlDeviceGetPciInfo_v2 => device::pci_v2;
        nvmlDeviceGetPciInfo_v3 => device::pci;
        nvmlDeviceGetCudaComputeCapability => device::capability;
        nvmlDeviceGetMemoryBusWidth => device::bus_width;
        nvmlDeviceGetMaxClockInfo => device::top_clock;
        nvmlDeviceGetMemoryInfo => device::memory;
        nvmlDeviceGetMemoryInfo_v2 => device::memory_v2;
        nvmlDeviceGetP2PStatus => device::peer_status;
        nvmlDeviceGetBrand => device::constant(NVML_BRAND_UNKNOWN);
        nvmlDeviceGetComputeMode => device::constant(NVML_COMPUTEMODE_DEFAULT);
        nvmlDeviceGetMaxMigDeviceCount | nvmlDeviceIsMigDeviceHandle => device::constant(0);
        nvmlDeviceGetPersistenceMode => device::constant(NVML_FEATURE_DISABLED);
        nvmlDeviceGetArchitecture => device::architecture;

        nvmlDeviceGetMigMode | nvmlDeviceGetEccMode | nvmlDeviceGetEncoderUtilization
            | nvmlDeviceGetDecoderUtilization => lacking::pair;
        nvmlDeviceGetNvLinkState | nvmlDeviceGetNvLinkVersion | nvmlDeviceGetNvLinkRemotePciInfo
            | nvmlDeviceGetNvLinkRemotePciInfo_v2 | nvmlDeviceGetNvLinkRemoteDeviceType
            => lacking::of_link;
        nvmlDeviceGetNvLinkCapability => lacking::link_ability;
        nvmlDeviceGetGpuFabricInfo | nvmlDeviceGetGpuFabricInfoV | nvmlDeviceGetPerformanceState
            | nvmlDeviceGetPowerState | nvmlDeviceGetTotalEnergyConsumption
            | nvmlDeviceGetCurrentClocksThrottleReasons | nvmlDeviceGetCurrentClocksEventReasons
            | nvmlDeviceGetSupportedClocksThrottleReasons | nvmlDeviceGetSupportedClocksEventReasons
            | nvmlDeviceGetDisplayActive | nvmlDeviceGetDisplayMode | nvmlDeviceGetNumGpuCores
            => lacking::value;
        nvmlDeviceGetCpuAffinity => lacking::affinity;
        nvmlDeviceGetProcessUtilization => lacking::samples;
        nvmlDeviceGetSerial => lacking::text;
        nvmlDeviceGetFieldValues => lacking::fields;

        nvmlDeviceGetComputeRunningProcesses | nvmlDeviceGetComputeRunningProcesses_v2
            | nvmlDeviceGetComputeRunningProcesses_v3 => processes::compute;
        nvmlDeviceGetGraphicsRunningProcesses | nvmlDeviceGetGraphicsRunningProcesses_v2
            | nvmlDeviceGetGraphicsRunningProcesses_v3 => processes::graphics;
        nvmlDeviceGetMPSComputeRunningProcesses | nvmlDeviceGetMPSComputeRunningProcesses_v2
            | nvmlDeviceGetMPSComputeRunningProcesses_v3 => processes::shared;
        nvmlSystemGetProcessName => processes::name;

        nvmlDeviceGetUtilizationRates => device::utilisation;
        nvmlDeviceGetTemperature => device::temperature;
        nvmlDeviceGetTemperatureV => device::temperature_v1;
        nvmlDeviceGetTemperatureThreshold => device::threshold;
        nvmlDeviceGetClockInfo => device::clock;
        nvmlDeviceGetClock => device::clock_by_id;
        nvmlDeviceGetPowerUsage => device::reading(Sensor::Power);
        nvmlDeviceGetEnforcedPowerLimit | nvmlDeviceGetPowerManagementLimit
            => device::reading(Sensor::PowerLimit);
        nvmlDeviceGetFanSpeed => device::reading(Sensor::Fan);
        nvmlDeviceGetCurrPcieLinkWidth => device::reading(Sensor::LinkWidth);
        nvmlDeviceGetMaxPcieLinkWidth => device::reading(Sensor::TopLinkWidth);
        nvmlDeviceGetCurrPcieLinkGeneration => device::reading(Sensor::LinkGeneration);
        nvmlDeviceGetMaxPcieLinkGeneration => device::reading(Sensor::TopLinkGeneration);
    }

    without_status {
        nvmlErrorString => status::text;
    }

    refused {
        "nvmlDeviceSet*" | "nvmlDeviceReset*" | "nvmlDeviceClear*"
            => c"zluda only reads a GPU's state";
        "nvml*Vgpu*" | "nvml*GpuInstance*" | "nvml*ComputeInstance*"
            => c"it is for NVIDIA's virtual GPUs";
    }
}
