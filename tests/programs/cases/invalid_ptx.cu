// What loading and linking say of PTX that is wrong.
#include <cuda.h>

#include <cstring>
#include <string>

#include "common.h"

// The mistake is on line 6 of a kernel that is never launched.
std::string module(const char *version, const char *declaration, const char *statement) {
    return std::string(".version ") + version + "\n.target sm_70\n.address_size 64\n" + declaration +
           "\n.entry wrong() { .reg .b32 %r<2>; .reg .b64 %rd;\n" + statement + "\nret; }\n.entry right() { ret; }\n";
}

int main() {
    const char *external = ".extern .func missing();", *variable = ".extern .global .u32 absent;";
    const struct { const char *name; std::string text; } modules[] = {
        {"nothing wrong", module("7.0", "", "")},
        {"an unknown opcode", module("7.0", "", "frobnicate.b32 %r0, %r1;")},
        {"an unknown modifier", module("7.0", "", "add.sideways.s32 %r0, %r1, 1;")},
        {"an undeclared register", module("7.0", "", "add.s32 %r0, %r2, 1;")},
        {"an undeclared predicate", module("7.0", "", "@%p add.s32 %r0, %r1, 1;")},
        {"an unknown label", module("7.0", "", "bra nowhere;")},
        {"a missing operand", module("7.0", "", "add.s32 %r0, %r1;")},
        {"a missing comma", module("7.0", "", "add.s32 %r0 %r1, 1;")},
        {"a future version", module("99.0", "", "")},
        {"a version that never was", module("7.9", "", "")},
        {"an undefined function", module("7.0", external, "call missing;")},
        {"an unused declaration", module("7.0", external, "")},
        {"an undefined variable", module("7.0", variable, "ld.global.u32 %r0, [absent]; st.global.u32 [%rd], %r0;")},
    };
    CK(cudaFree(nullptr));
    for (const auto &[name, text] : modules) {
        char log[1024] = "";
        CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
        void *values[] = {log, (void *)sizeof log}, *image;
        CUmodule loaded;
        int status = cuModuleLoadDataEx(&loaded, text.c_str(), 2, options, values);
        // NVIDIA's log has "line 6", and ours ":6:".
        bool has_line = strstr(log, "line 6") || strstr(log, ":6:");
        printf("%s: load %d%s", name, status, strstr(name, "undefined") || !has_line ? "" : " at line 6");

        CUlinkState linker;
        CK(cuLinkCreate(0, nullptr, nullptr, &linker));
        status = cuLinkAddData(linker, CU_JIT_INPUT_PTX, (void *)text.c_str(), text.size() + 1, "input", 0, nullptr, nullptr);
        printf(", add %d", status);
        if (!status) printf(", complete %d", cuLinkComplete(linker, &image, nullptr));
        printf("\n");
        CK(cuLinkDestroy(linker));
    }
}
