// A product that is converted before it is added keeps its rounding, as in PyTorch's arithmetic on
// halves. With x = 1 + e, x * x rounds to 1 + 2e, so each difference is 0. Fused, it would be e * e.
#include <cstdio>
#include <initializer_list>

#define WIDEN "{ .reg .b16 h; .reg .b32 hh; .reg .f32 x, c, p; cvt.f32.f16 x, %1; cvt.f32.f16 c, %2; "
#define ROUND "cvt.rn.f16.f32 h, p; cvt.f32.f16 p, h; "
#define HALVES(code) asm(WIDEN code " mov.f32 %0, p; }" : "=f"(out[FORM]) : "h"(half_x), "h"(half_c))

// Each form has a kernel of its own, so that they share no product.
template <int FORM> __global__ void run(unsigned short half_x, unsigned short half_c, float x, float c, float *out) {
    if (FORM == 0) HALVES("mul.f32 p, x, x; " ROUND "sub.f32 p, p, c; " ROUND);
    if (FORM == 1) HALVES("mul.f32 p, x, x; " ROUND "sub.f32 p, p, c;");
    if (FORM == 2) HALVES("mul.f32 p, x, x; neg.f32 p, p; " ROUND "add.f32 p, p, c; " ROUND);
    if (FORM == 3) HALVES("mul.f16 h, %1, %1; cvt.f32.f16 p, h; sub.f32 p, p, c;");
    if (FORM == 4)
        HALVES("mov.b32 hh, {%1, %2}; mul.f16x2 hh, hh, hh; mov.b32 {h, _}, hh; cvt.f32.f16 p, h; sub.f32 p, p, c;");
    if (FORM == 5)
        asm("{ .reg .f64 w; .reg .f32 p; cvt.f64.f32 w, %1; mul.f64 w, w, w; cvt.rn.f32.f64 p, w; sub.f32 %0, p, %2; }"
            : "=f"(out[FORM]) : "f"(x), "f"(c));
}

int main() {
    float *out;
    cudaMallocManaged(&out, 6 * sizeof *out);
    // In f16, e is 1 / 128.
    for (auto kernel : {run<0>, run<1>, run<2>, run<3>, run<4>, run<5>})
        kernel<<<1, 1>>>(0x3c08, 0x3c10, 1 + 0x1p-14f, 1 + 0x1p-13f, out);
    printf("error %d, differences", cudaDeviceSynchronize());
    for (int form = 0; form < 6; form++) printf(" %g", out[form]);
    printf("\n");
}
