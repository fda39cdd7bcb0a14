// DLSS's pattern: imported buffers, a pitched texture over one, a surface for the result, and a wait in
// the stream. Wine 8 shares nothing itself, so files stand for memory and semaphores, and this program
// answers in the place of Proton's SharedGpuResource driver.
#include "graphics.h"

static const char PTX[] =
    ".version 7.0\n.target sm_80\n.address_size 64\n"
    ".entry copy(.param .u64 texture, .param .u64 surface) {\n"
    "  .reg .b32 %x, %y, %v<4>; .reg .b64 %object;\n"
    "  mov.u32 %x, %tid.x; mov.u32 %y, %tid.y;\n"
    "  ld.param.u64 %object, [texture];\n"
    "  tex.2d.v4.u32.s32 {%v0, %v1, %v2, %v3}, [%object, {%x, %y}];\n"
    "  shl.b32 %x, %x, 2; ld.param.u64 %object, [surface];\n"
    "  sust.b.2d.b32.clamp [%object, {%x, %y}], {%v0};\n"
    "  ret;\n}\n";

enum { PITCH = 256, RESULT = 4096, TOTAL = 65536 };

static HANDLE shared[3];

static BOOL WINAPI as_proton(HANDLE file, DWORD code, void *input, DWORD input_size, unsigned *output, DWORD size, DWORD *written, void *overlapped) {
    HANDLE self = GetCurrentProcess(), copy;
    HOLDS(code == CTL_CODE(FILE_DEVICE_VIDEO, 3, METHOD_BUFFERED, FILE_READ_ACCESS) && size >= 4);
    if (file != shared[0] && file != shared[1] && file != shared[2]) return FALSE;
    HOLDS(DuplicateHandle(self, file, self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS));
    *output = (UINT_PTR)copy;
    return TRUE;
}

static void replace_import(char *dll, void *old, void *new) {
    IMAGE_NT_HEADERS *headers = (void *)(dll + ((IMAGE_DOS_HEADER *)dll)->e_lfanew);
    IMAGE_IMPORT_DESCRIPTOR *from = (void *)(dll + headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress);
    DWORD before;
    for (; from->Name; from++)
        for (void **slot = (void *)(dll + from->FirstThunk); *slot; slot++)
            if (*slot == old && VirtualProtect(slot, 8, PAGE_READWRITE, &before)) *slot = new;
}

static HANDLE new_file(const char *name, const void *bytes, int size) {
    HANDLE file = CreateFileA(name, GENERIC_READ | GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, 0, NULL);
    DWORD written;
    HOLDS(WriteFile(file, bytes, size, &written, NULL));
    return file;
}

// The tests' stand-in for the kernel's objects knows one by the number in its file.
static CUexternalSemaphore new_semaphore(int number, CUexternalSemaphoreHandleType type) {
    CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC handle = {type, {.win32 = {shared[number] = new_file(number == 1 ? "a" : "b", &number, 4)}}};
    CUexternalSemaphore semaphore;
    OK(cuImportExternalSemaphore(&semaphore, &handle));
    return semaphore;
}

int main(void) {
    int is_bridge = !!getenv("ZLUDA_WINE_DRIVER");
    CUcontext context;
    CUmodule module;
    CUfunction copy;
    CUstream stream, other;
    OK(cuInit(0) || cuCtxCreate(&context, 0, 0) || cuModuleLoadData(&module, PTX) || cuModuleGetFunction(&copy, module, "copy"));
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) || cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));

    shared[0] = new_file("memory", calloc(TOTAL, 1), TOTAL);
    unsigned char *bytes = MapViewOfFile(CreateFileMappingA(shared[0], NULL, PAGE_READWRITE, 0, 0, NULL), FILE_MAP_WRITE, 0, 0, 0);
    CUDA_EXTERNAL_MEMORY_HANDLE_DESC handle = {CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32, {.win32 = {shared[0]}}, TOTAL};
    CUexternalMemory memory;
    if (is_bridge) {
        HOLDS(cuImportExternalMemory(&memory, &handle) == CUDA_ERROR_NOT_SUPPORTED);
        replace_import((char *)GetModuleHandleA("nvcuda.dll"), GetProcAddress(GetModuleHandleA("kernel32.dll"), "DeviceIoControl"), as_proton);
    }
    OK(cuImportExternalMemory(&memory, &handle));
    HOLDS(CloseHandle(shared[0]));

    CUDA_EXTERNAL_MEMORY_BUFFER_DESC input = {0, PITCH * HEIGHT}, output = {RESULT, BYTES};
    CUDA_RESOURCE_DESC rows = {CU_RESOURCE_TYPE_PITCH2D, {.pitch2D = {0, CU_AD_FORMAT_UNSIGNED_INT32, 1, WIDTH, HEIGHT, PITCH}}}, array = {0};
    CUDA_ARRAY3D_DESCRIPTOR shape = {WIDTH, HEIGHT, 0, CU_AD_FORMAT_UNSIGNED_INT32, 1, CUDA_ARRAY3D_SURFACE_LDST};
    CUDA_MEMCPY2D back = {.srcMemoryType = CU_MEMORYTYPE_ARRAY, .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstPitch = ROW, .WidthInBytes = ROW, .Height = HEIGHT};
    CUDA_TEXTURE_DESC sampling = {0};
    CUtexObject texture;
    CUsurfObject surface;
    OK(cuExternalMemoryGetMappedBuffer(&rows.res.pitch2D.devPtr, memory, &input) || cuExternalMemoryGetMappedBuffer(&back.dstDevice, memory, &output));
    OK(cuArray3DCreate(&array.res.array.hArray, &shape) || cuTexObjectCreate(&texture, &rows, &sampling, NULL) || cuSurfObjectCreate(&surface, &array));
    back.srcArray = array.res.array.hArray;

    // The Windows driver's semaphores are HIP's, and Linux's HIP has none.
    CUexternalSemaphore both[2];
    if (is_bridge) {
        both[0] = new_semaphore(1, CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_WIN32);
        both[1] = new_semaphore(2, CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D12_FENCE);
    }
    for (int frame = 1; frame <= 2; frame++) {
        unsigned char picture[BYTES];
        CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS wait = {{{frame}}};
        CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS signal = {{{frame}}};
        fill(picture, BYTES, frame);
        for (int row = 0; row < HEIGHT; row++) memcpy(bytes + row * PITCH, picture + row * ROW, ROW);
        if (is_bridge) OK(cuWaitExternalSemaphoresAsync(&both[frame - 1], &wait, 1, stream));
        OK(cuLaunchKernel(copy, 1, 1, 1, WIDTH, HEIGHT, 1, 0, stream, (void *[]){&texture, &surface}, NULL));
        OK(cuMemcpy2DAsync(&back, stream));
        if (is_bridge) {
            Sleep(100);
            HOLDS(cuStreamQuery(stream) == CUDA_ERROR_NOT_READY && !is_filled(bytes + RESULT, BYTES, frame));
            OK(cuSignalExternalSemaphoresAsync(&both[frame - 1], &signal, 1, other));
        }
        OK(cuStreamSynchronize(stream));
        HOLDS(is_filled(bytes + RESULT, BYTES, frame));
    }
    puts("passed");
}
