// Products whose operands come from plain loads, and whose sums are scaled on the way. The compiler
// does that work in AMD's layout where it can prove how the lanes differ, and must not where it cannot.
#include "common.h"
#include "matrix_model.h"

constexpr int WORDS = 1024, THREADS = 64, RESULTS = 8 * THREADS;

struct Data {
    unsigned bytes[WORDS], halves[WORDS];
    float scales[WORDS];
};

__shared__ __align__(16) unsigned words[WORDS];
__shared__ float scales[WORDS];

__device__ void fill(const unsigned *operands, const Data *data, int turn) {
    __syncthreads();
    for (int i = threadIdx.y * blockDim.x + threadIdx.x; i < WORDS; i += THREADS) {
        words[i] = operands[(i + 7 * turn) % WORDS];
        scales[i] = data->scales[(i + turn) % WORDS];
    }
    __syncthreads();
}

enum Form { TILES, UNALIGNED_ROWS, SWIZZLED, WORDS_REVERSED, ROWS_FROM_MEMORY, REFILLED, SCALED_BY_LANE };

// As in llama.cpp: sums of bytes are scaled by a number for each row, and another for each column.
template <class Unit, Form form> __global__ void quantised(const Data *data, float *out, int turns) {
    const int thread = threadIdx.y * blockDim.x + threadIdx.x, lane = threadIdx.x % 32, group = lane / 4, word = lane % 4;
    const int row = form == ROWS_FROM_MEMORY ? data->bytes[lane] % 8 : group, stride = form == UNALIGNED_ROWS ? 5 : 12;
    float sums[2][4] = {};
    for (int turn = 0; turn < turns; turn++) {
        fill(data->bytes, data, turn);
        const int column = form == SWIZZLED ? word ^ turn % 4 : form == WORDS_REVERSED ? 3 - word : word;
        const auto tile = [&](int index) { return words[(index * 8 + row) * stride + column + 4 * turn]; };
        const unsigned low = tile(0), left = tile(2);
        const float first_scale = scales[group * 3 + turn];
        if (form == REFILLED) fill(data->bytes, data, turn + 50);
        const unsigned high = tile(1), right = tile(3);
        int products[2][4] = {};
        Unit::mma(products[0], low, high, left);
        Unit::mma(products[1], low, high, right);
        for (int side = 0; side < 2; side++)
            for (int i = 0; i < 4; i++) {
                const float of_row = i < 2 ? first_scale : scales[(group + 8) * 3 + turn];
                const int index = form == SCALED_BY_LANE ? lane * lane % 61 : side * 8 + word * 2 + i % 2;
                sums[side][i] += products[side][i] * of_row * scales[100 + index * 9];
            }
    }
    for (int i = 0; i < 8; i++) out[i * THREADS + thread] = sums[i / 4][i % 4];
}

// As in attention: one product's sums are the next one's operand, and earlier sums are scaled by row.
template <class Unit> __global__ void attention(const Data *data, float *out, int turns) {
    const int thread = threadIdx.y * blockDim.x + threadIdx.x, lane = lane_id();
    unsigned sums[2][2] = {}, queries[4], keys[4], values[4], weights[4];
    for (int turn = 0; turn < turns; turn++) {
        fill(data->halves, data, turn);
        Unit::template load<false>(queries, words + lane % 16 * 12 + lane / 16 * 4);
        Unit::template load<false>(keys, words + 256 + lane * 4);
        Unit::template load<true>(values, words + 512 + lane % 16 * 20 + (lane / 16 ^ turn % 2) * 4);
        float scores[2][4] = {};
        for (int side = 0; side < 2; side++) Unit::mma(scores[side], queries, keys[2 * side], keys[2 * side + 1]);
        const auto weight = [&](int side, int i) {
            return fminf(fmaxf(scores[side][i] + scales[(lane / 4 + i / 2 * 8) * 17 + side * 8 + lane % 4 * 2 + i % 2], -2), 2);
        };
        for (int i = 0; i < 4; i++) weights[i] = as_word(__floats2half2_rn(weight(i / 2, i % 2 * 2), weight(i / 2, i % 2 * 2 + 1)));
        for (int half = 0; half < 2; half++) {
            const __half2 sign = __float2half2_rn(__shfl_sync(~0u, scores[0][2 * half], 0, 4) < 0 ? -1 : 1);
            for (int side = 0; side < 2; side++) sums[side][half] = as_word(as_halves(sums[side][half]) * sign);
        }
        for (int side = 0; side < 2; side++) Unit::mma(sums[side], weights, values[2 * side], values[2 * side + 1]);
    }
    for (int i = 0; i < 4; i++) ((float2 *)out)[i * THREADS + thread] = __half22float2(as_halves(sums[i / 2][i % 2]));
}

using Kernel = void (*)(const Data *, float *, int);

int main() {
    Data *data;
    float *out;
    CK(cudaMallocManaged(&data, sizeof *data));
    CK(cudaMallocManaged(&out, 2 * RESULTS * sizeof *out));
    uint32_t state = 1;
    const auto random = [&](int most) { return int((state = state * 1664525 + 1013904223) >> 8) % (2 * most + 1) - most; };
    for (int i = 0; i < 4 * WORDS; i++) ((int8_t *)data->bytes)[i] = random(9);
    for (int i = 0; i < 2 * WORDS; i++) ((__half *)data->halves)[i] = __float2half(random(1));
    for (float &scale : data->scales) scale = random(3);

#define QUANTISED(form) {#form, quantised<Hardware, form>, quantised<Model, form>}
    const struct { const char *name; Kernel hardware, model; } kernels[] = {
        QUANTISED(TILES), QUANTISED(UNALIGNED_ROWS), QUANTISED(SWIZZLED), QUANTISED(WORDS_REVERSED),
        QUANTISED(ROWS_FROM_MEMORY), QUANTISED(REFILLED), QUANTISED(SCALED_BY_LANE),
        {"attention", attention<Hardware>, attention<Model>},
    };
    for (const auto &kernel : kernels) {
        int wrong = 0, zeros = 0;
        // In the narrower block, `threadIdx.x` no longer tells the lanes apart.
        for (const dim3 block : {dim3(32, 2), dim3(16, 4)}) {
            kernel.hardware<<<1, block>>>(data, out, 3);
            kernel.model<<<1, block>>>(data, out + RESULTS, 3);
            CK(cudaDeviceSynchronize());
            for (int i = 0; i < RESULTS; i++) wrong += out[i] != out[RESULTS + i], zeros += out[i] == 0;
        }
        printf("%s: %s\n", kernel.name, wrong ? "differs" : zeros > RESULTS ? "mostly zeros" : "agrees");
    }
}
