// CUPTI's activity records. All parts but `refusals` pass with NVIDIA's library too.

#include <cuda.h>
#include <cupti_activity.h>
#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <cupti_version.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <string>
#include <thread>

#include "check.h"

// The kernel waits until a word is not zero.
static const char *PTX = R"(
.version 7.0
.target sm_80
.address_size 64
.extern .shared .align 4 .b8 dynamic[];
.visible .entry held(.param .u64 flag) {
  .reg .b64 address;
  .reg .b32 word;
  .reg .pred is_zero;
  ld.param.u64 address, [flag];
again:
  ld.volatile.global.u32 word, [address];
  setp.eq.u32 is_zero, word, 0;
  @is_zero bra again;
  ret;
})";

// These structures are older than the header, as they are in a program that was built earlier.
static std::vector<CUpti_ActivityKernel9> kernels;
static std::vector<CUpti_ActivityMemcpy6> copies;
static std::vector<CUpti_ActivityMemset4> fills;
static std::vector<CUpti_ActivityAPI> api_calls;
static std::vector<CUpti_ActivityExternalCorrelation> externals;
static std::vector<CUpti_ActivityOverhead3> overheads;
static size_t buffer_bytes = 1 << 16, most_records, lent, returned;

static void lend(uint8_t **buffer, size_t *size, size_t *records) {
  *buffer = buffer_bytes ? (uint8_t *)malloc(buffer_bytes) : nullptr;
  *size = buffer_bytes;
  *records = most_records;
  lent += *buffer != nullptr;
}

template <class T> static void keep(std::vector<T> &list, CUpti_Activity *record) { list.push_back(*(T *)record); }

static void take_back(CUcontext, uint32_t, uint8_t *buffer, size_t size, size_t used) {
  EXPECT(used <= size);
  CUpti_Activity *next = nullptr;
  CUptiResult status;
  size_t count = 0;
  for (; (status = cuptiActivityGetNextRecord(buffer, used, &next)) == CUPTI_SUCCESS; count++) switch (next->kind) {
      case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: keep(kernels, next); break;
      case CUPTI_ACTIVITY_KIND_MEMCPY: keep(copies, next); break;
      case CUPTI_ACTIVITY_KIND_MEMSET: keep(fills, next); break;
      case CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION: keep(externals, next); break;
      case CUPTI_ACTIVITY_KIND_OVERHEAD: keep(overheads, next); break;
      default:
        EXPECT(next->kind == CUPTI_ACTIVITY_KIND_DRIVER || next->kind == CUPTI_ACTIVITY_KIND_RUNTIME);
        keep(api_calls, next);
    }
  RETURNS(CUPTI_ERROR_MAX_LIMIT_REACHED, status);
  EXPECT(!most_records || count <= most_records);
  free(buffer);
  returned++;
}

static uint64_t now() {
  uint64_t time = 0;
  OK(cuptiGetTimestamp(&time));
  return time;
}

// Records these kinds until it is ended.
struct Trace {
  std::vector<CUpti_ActivityKind> kinds;
  cudaStream_t stream = new_stream();
  CUmodule module;
  CUfunction function;
  volatile int *flag;
  char *device;

  Trace(std::vector<CUpti_ActivityKind> kinds) : kinds(kinds) {
    OK(cudaMallocHost((void **)&flag, 4096));
    OK(cudaMalloc((void **)&device, 4096));
    *flag = 1;
    OK(cuModuleLoadData(&module, PTX));
    OK(cuModuleGetFunction(&function, module, "held"));
    OK(cuptiActivityRegisterCallbacks(lend, take_back));
    for (auto kind : kinds) OK(cuptiActivityEnable(kind));
  }

  void launch() {
    void *arguments[] = {&flag};
    OK(cuLaunchKernel(function, 1, 2, 3, 4, 2, 1, 128, stream, arguments, nullptr));
  }

