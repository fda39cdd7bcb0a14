// Asks NVRTC and nvJitLink for cubins, as CuPy, Numba and PyTorch do, and writes them to files.
#include <cstdio>
#include <fstream>
#include <string>
#include <vector>

#include <nvJitLink.h>
#include <nvrtc.h>

using Options = std::vector<const char *>;

template <typename Handle, typename Size, typename Get> std::string fetch(Handle handle, Size size_of, Get get) {
    size_t size = 0;
    size_of(handle, &size);
    std::string bytes(size, 0);
    get(handle, bytes.data());
    return bytes;
}

static nvrtcProgram compile(const std::string &source, Options options) {
    nvrtcProgram program;
    nvrtcCreateProgram(&program, source.c_str(), "source.cu", 0, nullptr, nullptr);
    if (nvrtcCompileProgram(program, options.size(), options.data())) puts("it does not compile");
    return program;
}

static std::string cubin(const std::string &source, Options options) {
    return fetch(compile(source, options), nvrtcGetCUBINSize, nvrtcGetCUBIN);
}

static std::string ir(const std::string &source) {
    return fetch(compile(source, {"-arch=sm_86", "-dlto"}), nvrtcGetLTOIRSize, nvrtcGetLTOIR);
}

static std::string link(Options options, std::vector<std::pair<nvJitLinkInputType, std::string>> inputs) {
    nvJitLinkHandle link;
    int status = nvJitLinkCreate(&link, options.size(), options.data());
    for (auto &[kind, bytes] : inputs) status |= nvJitLinkAddData(link, kind, bytes.data(), bytes.size(), "input");
    if (status || nvJitLinkComplete(link)) printf("%s", fetch(link, nvJitLinkGetErrorLogSize, nvJitLinkGetErrorLog).c_str());
    std::string linked = fetch(link, nvJitLinkGetLinkedCubinSize, nvJitLinkGetLinkedCubin);
    nvJitLinkDestroy(&link);
    return linked;
}

int main() {
    std::string callee = "__device__ int six() { return 6; }";
    std::string caller = "__device__ int six(); extern \"C\" __global__ void answer(int *out) { *out = 7 * six(); }";
    Options apart = {"--gpu-architecture=sm_86", "-rdc=true"}, plain = {"-arch=sm_86"}, whole = {"-arch=sm_86", "-lto"};
    auto CUBIN = NVJITLINK_INPUT_CUBIN, IR = NVJITLINK_INPUT_LTOIR;
    std::ofstream("compiled", std::ios::binary) << cubin(callee + caller, {"-arch", "sm_86"});
    std::ofstream("linked", std::ios::binary) << link(plain, {{CUBIN, cubin(caller, apart)}, {CUBIN, cubin(callee, apart)}});
    std::ofstream("optimised", std::ios::binary) << link(whole, {{IR, ir(caller)}, {IR, ir(callee)}});
    std::ofstream("mixed", std::ios::binary) << link(whole, {{IR, ir(caller)}, {CUBIN, cubin(callee, apart)}});
    link(plain, {{CUBIN, cubin(callee, apart)}, {CUBIN, cubin(callee, apart)}});
}
