// Does what its first argument says.
#include "check.h"

static int loads(void) {
    WCHAR full[MAX_PATH];
    GetFullPathNameW(L"NvCuda.dll", MAX_PATH, full, NULL);
    HMODULE forms[] = {
        LoadLibraryW(full),
        LoadLibraryA("nvcuda.dll"),
        LoadLibraryA("NVCUDA"),
        LoadLibraryA("./nvcuda.DLL"),
        LoadLibraryW(L"C:\\Windows\\System32\\nvcuda.dll"),
        LoadLibraryExA("C:/nowhere/nvcuda", NULL, LOAD_WITH_ALTERED_SEARCH_PATH),
        LoadLibraryExW(L"nvcuda.dll", NULL, LOAD_LIBRARY_SEARCH_SYSTEM32),
    };
    for (int form = 0; form < ARRAYSIZE(forms); form++)
        HOLDS(forms[form] == forms[0] && GetProcAddress(forms[form], "zludaRefusal"));
    HOLDS(!LoadLibraryA("not-nvcuda.dll") && LoadLibraryA("version.dll"));
    return puts("passed") < 0;
}

static int nvapi(void) {
    void *(*query)(unsigned) = (void *)GetProcAddress(LoadLibraryA("nvapi64.dll"), "nvapi_QueryInterface");
#define NVAPI(id) ((int (*)())query(id))
    void *gpus[64];
    char name[64];
    unsigned count, architecture[4] = {0x20010};
    OK(NVAPI(0x0150e828)());
    OK(NVAPI(0xe5ac921f)(gpus, &count));
    OK(NVAPI(0xceee8e9f)(gpus[0], name));
    OK(NVAPI(0xd8265d24)(gpus[0], architecture));
    HOLDS(count == 1 && strstr(name, "virtual") && architecture[1] == 0x170);
    HOLDS(NVAPI(0xceee8e9f)(NULL, name) == -101 && !query(1));
    return puts("passed") < 0;
}

static int libraries(void) {
#define CALL(dll, name) ((int (*)())GetProcAddress(LoadLibraryA("C:/elsewhere/" dll), #name))
    unsigned count;
    void *context, *blas, *device;
    float values[] = {3, -4}, sum = 0;
    OK(CALL("nvml.dll", nvmlInit_v2)());
    OK(CALL("nvml.dll", nvmlDeviceGetCount_v2)(&count));
    OK(CALL("nvcuda.dll", cuInit)(0));
    OK(CALL("nvcuda.dll", cuCtxCreate_v2)(&context, 0, 0));
    OK(CALL("nvcuda.dll", cuMemAlloc_v2)(&device, sizeof values));
    OK(CALL("nvcuda.dll", cuMemcpyHtoD_v2)(device, values, sizeof values));
    OK(CALL("cublas64_12.dll", cublasCreate_v2)(&blas));
    OK(CALL("cublas64_12.dll", cublasSasum_v2)(blas, 2, device, 1, &sum));
    HOLDS(count == 1 && sum == 7);
    return puts("passed") < 0;
}

// Prints what the kernel `answer` in a file gives.
static int answer(WCHAR *path) {
    static _Alignas(8) char image[1 << 16];
    void *context, *module, *kernel, *out;
    int value;
    HOLDS(fread(image, 1, sizeof image, _wfopen(path, L"rb")));
    OK(CALL("nvcuda.dll", cuInit)(0));
    OK(CALL("nvcuda.dll", cuCtxCreate_v2)(&context, 0, 0));
    OK(CALL("nvcuda.dll", cuModuleLoadData)(&module, image));
    OK(CALL("nvcuda.dll", cuModuleGetFunction)(&kernel, module, "answer"));
    OK(CALL("nvcuda.dll", cuMemAlloc_v2)(&out, sizeof value));
    OK(CALL("nvcuda.dll", cuLaunchKernel)(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&out}, NULL));
    OK(CALL("nvcuda.dll", cuMemcpyDtoH_v2)(&value, out, sizeof value));
    return printf("%d", value) < 0;
}

// Writes a cubin to the file `late`, with an NVRTC that has been loaded, freed and loaded again.
static int compile(void) {
    static char cubin[1 << 16];
    HOLDS(FreeLibrary(LoadLibraryA("nvrtc64_120_0.dll")));
    HMODULE nvrtc = LoadLibraryA("NVRTC64_120_0");
#define NVRTC(name) ((int (*)())GetProcAddress(nvrtc, "nvrtc" #name))
    void *program;
    size_t size;
    OK(NVRTC(CreateProgram)(&program, "extern \"C\" __global__ void answer(int *out) { *out = 42; }", "a.cu", 0, NULL, NULL));
    OK(NVRTC(CompileProgram)(program, 1, (char *[]){"-arch=sm_86"}));
    OK(NVRTC(GetCUBINSize)(program, &size));
    OK(NVRTC(GetCUBIN)(program, cubin));
    return !fwrite(cubin, size, 1, fopen("late", "wb"));
}

static int finish(PROCESS_INFORMATION child) {
    DWORD code;
    WaitForSingleObject(child.hProcess, INFINITE);
    return GetExitCodeProcess(child.hProcess, &code) ? code : -1;
}

// Starts a command line through each member of the family, and suspended.
static int spawn(WCHAR *line) {
    char narrow[MAX_PATH];
    HANDLE token;
    PROCESS_INFORMATION child;
    STARTUPINFOW start = {sizeof start};
    wcstombs(narrow, line, MAX_PATH);
    HOLDS(CreateProcessA(NULL, narrow, NULL, NULL, TRUE, 0, NULL, NULL, (void *)&start, &child));
    OK(finish(child));
    HOLDS(OpenProcessToken(GetCurrentProcess(), TOKEN_ALL_ACCESS, &token));
    HOLDS(CreateProcessAsUserW(token, NULL, line, NULL, NULL, TRUE, 0, NULL, NULL, &start, &child));
    OK(finish(child));
    HOLDS(CreateProcessW(NULL, line, NULL, NULL, TRUE, CREATE_SUSPENDED, NULL, NULL, &start, &child));
    HOLDS(ResumeThread(child.hThread) == 1);
    return finish(child);
}

static BOOL WINAPI interrupted(DWORD event) {
    Sleep(500);
    ExitProcess(7);
}

int wmain(int count, WCHAR **words) {
    if (!wcscmp(words[1], L"loads")) return loads();
    if (!wcscmp(words[1], L"nvapi")) return nvapi();
    if (!wcscmp(words[1], L"libraries")) return libraries();
    if (!wcscmp(words[1], L"answer")) return answer(words[2]);
    if (!wcscmp(words[1], L"compile")) return compile();
    if (!wcscmp(words[1], L"spawn")) return spawn(words[2]);
    if (!wcscmp(words[1], L"wait")) {
        SetConsoleCtrlHandler(interrupted, TRUE);
        puts("waiting");
        fflush(stdout);
        Sleep(60000);
        return 1;
    }
    for (int index = 2; index < count; index++) {
        char text[1000];
        WideCharToMultiByte(CP_UTF8, 0, words[index], -1, text, sizeof text, NULL, NULL);
        printf("<%s>", text);
    }
    return _wtoi(words[1]);
}
