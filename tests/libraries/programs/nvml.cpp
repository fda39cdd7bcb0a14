// NVML.

// The older of the two calls for a temperature is deprecated, and is tested too.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#include <nvml.h>
#include <unistd.h>
#ifndef _WIN32
#include <signal.h>
#include <sys/wait.h>
#endif

#include <algorithm>

#include "check.h"

static void devices() {
  unsigned count = 0;
  RETURNS(NVML_ERROR_UNINITIALIZED, nvmlDeviceGetCount(&count));
#ifdef _WIN32
  OK(nvmlInit());
  OK(nvmlDeviceGetCount(&count));
#else
  // NVML shows what this hides, and leaves CUDA free to start in a child.
  setenv("CUDA_VISIBLE_DEVICES", "", 1);
  static volatile sig_atomic_t children;
  signal(SIGCHLD, [](int) { children = 1; });
  OK(nvmlInit());
  OK(nvmlDeviceGetCount(&count));
  signal(SIGCHLD, SIG_DFL);
  EXPECT(!children);
  unsetenv("CUDA_VISIBLE_DEVICES");
  int status = -1;
  if (!fork()) _exit(cudaFree(nullptr));
  wait(&status);
  EXPECT(status == 0);
#endif
  int cuda_count = 0, version = 0, driver = 1;
  OK(cudaGetDeviceCount(&cuda_count));
  OK(nvmlSystemGetCudaDriverVersion_v2(&version));
  OK(cudaDriverGetVersion(&driver));
  EXPECT(count > 0 && (int)count == cuda_count && version == driver);

  for (unsigned index = 0; index < count; index++) {
    nvmlDevice_t device, same = nullptr;
    nvmlPciInfo_t pci;
    cudaDeviceProp cuda;
    char text[96], uuid[96] = "GPU";
    int ordinal = -1, major, minor;
    OK(nvmlDeviceGetHandleByIndex(index, &device));
    OK(nvmlDeviceGetPciInfo(device, &pci));
    OK(cudaDeviceGetByPCIBusId(&ordinal, pci.busId));
    OK(cudaGetDeviceProperties(&cuda, ordinal));
    OK(nvmlDeviceGetHandleByPciBusId(pci.busIdLegacy, &same));
    OK(nvmlDeviceGetName(device, text, sizeof text));
    OK(nvmlDeviceGetCudaComputeCapability(device, &major, &minor));
    EXPECT(same == device && !strcmp(text, cuda.name) && major == cuda.major && minor == cuda.minor && (int)pci.bus == cuda.pciBusID);
    for (int i = 0; i < 16; i++) sprintf(uuid + strlen(uuid), 0x551 >> i & 1 ? "-%02x" : "%02x", cuda.uuid.bytes[i] & 255);
    OK(nvmlDeviceGetUUID(device, text, sizeof text));
    OK(nvmlDeviceGetHandleByUUID(uuid, &same));
    EXPECT(!strcmp(text, uuid) && same == device);
    RETURNS(NVML_ERROR_INSUFFICIENT_SIZE, nvmlDeviceGetUUID(device, text, 8));

    nvmlMemory_t before, after;
    nvmlMemory_v2_t newer = {nvmlMemory_v2};
    void *block;
    OK(cudaSetDevice(ordinal));
    OK(nvmlDeviceGetMemoryInfo(device, &before));
    OK(cudaMalloc(&block, 64 << 20));
    OK(nvmlDeviceGetMemoryInfo(device, &after));
    OK(nvmlDeviceGetMemoryInfo_v2(device, &newer));
    EXPECT(after.used >= before.used + (64 << 20) && after.used + after.free == after.total);
    EXPECT(newer.total == after.total && fabs(1.0 * cuda.totalGlobalMem / after.total - 1) < 0.02);
  }
  nvmlDevice_t none;
  RETURNS(NVML_ERROR_INVALID_ARGUMENT, nvmlDeviceGetHandleByIndex(count, &none));
  EXPECT(!strcmp(nvmlErrorString(NVML_ERROR_NOT_SUPPORTED), "Not Supported"));
  OK(nvmlShutdown());
  RETURNS(NVML_ERROR_UNINITIALIZED, nvmlDeviceGetCount(&count));
}

