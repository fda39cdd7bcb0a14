// Modules as CUDA 2 and 3 wrote them. Each kernel leaves a result in %f0 of four threads.
#include <cuda.h>

#include <cstring>
#include <string>

#include "common.h"

struct Module {
    const char *name, *version, *target, *declarations, *body;
};

// %f1 is the thread's number, %f2 its bits as a denormal, and %f3 is 3.
const Module MODULES[] = {
    {"16-bit special registers", "1.4", "sm_13", "",
     "mov.u16 %rh0, %ctaid.x; mov.u16 %rh1, %ntid.x; mul.wide.u16 %r2, %rh0, %rh1; cvt.u32.u16 %r3, %nctaid.y;"
     "mul24.lo.u32 %r3, %r3, %r1; add.u32 %r2, %r2, %r3; cvt.rn.f32.u32 %f0, %r2; mad.f32 %f0, %f0, %f3, %f1;"},
    {".tex of 64 bits", "1.4", "sm_10, map_f64_to_f32", ".tex .u64 source;",
     "mov.s32 %r2, 0; tex.1d.v4.f32.s32 {%f0,%f1,%f2,%f3}, [source,{%r1,%r2,%r2,%r2}];"},
    {".tex of 32 bits", "1.4", "sm_11", ".tex .u32 source;",
     "mov.s32 %r2, 0; tex.1d.v4.f32.s32 {%f0,%f1,%f2,%f3}, [source,{%r1,%r2,%r2,%r2}];"},
    {"a denormal sum", "1.4", "sm_11", "", "add.f32 %f0, %f2, %f2;"},
    {"a denormal sum on sm_13", "2.3", "sm_13", "", "add.f32 %f0, %f2, %f2;"},
    {"a denormal sum on sm_20", "2.3", "sm_20", "", "add.f32 %f0, %f2, %f2;"},
    {"a denormal product", "1.4", "sm_11", "", "mad.f32 %f0, %f2, %f3, %f2;"},
    {"a denormal moved", "1.4", "sm_11", "", "mov.f32 %f0, %f2;"},
    {"a denormal's magnitude", "1.4", "sm_11", "", "abs.f32 %f0, %f2;"},
    {"a denormal's maximum", "1.4", "sm_11", "", "max.f32 %f0, %f2, 0f00000000;"},
    {"a denormal compared", "1.4", "sm_11", "", "setp.gt.f32 %p, %f2, 0f00000000; selp.f32 %f0, %f3, %f1, %p;"},
    {"a denormal rounded up", "1.4", "sm_11", "", "cvt.rpi.s32.f32 %r2, %f2; mov.b32 %f0, %r2;"},
    {"a denormal widened", "1.4", "sm_13", ".global .f64 wide;",
     "{ .reg .f64 %fd; cvt.f64.f32 %fd, %f2; mul.f64 %fd, %fd, 0d4940000000000000; cvt.rn.f32.f64 %f0, %fd; }"},
    {"doubles mapped to singles", "1.4", "sm_10, map_f64_to_f32", "",
     "{ .reg .f64 %fd; cvt.f64.f32 %fd, %f1; add.f64 %fd, %fd, 0d4180000000000000;"
     "sub.f64 %fd, %fd, 0d4180000000000000; cvt.rn.f32.f64 %f0, %fd; }"},
    {"a local variable outside the kernel", "1.4", "sm_13", ".local .align 4 .b8 cells[16];",
     "st.local.f32 [cells+4], %f1; mov.u64 %rd2, cells; ld.local.f32 %f0, [%rd2+4];"},
    {"registers outside the kernel", "1.4", "sm_13", ".reg .f32 %fa<3>; .reg .u32 %ra<17>;",
     "add.f32 %fa1, %f1, %f3; mov.f32 %f0, %fa1;"},
    {"a bank of constants", "1.4", "sm_13", ".const[0] .f32 table[2] = {0f40000000, 0f40a00000};",
     "ld.const[0].f32 %f0, [table+4];"},
    {"a function of registers", "1.4", "sm_13", ".func (.reg .f32 %y) twice (.reg .f32 %x) { add.f32 %y, %x, %x; ret; }",
     "call.uni (%f0), twice, (%f1);"},
    {"a vote", "1.4", "sm_12", "", "setp.eq.u32 %p, %r1, 2; vote.any.pred %p, %p; selp.f32 %f0, %f3, %f1, %p;"},
    {"no rounding modifiers", "1.3", "sm_13", "",
     "mul.f32 %f0, %f1, %f1; sqrt.f32 %f0, %f0; ex2.f32 %f0, %f0; div.f32 %f0, %f0, 0f40000000; rcp.f32 %f0, %f0;"
     "lg2.f32 %f0, %f0; cvt.rni.f32.f32 %f0, %f0;"},
    {"parameters inside the kernel", "1.3", "sm_10", "", "mov.f32 %f0, %f1;"},
    {"version 1.1", "1.1", "sm_10", "", "mov.f32 %f0, %f1;"},
};

std::string text_of(const Module &module) {
    // Before version 1.4, a kernel declared its parameters in its body.
    bool is_inside = strcmp(module.version, "1.4") < 0;
    return std::string(".version ") + module.version + "\n.target " + module.target + "\n" + module.declarations +
           (is_inside ? "\n.entry run { .param .u64 out;" : "\n.entry run (.param .u64 out) {") +
           ".reg .u16 %rh<2>; .reg .u32 %r<4>; .reg .u64 %rd<3>; .reg .f32 %f<4>; .reg .pred %p;\n"
           "cvt.u32.u16 %r1, %tid.x; cvt.rn.f32.u32 %f1, %r1; mov.b32 %f2, %r1; mov.f32 %f3, 0f40400000;\n" +
           module.body +
           "\nld.param.u64 %rd0, [out]; mul.wide.u32 %rd1, %r1, 4; add.u64 %rd0, %rd0, %rd1;"
           "st.global.f32 [%rd0+0], %f0; exit; }\n";
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
int run(const Module &module, float *in, float *out) {
    CUmodule loaded;
    CUfunction kernel;
    CUtexref source;
    float results[4];
    void *arguments[] = {&out};
    if (int status = cuModuleLoadData(&loaded, text_of(module).c_str())) return printf("load gives %d\n", status);
    CK(cuModuleGetFunction(&kernel, loaded, "run"));
    if (strstr(module.declarations, "source")) {
        CK(cuModuleGetTexRef(&source, loaded, "source"));
        CK(cuTexRefSetFormat(source, CU_AD_FORMAT_FLOAT, 1));
        CK(cuTexRefSetAddress(nullptr, source, (CUdeviceptr)in, sizeof results));
    }
    CK(cuLaunchKernel(kernel, 1, 1, 1, 4, 1, 1, 0, nullptr, arguments, nullptr));
    CK(cudaMemcpy(results, out, sizeof results, cudaMemcpyDeviceToHost));
    return printf("%g %g %g %g\n", results[0], results[1], results[2], results[3]);
}

int main() {
    const float texels[4] = {1.5f, 2.5f, 3.5f, 4.5f};
    float *in, *out;
    CK(cudaMalloc(&in, sizeof texels));
    CK(cudaMalloc(&out, sizeof texels));
    CK(cudaMemcpy(in, texels, sizeof texels, cudaMemcpyHostToDevice));
    for (const Module &module : MODULES) printf("%s: ", module.name), run(module, in, out);
}
