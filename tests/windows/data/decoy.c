// Stands for NVIDIA's nvcuda.dll, which must never be loaded.
#include <windows.h>

BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, void *reserved) {
    ExitProcess(66);
}

__declspec(dllexport) int cuInit(unsigned flags) {
    return 100;
}