// Headers give these names to the newest revisions, but programs built with older ones call them.
#undef nvmlInit
#undef nvmlDeviceGetCount
#undef nvmlDeviceGetHandleByIndex
#undef nvmlDeviceGetHandleByPciBusId
#undef nvmlDeviceGetPciInfo
#undef nvmlDeviceGetNvLinkRemotePciInfo
#undef nvmlDeviceGetComputeRunningProcesses
#undef nvmlDeviceGetGraphicsRunningProcesses
#undef nvmlDeviceGetMPSComputeRunningProcesses
extern "C" nvmlReturn_t nvmlInit(), nvmlDeviceGetCount(unsigned *), nvmlDeviceGetHandleByIndex(unsigned, nvmlDevice_t *),
    nvmlDeviceGetHandleByPciBusId(const char *, nvmlDevice_t *), nvmlDeviceGetPciInfo(nvmlDevice_t, nvmlPciInfo_t *),
    nvmlDeviceGetPciInfo_v2(nvmlDevice_t, nvmlPciInfo_t *), nvmlDeviceGetNvLinkRemotePciInfo(nvmlDevice_t, unsigned, nvmlPciInfo_t *);
#define OLDER_LISTS(kind)                                                                                       \
  extern "C" nvmlReturn_t nvmlDeviceGet##kind##RunningProcesses(nvmlDevice_t, unsigned *, nvmlProcessInfo_v1_t *), \
      nvmlDeviceGet##kind##RunningProcesses_v2(nvmlDevice_t, unsigned *, nvmlProcessInfo_v2_t *);
OLDER_LISTS(Compute) OLDER_LISTS(Graphics) OLDER_LISTS(MPSCompute)

static void revisions() {
  unsigned count = 0, newer_count = 1;
  int version = 0, newer_version = 1;
  nvmlDevice_t device, same = nullptr;
  nvmlPciInfo_t pci;
  OK(nvmlInit()), OK(nvmlInitWithFlags(0)), OK(nvmlShutdown());
  OK(nvmlDeviceGetCount(&count) | nvmlDeviceGetCount_v2(&newer_count));
  OK(nvmlSystemGetCudaDriverVersion(&version) | nvmlSystemGetCudaDriverVersion_v2(&newer_version));
  OK(nvmlDeviceGetHandleByIndex(0, &device)), OK(nvmlDeviceGetPciInfo_v3(device, &pci));
  OK(nvmlDeviceGetHandleByPciBusId(pci.busId, &same));
  EXPECT(count == newer_count && version == newer_version && same == device);
  for (auto get : {nvmlDeviceGetPciInfo, nvmlDeviceGetPciInfo_v2}) {
    // Their structure ends before busId.
    nvmlPciInfo_t older = {};
    strcpy(older.busId, "untouched");
    OK(get(device, &older));
    EXPECT(!strcmp(older.busIdLegacy, pci.busIdLegacy) && older.pciDeviceId == pci.pciDeviceId && !strcmp(older.busId, "untouched"));
  }
  OK(nvmlShutdown());
}

// A GPU may lack any sensor, as the virtual one lacks all. It must then say so, and write nothing.
template <class Read> static void expect_reading(const char *name, unsigned least, unsigned most, Read read) {
  about("%s", name);
  unsigned value = -1;
  nvmlReturn_t status = read(&value);
  EXPECT(status == NVML_ERROR_NOT_SUPPORTED ? value == -1u : status == NVML_SUCCESS && value >= least && value <= most);
}
#define READING(least, most, ...) expect_reading(#__VA_ARGS__, least, most, [&](unsigned *out) { return __VA_ARGS__; })

