// NVML.

#include <nvml.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static void devices() {
  unsigned count = 0;
  RETURNS(NVML_ERROR_UNINITIALIZED, nvmlDeviceGetCount(&count));
  // NVML shows what this hides, and leaves CUDA free to start in a child.
  setenv("CUDA_VISIBLE_DEVICES", "", 1);
  static volatile sig_atomic_t children;
  signal(SIGCHLD, [](int) { children = 1; });
  OK(nvmlInit());
  OK(nvmlDeviceGetCount(&count));
  signal(SIGCHLD, SIG_DFL);
  EXPECT(!children);
  unsetenv("CUDA_VISIBLE_DEVICES");
  int status = -1, cuda_count = 0, version = 0, driver = 1;
  if (!fork()) _exit(cudaFree(nullptr));
  wait(&status);
  OK(cudaGetDeviceCount(&cuda_count));
  OK(nvmlSystemGetCudaDriverVersion_v2(&version));
  OK(cudaDriverGetVersion(&driver));
  EXPECT(status == 0 && count > 0 && (int)count == cuda_count && version == driver);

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

int main(int count, char **arguments) { return run(count, arguments, {{"devices", devices}}); }
