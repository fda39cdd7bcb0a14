// Imports nvcuda.dll, and uses a texture, a surface and each kind of callback.
#include <cuda.h>

#include "check.h"

// Doubles texel (x, 0) of the texture into the surface, and then says so.
static const char PTX[] =
    ".version 7.0\n.target sm_80\n.address_size 64\n"
    ".extern .func (.param .b32 r) vprintf(.param .b64 format, .param .b64 arguments);\n"
    ".global .b8 text[8] = {107, 101, 114, 110, 101, 108, 10, 0};\n"
    ".entry twice(.param .u64 texture, .param .u64 surface) {\n"
    "  .reg .b32 %x, %zero, %v<4>; .reg .b64 %object; .reg .pred %first;\n"
    "  mov.u32 %x, %tid.x; mov.u32 %zero, 0;\n"
    "  ld.param.u64 %object, [texture];\n"
    "  tex.2d.v4.f32.s32 {%v0, %v1, %v2, %v3}, [%object, {%x, %zero}];\n"
    "  add.f32 %v0, %v0, %v0; shl.b32 %x, %x, 2;\n"
    "  ld.param.u64 %object, [surface];\n"
    "  sust.b.2d.b32.clamp [%object, {%x, %zero}], {%v0};\n"
    "  setp.eq.u32 %first, %x, 0; @!%first ret;\n"
    "  { .param .b64 format; .param .b64 arguments; .param .b32 r;\n"
    "    cvta.global.u64 %object, text; st.param.b64 [format], %object; st.param.b64 [arguments], 0;\n"
    "    call (r), vprintf, (format, arguments); }\n"
    "  ret;\n}\n";

static DWORD main_thread;

// Windows calls, and thread-local storage, work only on a thread that Windows knows.
static void CUDA_CB append(void *digits) {
    HOLDS(GetCurrentThreadId() != main_thread && HeapAlloc(GetProcessHeap(), 0, 8));
    *(int *)digits = *(int *)digits * 10 + 1;
}

static void CUDA_CB append_status(CUstream stream, CUresult status, void *digits) {
    *(int *)digits = *(int *)digits * 10 + 2 + status;
}

static size_t CUDA_CB small_blocks(int threads) {
    HOLDS(GetCurrentThreadId() == main_thread);
    return threads > 64 ? 1 << 20 : 0;
}

static CUDA_RESOURCE_DESC new_array(void) {
    CUDA_ARRAY3D_DESCRIPTOR shape = {4, 1, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SURFACE_LDST};
    CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_ARRAY};
    OK(cuArray3DCreate(&resource.res.array.hArray, &shape));
    return resource;
}

int main(void) {
    CUcontext context;
    CUmodule module;
    CUfunction twice;
    char path[MAX_PATH];
    main_thread = GetCurrentThreadId();
    OK(cuInit(0));
    OK(cuCtxCreate(&context, 0, 0));
    int has_time_limit;
    OK(cuDeviceGetAttribute(&has_time_limit, CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT, 0));
    // The bridge gives the Linux driver's answer.
    HOLDS(has_time_limit == !getenv("ZLUDA_WINE_DRIVER"));
    HOLDS(GetTempPathA(MAX_PATH, path) && GetTempFileNameA(path, "ptx", 0, path));
    FILE *file = fopen(path, "w");
    HOLDS(fputs(PTX, file) >= 0 && !fclose(file));
    OK(cuModuleLoad(&module, path));
    OK(cuModuleGetFunction(&twice, module, "twice"));

    float values[4] = {1, 2, 3, 4.5};
    CUDA_RESOURCE_DESC from = new_array(), to = new_array();
    CUDA_TEXTURE_DESC sampling = {0};
    CUtexObject texture;
    CUsurfObject surface;
    OK(cuMemcpyHtoA(from.res.array.hArray, 0, values, sizeof values));
    OK(cuTexObjectCreate(&texture, &from, &sampling, NULL));
    OK(cuSurfObjectCreate(&surface, &to));
    __typeof__(cuLaunchKernel) *launch;
    OK(cuGetProcAddress("cuLaunchKernel", (void **)&launch, 12000, 0, NULL));
    OK(launch(twice, 1, 1, 1, 4, 1, 1, 0, NULL, (void *[]){&texture, &surface}, NULL));
    OK(cuMemcpyAtoH(values, to.res.array.hArray, 0, sizeof values));
    HOLDS(values[0] == 2 && values[1] == 4 && values[2] == 6 && values[3] == 9);

    int digits = 0, blocks, threads;
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec executable;
    CUDA_HOST_NODE_PARAMS host = {append, &digits};
    CUgraphNodeParams general = {CU_GRAPH_NODE_TYPE_HOST, .host = {append, &digits}};
    OK(cuLaunchHostFunc(NULL, append, &digits));
    OK(cuStreamAddCallback(NULL, append_status, &digits, 0));
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddNode(&node, graph, NULL, 0, &general));
    OK(cuGraphAddHostNode(&node, graph, NULL, 0, &host));
    OK(cuGraphHostNodeGetParams(node, &host));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphLaunch(executable, NULL));
    OK(cuCtxSynchronize());
    HOLDS(digits == 1211 && host.fn == append && general.host.fn == append);
    OK(cuOccupancyMaxPotentialBlockSize(&blocks, &threads, twice, small_blocks, 0, 0));
    HOLDS(threads == 64);
    puts("passed");
}