static void properties() {
  nvmlDevice_t device;
  nvmlPciInfo_t pci;
  char driver[80], own[80];
  int ordinal = -1, width = 0, kilohertz = 0, cuda_mode = -1;
  OK(nvmlInit_v2()), OK(nvmlDeviceGetHandleByIndex_v2(0, &device)), OK(nvmlDeviceGetPciInfo_v3(device, &pci));
  OK(nvmlSystemGetDriverVersion(driver, sizeof driver) | nvmlSystemGetNVMLVersion(own, sizeof own));
  EXPECT(atoi(driver) >= 525 && !strcmp(strchr(own, '.') + 1, driver));

  unsigned index = 9, minor = -1, bus_width = 1, clock = 1, instances = -1;
  nvmlComputeMode_t mode = NVML_COMPUTEMODE_COUNT;
  nvmlBrandType_t brand = NVML_BRAND_COUNT;
  nvmlGpuP2PStatus_t peer;
  OK(cudaDeviceGetByPCIBusId(&ordinal, pci.busId));
  OK(cudaDeviceGetAttribute(&width, cudaDevAttrGlobalMemoryBusWidth, ordinal) | cudaDeviceGetAttribute(&kilohertz, cudaDevAttrMemoryClockRate, ordinal));
  OK(cudaDeviceGetAttribute(&cuda_mode, cudaDevAttrComputeMode, ordinal));
  OK(nvmlDeviceGetIndex(device, &index) | nvmlDeviceGetMinorNumber(device, &minor) | nvmlDeviceGetMemoryBusWidth(device, &bus_width));
  OK(nvmlDeviceGetMaxClockInfo(device, NVML_CLOCK_MEM, &clock) | nvmlDeviceGetComputeMode(device, &mode));
  OK(nvmlDeviceGetBrand(device, &brand) | nvmlDeviceGetMaxMigDeviceCount(device, &instances));
  EXPECT(index == 0 && minor < 256 && (int)bus_width == width && (int)clock == kilohertz / 1000 && (int)mode == cuda_mode);
  EXPECT(brand < NVML_BRAND_COUNT && instances <= 7);
  for (auto ability : {NVML_P2P_CAPS_INDEX_READ, NVML_P2P_CAPS_INDEX_NVLINK, NVML_P2P_CAPS_INDEX_ATOMICS}) {
    OK(nvmlDeviceGetP2PStatus(device, device, ability, &peer));
    RETURNS(NVML_P2P_STATUS_NOT_SUPPORTED, peer);
  }

  unsigned pending;
  nvmlUtilization_t use = {-1u};
  nvmlTemperature_t temperature = {nvmlTemperature_v1, NVML_TEMPERATURE_GPU, -1};
  auto then = [](nvmlReturn_t status, unsigned *out, const auto &field) { return *out = field, status; };
  READING(0, 1, nvmlDeviceGetMigMode(device, out, &pending));
  READING(0, 1, nvmlDeviceGetNvLinkState(device, 0, (nvmlEnableState_t *)out));
  READING(0, 100, then(nvmlDeviceGetUtilizationRates(device, &use), out, use.gpu));
  READING(1, 120, then(nvmlDeviceGetTemperatureV(device, &temperature), out, temperature.temperature));
  READING(1, 120, nvmlDeviceGetTemperature(device, NVML_TEMPERATURE_GPU, out));
  for (auto kind : {NVML_TEMPERATURE_THRESHOLD_SLOWDOWN, NVML_TEMPERATURE_THRESHOLD_SHUTDOWN}) READING(60, 130, nvmlDeviceGetTemperatureThreshold(device, kind, out));
  READING(0, 5000, nvmlDeviceGetClockInfo(device, NVML_CLOCK_SM, out));
  READING(0, 5000, nvmlDeviceGetClock(device, NVML_CLOCK_SM, NVML_CLOCK_ID_CURRENT, out));
  READING(1, 100000, nvmlDeviceGetNumGpuCores(device, out));
  for (auto display : {nvmlDeviceGetDisplayActive, nvmlDeviceGetDisplayMode}) READING(0, 1, display(device, (nvmlEnableState_t *)out));
  OK(nvmlDeviceIsMigDeviceHandle(device, &instances)), EXPECT(instances == 0);
  unsigned long cpus[16];
  unsigned samples = 0;
  for (auto status : {nvmlDeviceGetCpuAffinity(device, 16, cpus), nvmlDeviceGetProcessUtilization(device, nullptr, &samples, 0)})
    EXPECT(status == NVML_SUCCESS || status == NVML_ERROR_NOT_SUPPORTED || (status == NVML_ERROR_INSUFFICIENT_SIZE && samples));
  READING(0, 100, nvmlDeviceGetFanSpeed(device, out));
  for (auto power : {nvmlDeviceGetPowerUsage, nvmlDeviceGetPowerManagementLimit, nvmlDeviceGetEnforcedPowerLimit}) READING(1000, 2000000, power(device, out));
  for (auto link : {nvmlDeviceGetCurrPcieLinkGeneration, nvmlDeviceGetMaxPcieLinkGeneration, nvmlDeviceGetCurrPcieLinkWidth, nvmlDeviceGetMaxPcieLinkWidth})
    READING(1, 16, link(device, out));
  for (auto video : {nvmlDeviceGetEncoderUtilization, nvmlDeviceGetDecoderUtilization}) READING(0, 100, video(device, out, &pending));
  READING(0, 1, nvmlDeviceGetPersistenceMode(device, (nvmlEnableState_t *)out));
  READING(0, 1, nvmlDeviceGetEccMode(device, (nvmlEnableState_t *)out, (nvmlEnableState_t *)&pending));
  for (auto state : {nvmlDeviceGetPerformanceState, nvmlDeviceGetPowerState}) READING(0, 32, state(device, (nvmlPstates_t *)out));
  for (auto get : {nvmlDeviceGetTotalEnergyConsumption, nvmlDeviceGetCurrentClocksThrottleReasons, nvmlDeviceGetCurrentClocksEventReasons,
                   nvmlDeviceGetSupportedClocksThrottleReasons, nvmlDeviceGetSupportedClocksEventReasons}) {
    unsigned long long wide = -1;
    nvmlReturn_t status = get(device, &wide);
    EXPECT(status == (wide == -1ull ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS));
  }
  READING(0, 9, nvmlDeviceGetNvLinkVersion(device, 0, out));
  READING(0, 1, nvmlDeviceGetNvLinkCapability(device, 0, NVML_NVLINK_CAP_P2P_SUPPORTED, out));
  READING(0, 255, nvmlDeviceGetNvLinkRemoteDeviceType(device, 0, (nvmlIntNvLinkDeviceType_t *)out));

  nvmlGpuFabricInfo_t fabric;
  nvmlGpuFabricInfoV_t newer_fabric = {nvmlGpuFabricInfo_v2};
  nvmlFieldValue_t field = {NVML_FI_DEV_NVLINK_LINK_COUNT};
  field.nvmlReturn = NVML_ERROR_UNKNOWN;
  OK(nvmlDeviceGetFieldValues(device, 1, &field));
  for (auto status : {field.nvmlReturn, nvmlDeviceGetSerial(device, own, sizeof own), nvmlDeviceGetNvLinkRemotePciInfo(device, 0, &pci),
                      nvmlDeviceGetNvLinkRemotePciInfo_v2(device, 0, &pci), nvmlDeviceGetGpuFabricInfo(device, &fabric),
                      nvmlDeviceGetGpuFabricInfoV(device, &newer_fabric)})
    EXPECT(status == NVML_SUCCESS || status == NVML_ERROR_NOT_SUPPORTED);

  int major = 0, minor_number;
  nvmlDeviceArchitecture_t architecture = 0;
  nvmlConfComputeSystemState_t confidential = {9, 9, 9};
  OK(nvmlDeviceGetArchitecture(device, &architecture) | nvmlDeviceGetCudaComputeCapability(device, &major, &minor_number));
  OK(nvmlSystemGetConfComputeState(&confidential));
  EXPECT(architecture == (major == 9 ? NVML_DEVICE_ARCH_HOPPER : NVML_DEVICE_ARCH_AMPERE) && confidential.ccFeature == NVML_CC_SYSTEM_FEATURE_DISABLED);
  OK(nvmlShutdown());
}