  void end() {
    OK(cudaDeviceSynchronize());
    for (auto kind : kinds) OK(cuptiActivityDisable(kind));
    OK(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    EXPECT(lent == returned);
  }
};

static const auto KERNELS = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, COPIES = CUPTI_ACTIVITY_KIND_MEMCPY,
                  FILLS = CUPTI_ACTIVITY_KIND_MEMSET, DRIVER = CUPTI_ACTIVITY_KIND_DRIVER,
                  RUNTIME = CUPTI_ACTIVITY_KIND_RUNTIME;

// The call that queued a record's work.
template <class T> static CUpti_ActivityAPI cause(const T &record) {
  for (auto &call : api_calls)
    if (call.correlationId == record.correlationId) return call;
  return {};
}

template <class T> static void sort_by_time(std::vector<T> &list) {
  std::sort(list.begin(), list.end(), [](auto &a, auto &b) { return a.start < b.start; });
}

static void work() {
  Trace trace({KERNELS, COPIES, FILLS, DRIVER, RUNTIME});
  char pageable[64];
  trace.launch();
  OK(cudaDeviceSynchronize());
  *trace.flag = 0;
  trace.launch();
  OK(cudaMemsetAsync(trace.device, 7, 100, trace.stream));
  OK(cudaMemcpyAsync((char *)trace.flag + 64, trace.device, 48, cudaMemcpyDefault, trace.stream));
  // A flush neither waits for the kernel nor loses it.
  OK(cuptiActivityFlushAll(0));
  usleep(200000);
  uint64_t released = now();
  *trace.flag = 1;
  OK(cudaStreamSynchronize(trace.stream));
  uint64_t finished = now();
  OK(cudaMemcpy(pageable, trace.device, 64, cudaMemcpyDefault));
  OK(cudaMemset2D(trace.device, 64, 1, 10, 3));

  CUcontext context;
  uint32_t context_id = 0, device_id = 9, stream_id = 0, default_id = 0;
  OK(cuCtxGetCurrent(&context));
  OK(cuptiGetContextId(context, &context_id));
  OK(cuptiGetDeviceId(context, &device_id));
  OK(cuptiGetStreamId(context, trace.stream, &stream_id));
  OK(cuptiGetStreamIdEx(context, nullptr, 0, &default_id));
  EXPECT(device_id == 0 && stream_id != default_id);
  trace.end();
  // Nothing is recorded now, and names outlive their module.
  trace.launch();
  trace.end();
  OK(cuModuleUnload(trace.module));

  if (!EXPECT(kernels.size() == 2 && copies.size() == 2 && fills.size() == 2)) return;
  sort_by_time(kernels), sort_by_time(copies), sort_by_time(fills);
  auto kernel = kernels[1];
  EXPECT(std::string(kernel.name) == "held" && kernel.gridId != kernels[0].gridId);
  EXPECT(kernel.gridX == 1 && kernel.gridY == 2 && kernel.gridZ == 3);
  EXPECT(kernel.blockX == 4 && kernel.blockY == 2 && kernel.blockZ == 1);
  EXPECT(kernel.dynamicSharedMemory == 128 && kernel.staticSharedMemory == 0 && kernel.registersPerThread > 0);
  EXPECT(kernel.deviceId == 0 && kernel.contextId == context_id && kernel.streamId == stream_id);
  EXPECT(cause(kernel).kind == DRIVER && cause(kernel).cbid == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
  // The GPU's clock is matched to the host's only so well.
  const uint64_t SLACK = 50000000;
  EXPECT(cause(kernel).start <= kernel.start + SLACK && kernel.start < released - SLACK);
  EXPECT(released <= kernel.end + SLACK && kernel.end <= finished + SLACK);
  EXPECT(kernel.end <= fills[0].start && fills[0].end <= copies[0].start && copies[0].start < copies[0].end);

  EXPECT(fills[0].bytes == 100 && fills[0].value == 7 && fills[0].streamId == stream_id);
  EXPECT(fills[0].memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE && fills[0].flags == CUPTI_ACTIVITY_FLAG_MEMSET_ASYNC);
  EXPECT(cause(fills[0]).cbid == CUPTI_RUNTIME_TRACE_CBID_cudaMemsetAsync_v3020);
  EXPECT(fills[1].bytes == 30 && fills[1].streamId == default_id && fills[1].flags == 0);
  for (auto &copy : copies)
    EXPECT(copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH && copy.srcKind == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE);
  EXPECT(copies[0].bytes == 48 && copies[0].streamId == stream_id && copies[0].flags == CUPTI_ACTIVITY_FLAG_MEMCPY_ASYNC);
  EXPECT(copies[0].dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED);
  EXPECT(cause(copies[0]).kind == RUNTIME && cause(copies[0]).cbid == CUPTI_RUNTIME_TRACE_CBID_cudaMemcpyAsync_v3020);
  EXPECT(copies[1].bytes == 64 && copies[1].streamId == default_id && copies[1].flags == 0);
  EXPECT(copies[1].dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE);
}

// Our driver queues the larger graph from another thread.
static void graphs() {
  for (size_t count : {20, 1500}) {
    kernels.clear(), fills.clear();
    Trace trace({KERNELS, FILLS, RUNTIME});
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaStreamBeginCapture(trace.stream, cudaStreamCaptureModeGlobal));
    OK(cudaMemsetAsync(trace.device, 7, 100, trace.stream));
    for (size_t i = 0; i < count; i++) trace.launch();
    OK(cudaStreamEndCapture(trace.stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph, 0));
    for (int i = 0; i < 2; i++) OK(cudaGraphLaunch(executable, trace.stream));
    trace.end();
    EXPECT(kernels.size() == 2 * count && fills.size() == 2);
    EXPECT(std::all_of(kernels.begin(), kernels.end(), [](auto &kernel) {
      return cause(kernel).cbid == CUPTI_RUNTIME_TRACE_CBID_cudaGraphLaunch_v10000 && kernel.start < kernel.end;
    }));
  }
}

static void calls() {
  Trace trace({DRIVER, RUNTIME, CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION});
  const auto OUTER = CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0;
  OK(cuptiActivityEnableRuntimeApi(CUPTI_RUNTIME_TRACE_CBID_cudaGetDevice_v3020, 0));
  OK(cuptiActivityEnableDriverApi(CUPTI_DRIVER_TRACE_CBID_cuDeviceGetCount, 0));
  int number;
  uint64_t id = 0, before = now();
  OK(cuptiActivityPushExternalCorrelationId(OUTER, 11));
  OK(cuptiActivityPushExternalCorrelationId(OUTER, 12));
  RETURNS(cudaErrorInvalidDevice, cudaSetDevice(99));
  OK(cuptiActivityPopExternalCorrelationId(OUTER, &id));
  OK(cudaGetDevice(&number));
  OK(cuDeviceGetCount(&number));
  OK(cuDeviceGet(&number, 0));
  // The stack is the thread's own.
  std::thread([&] { OK(cuDriverGetVersion(&number)); }).join();
  OK(cuptiActivityPopExternalCorrelationId(OUTER, nullptr));
  RETURNS(CUPTI_ERROR_QUEUE_EMPTY, cuptiActivityPopExternalCorrelationId(OUTER, nullptr));
  uint64_t after = now();
  trace.end();
  EXPECT(id == 12);

  auto find = [](CUpti_CallbackDomain domain, std::string wanted) {
    for (auto &call : api_calls) {
      const char *name = "";
      if ((call.kind == DRIVER) != (domain == CUPTI_CB_DOMAIN_DRIVER_API)) continue;
      OK(cuptiGetCallbackName(domain, call.cbid, &name));
      if (name == wanted) return call;
    }
    return CUpti_ActivityAPI{};
  };
  auto external = [](const CUpti_ActivityAPI &call) -> uint64_t {
    for (auto &record : externals)
      if (record.correlationId == call.correlationId && record.externalKind == OUTER) return record.externalId;
    return 0;
  };
  auto failed = find(CUPTI_CB_DOMAIN_RUNTIME_API, "cudaSetDevice_v3020");
  auto direct = find(CUPTI_CB_DOMAIN_DRIVER_API, "cuDeviceGet");
  auto other = find(CUPTI_CB_DOMAIN_DRIVER_API, "cuDriverGetVersion");
  EXPECT(failed.returnValue == cudaErrorInvalidDevice && direct.returnValue == 0);
  EXPECT(before <= failed.start && failed.start <= failed.end && failed.end <= direct.start && direct.end <= after);
  EXPECT(failed.processId == (uint32_t)getpid() && failed.threadId == (uint32_t)pthread_self());
  EXPECT(other.kind == DRIVER && other.threadId != failed.threadId);
  EXPECT(external(failed) == 12 && external(direct) == 11 && external(other) == 0);
  EXPECT(!find(CUPTI_CB_DOMAIN_RUNTIME_API, "cudaGetDevice_v3020").kind);
  EXPECT(!find(CUPTI_CB_DOMAIN_DRIVER_API, "cuDeviceGetCount").kind);
}

static void buffers() {
  size_t size = sizeof(size_t), bytes = 1 << 22, dropped = 9;
  OK(cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_SIZE, &size, &bytes));
  Trace trace({KERNELS});
  buffer_bytes = 1024;
  for (int i = 0; i < 30; i++) trace.launch();
  trace.end();
  OK(cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped));
  EXPECT(kernels.size() == 30 && returned > 1 && dropped == 0 && api_calls.empty());

  OK(cuptiActivityEnable(KERNELS));
  buffer_bytes = 1 << 16, most_records = 2;
  for (int i = 0; i < 5; i++) trace.launch();
  trace.end();
  EXPECT(kernels.size() == 35);

  OK(cuptiActivityEnable(KERNELS));
  buffer_bytes = 0;
  for (int i = 0; i < 3; i++) trace.launch();
  trace.end();
  OK(cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped));
  EXPECT(kernels.size() == 35 && dropped >= 3);
  OK(cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped));
  EXPECT(dropped == 0);
}

static uint64_t thirds_of_nanoseconds() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return 3 * (time.tv_sec * 1000000000ull + time.tv_nsec);
}

static void clocks() {
  EXPECT(std::abs((int64_t)(now() / 1000000000) - time(nullptr)) <= 2);
  OK(cuptiActivityRegisterTimestampCallback(thirds_of_nanoseconds));
  OK(cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM));
  Trace trace({KERNELS, DRIVER});
  trace.launch();
  OK(cudaDeviceSynchronize());
  *trace.flag = 0;
  uint64_t before = thirds_of_nanoseconds();
  trace.launch();
  usleep(200000);
  uint64_t released = thirds_of_nanoseconds(), slack = 150000000;
  *trace.flag = 1;
  trace.end();
  uint64_t after = thirds_of_nanoseconds();
  if (!EXPECT(kernels.size() == 2)) return;
  sort_by_time(kernels);
  EXPECT(before <= kernels[1].start + slack && kernels[1].start < released - slack);
  EXPECT(released <= kernels[1].end + slack && kernels[1].end <= after + slack);
  EXPECT(cause(kernels[1]).threadId == (uint32_t)syscall(SYS_gettid));
}

static void contexts() {
  static std::vector<std::pair<CUpti_CallbackId, CUcontext>> seen;
  auto hear = [](void *data, CUpti_CallbackDomain domain, CUpti_CallbackId event, const void *resource) {
    EXPECT(data == &seen && domain == CUPTI_CB_DOMAIN_RESOURCE);
    seen.push_back({event, ((const CUpti_ResourceData *)resource)->context});
  };
  const auto BEGINS = CUPTI_CBID_RESOURCE_CONTEXT_CREATED, ENDS = CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING;
  CUpti_SubscriberHandle subscriber, second;
  OK(cuptiSubscribe(&subscriber, hear, &seen));
  RETURNS(CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED, cuptiSubscribe(&second, hear, &seen));
  for (auto event : {BEGINS, ENDS}) OK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, event));
  // A program may still fork.
  int count;
  RETURNS(CUDA_ERROR_NOT_INITIALIZED, cuDeviceGetCount(&count));
  CUcontext primary, created;
  OK(cuInit(0));
  for (int i = 0; i < 2; i++) OK(cuDevicePrimaryCtxRetain(&primary, 0));
  OK(cuCtxCreate(&created, nullptr, 0, 0));
  OK(cuCtxDestroy(created));
  OK(cuptiEnableDomain(0, subscriber, CUPTI_CB_DOMAIN_RESOURCE));
  OK(cuDevicePrimaryCtxReset(0));
  EXPECT(seen == decltype(seen){{BEGINS, primary}, {BEGINS, created}, {ENDS, created}});
  OK(cuptiUnsubscribe(subscriber));

  // Records outlive their context.
  Trace trace({KERNELS});
  trace.launch();
  OK(cudaDeviceReset());
  OK(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
  EXPECT(kernels.size() == 1);
  OK(cuptiFinalize());
}