// Asks how many processes there are, and then for them. Returns the memory of the largest.
template <class Info> static unsigned long long largest(nvmlDevice_t device, nvmlReturn_t (*list)(nvmlDevice_t, unsigned *, Info *)) {
  unsigned count = 0, room = 64;
  Info found[64];
  nvmlReturn_t status = list(device, &count, nullptr);
  RETURNS(count ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS, status);
  OK(list(device, &room, found));
  EXPECT(room == count);
  unsigned long long most = 0;
  for (unsigned i = 0; i < room; i++) most = found[i].usedGpuMemory > most ? found[i].usedGpuMemory : most;
  return most;
}

static void processes() {
  nvmlDevice_t device;
  char text[256];
  void *block;
  OK(nvmlInit_v2()), OK(cudaDeviceGetPCIBusId(text, sizeof text, 0)), OK(nvmlDeviceGetHandleByPciBusId_v2(text, &device));
  OK(cudaMalloc(&block, 64 << 20));
#define LARGEST(kind) \
  std::min({largest(device, nvmlDeviceGet##kind##RunningProcesses), largest(device, nvmlDeviceGet##kind##RunningProcesses_v2), largest(device, nvmlDeviceGet##kind##RunningProcesses_v3)})
  EXPECT(LARGEST(Compute) >= 64 << 20 && LARGEST(Graphics) < 1ull << 40 && LARGEST(MPSCompute) == 0);
  OK(nvmlSystemGetProcessName(getpid(), text, sizeof text));
  EXPECT(*text);
  RETURNS(NVML_ERROR_NOT_FOUND, nvmlSystemGetProcessName(1 << 30, text, sizeof text));
  OK(nvmlShutdown());
}

int main(int count, char **arguments) { return run(count, arguments, {PART(devices), PART(revisions), PART(properties), PART(processes)}); }