static void arguments() {
  uint32_t version = 0;
  const char *text = "";
  OK(cuptiGetVersion(&version));
  EXPECT(version / 10000 == 13);
  OK(cuptiGetResultString(CUPTI_ERROR_INVALID_KIND, &text));
  EXPECT(std::string(text) == "CUPTI_ERROR_INVALID_KIND");
  OK(cuptiGetErrorMessage(CUPTI_ERROR_INVALID_KIND, &text));
  EXPECT(strlen(text) > 0);
  RETURNS(CUPTI_ERROR_INVALID_PARAMETER, cuptiGetResultString((CUptiResult)500, &text));
  RETURNS(CUPTI_ERROR_INVALID_PARAMETER, cuptiGetVersion(nullptr));
  RETURNS(CUPTI_ERROR_INVALID_PARAMETER, cuptiActivityRegisterCallbacks(nullptr, take_back));
  RETURNS(CUPTI_ERROR_INVALID_PARAMETER, cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, 100000, &text));
  OK(cuptiActivityEnable(KERNELS));
  RETURNS(CUPTI_ERROR_NOT_COMPATIBLE, cuptiActivityEnable(CUPTI_ACTIVITY_KIND_KERNEL));
  OK(cuptiActivityDisable(KERNELS));
}

// Only ours refuses these, and compiles a kernel at its first launch.
static void refusals() {
  CUpti_SubscriberHandle subscriber;
  RETURNS(CUPTI_ERROR_NOT_SUPPORTED, cuptiActivityEnable(CUPTI_ACTIVITY_KIND_PC_SAMPLING));
  RETURNS(CUPTI_ERROR_INVALID_KIND, cuptiActivityEnable((CUpti_ActivityKind)5000));
  OK(cuptiSubscribe(&subscriber, nullptr, nullptr));
  RETURNS(CUPTI_ERROR_NOT_SUPPORTED, cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API));
  RETURNS(CUPTI_ERROR_NOT_SUPPORTED,
          cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_STREAM_CREATED));

  Trace trace({CUPTI_ACTIVITY_KIND_OVERHEAD, DRIVER});
  for (int i = 0; i < 2; i++) trace.launch();
  trace.end();
  if (!EXPECT(overheads.size() == 1)) return;
  auto compile = overheads[0];
  EXPECT(compile.overheadKind == CUPTI_ACTIVITY_OVERHEAD_DRIVER_COMPILER && compile.objectId.pt.processId == (uint32_t)getpid());
  EXPECT(cause(compile).start <= compile.start && compile.start < compile.end && compile.end <= cause(compile).end);
}

int main(int count, char **words) {
  return run(count, words, {PART(work), PART(graphs), PART(calls), PART(buffers), PART(clocks), PART(contexts),
                            PART(arguments), PART(refusals)});
}
