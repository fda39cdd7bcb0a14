// Each of the basic kernels as plain C. A function takes the kernel's number of threads, and
// then its arguments; a texture is an array of floats.
#include <math.h>
#include <stdint.h>
#include <string.h>

#define FOR(index, count) for (int index = 0; index < (count); index++)
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(x, n) ((x) < 0 ? 0 : (x) >= (n) ? (n) - 1 : (x))
#define ROTATE(x, by) ((x) << (by) | (x) >> (8 * sizeof(x) - (by)))

typedef _Float16 half;
typedef const float *restrict In;
typedef float *restrict Out;

void saxpy(int threads, In x, In y, Out out, int n) { FOR(i, n) out[i] = 2.5f * x[i] + y[i]; }

void triad(int threads, In x, In y, Out out, int n) { FOR(i, 4 * n) out[i] = x[i] + 3 * y[i]; }

void gemm_tiled(int threads, In a, In b, Out c, int n) {
    memset(c, 0, n * n * sizeof *c);
    FOR(row, n) FOR(k, n) FOR(column, n) c[row * n + column] += a[row * n + k] * b[k * n + column];
}

void gemm_registers(int threads, In a, In b, Out c, int n) { gemm_tiled(threads, a, b, c, n); }

static float from_bfloat(uint16_t bits) {
    union { uint32_t bits; float value; } wide = {(uint32_t)bits << 16};
    return wide.value;
}

#define TENSOR_GEMM(name, Factor, Sum, widen)                                            \
    void name(int threads, const Factor *a, const Factor *b, Sum *c, int n, int depth) { \
        FOR(row, n) FOR(column, n) {                                                     \
            Sum sum = 0;                                                                 \
            FOR(k, depth) sum += widen(a[row * depth + k]) * widen(b[column * depth + k]); \
            c[row * n + column] = sum;                                                   \
        }                                                                                \
    }
TENSOR_GEMM(gemm_wmma, half, float, (float))
TENSOR_GEMM(gemm_mma_f16, half, float, (float))
TENSOR_GEMM(gemm_mma_bf16, uint16_t, float, from_bfloat)
TENSOR_GEMM(gemm_mma_s8, int8_t, int, (int))

void reduction(int threads, In in, Out out, int n) {
    FOR(block, threads / 256) {
        float sum = 0;
        for (int start = block * 256; start < n; start += threads) FOR(i, 256) sum += in[start + i];
        out[block] = sum;
    }
}

void scan(int threads, const uint32_t *in, uint32_t *out) {
    FOR(block, threads / 256) {
        uint32_t sum = 0;
        FOR(i, 1024) out[block * 1024 + i] = sum += in[block * 1024 + i];
    }
}

void radix_sort(int threads, const uint32_t *in, uint32_t *out, int bits) {
    memcpy(out, in, threads * sizeof *out);
    for (uint32_t *keys = out, ones[256]; keys < out + threads; keys += 256) FOR(bit, bits) {
        int set = 0;
        FOR(i, 256) {
            uint32_t key = keys[i];
            keys[i - set] = ones[set] = key;
            set += key >> bit & 1;
        }
        memcpy(keys + 256 - set, ones, set * sizeof *keys);
    }
}

void bitonic_sort(int threads, In in, Out out) {
    memcpy(out, in, 2 * threads * sizeof *out);
    for (float *keys = out; keys < out + 2 * threads; keys += 512)
        for (int size = 2; size <= 512; size *= 2)
            for (int stride = size / 2; stride > 0; stride /= 2) FOR(i, 256) {
                int low = 2 * i - (i & (stride - 1));
                float a = keys[low], b = keys[low + stride];
                if ((a > b) == ((low & size) == 0)) keys[low] = b, keys[low + stride] = a;
            }
}

void stencil(int threads, In in, Out out, int n) {
    FOR(z, n - 2) FOR(y, n - 2) FOR(x, n - 2) {
        const float *p = in + ((z + 1) * n + y + 1) * n + x + 1;
        out[p - in] = 0.4f * *p + 0.1f * (p[-1] + p[1] + p[-n] + p[n] + p[-n * n] + p[n * n]);
    }
}

void convolution(int threads, In in, Out out, int n) {
    static const float weights[] = {1, 4, 6, 4, 1, 4, 16, 24, 16, 4, 6, 24, 36, 24, 6, 4, 16, 24, 16, 4, 1, 4, 6, 4, 1};
    FOR(y, n) FOR(x, n) {
        float sum = 0;
        FOR(j, 5) FOR(i, 5) sum += weights[j * 5 + i] * in[CLAMP(y + j - 2, n) * n + CLAMP(x + i - 2, n)];
        out[y * n + x] = sum / 256;
    }
}

void nbody(int threads, In bodies, Out forces, int n) {
    FOR(i, n) {
        float fx = 0, fy = 0, fz = 0;
        for (const float *me = bodies + 4 * i, *other = bodies; other < bodies + 4 * n; other += 4) {
            float x = other[0] - me[0], y = other[1] - me[1], z = other[2] - me[2];
            float inverse = 1 / sqrtf(x * x + y * y + z * z + 0.01f), pull = other[3] * inverse * inverse * inverse;
            fx += x * pull, fy += y * pull, fz += z * pull;
        }
        forces[4 * i] = fx, forces[4 * i + 1] = fy, forces[4 * i + 2] = fz;
    }
}

void softmax(int threads, In in, Out out, int n) {
    for (int start = 0; start < threads / 32 * n; start += n) {
        float most = -1e30f, sum = 0;
        FOR(i, n) most = MAX(most, in[start + i]);
        FOR(i, n) sum += expf(in[start + i] - most);
        FOR(i, n) out[start + i] = expf(in[start + i] - most) / sum;
    }
}

void attention(int threads, const half *queries, const half *keys, const half *values, Out out, int n) {
    for (int at = 0; at < 2 * threads; at += 64) {
        float most = -1e30f, sum = 0, result[64] = {0};
        FOR(j, n) {
            float score = 0;
            FOR(i, 64) score += (float)queries[at + i] * (float)keys[j * 64 + i];
            float next = MAX(most, score * 0.125f), kept = expf(most - next), weight = expf(score * 0.125f - next);
            sum = sum * kept + weight, most = next;
            FOR(i, 64) result[i] = result[i] * kept + weight * (float)values[j * 64 + i];
        }
        FOR(i, 64) out[at + i] = result[i] / sum;
    }
}

void layer_norm(int threads, const half *in, const half *gains, half *out, int n) {
    for (int start = 0; start < threads / 32 * n; start += n) {
        float sum = 0, squares = 0;
        FOR(i, n) sum += (float)in[start + i], squares += (float)in[start + i] * (float)in[start + i];
        float mean = sum / n, scale = 1 / sqrtf(squares / n - mean * mean + 1e-5f);
        FOR(i, n) out[start + i] = ((float)in[start + i] - mean) * scale * (float)gains[i];
    }
}

void quantised_dot(int threads, const uint8_t *weights, const half *scales, const int8_t *vector, Out out, int blocks) {
    FOR(row, threads / 32) {
        float sum = 0;
        FOR(block, blocks) {
            const uint8_t *packed = weights + (row * blocks + block) * 16;
            int dot = 0;
            FOR(i, 16) dot += (packed[i] % 16 - 8) * vector[block * 32 + i] + (packed[i] / 16 - 8) * vector[block * 32 + 16 + i];
            sum += (float)scales[row * blocks + block] * dot;
        }
        out[row] = sum;
    }
}

void histogram(int threads, const uint8_t *in, uint32_t *out, int n) { FOR(i, 4 * n) out[in[i]]++; }

void transpose(int threads, In in, Out out, int n) {
    for (int top = 0; top < n; top += 32)
        for (int left = 0; left < n; left += 32) FOR(y, 32) FOR(x, 32) out[(left + x) * n + top + y] = in[(top + y) * n + left + x];
}

void permute(int threads, In in, Out out, int width, int height, int depth, int count) {
    FOR(i, width * height * depth * count) {
        int x = i % width, y = i / width % height, z = i / width / height % depth, w = i / width / height / depth;
        out[((w * width + x) * depth + z) * height + y] = in[i];
    }
}

void sparse_product(int threads, const uint32_t *lengths, const uint32_t *columns, In values, In x, Out out, int n) {
    FOR(row, n) {
        float sum = 0;
        FOR(i, lengths[row] % 32) sum += values[row * 32 + i] * x[columns[row * 32 + i] & (n - 1)];
        out[row] = sum;
    }
}

static float uniform(uint32_t *state) {
    *state ^= *state << 13, *state ^= *state >> 17, *state ^= *state << 5;
    return (*state >> 8) * (1.0f / (1 << 24));
}

void monte_carlo(int threads, const uint32_t *seeds, Out out, int steps) {
    FOR(i, threads) {
        uint32_t state = seeds[i] | 1;
        float price = 100, sum = 0;
        FOR(step, steps) {
            float first = uniform(&state), second = uniform(&state);
            sum += price *= expf(0.0001f + 0.03f * (first + second - 1));
        }
        out[i] = MAX(sum / steps - 90, 0);
    }
}

static float cumulative(float d) {
    float k = 1 / (1 + 0.2316419f * fabsf(d));
    float series = 0.31938153f + k * (-0.35656378f + k * (1.7814779f + k * (-1.821256f + k * 1.3302744f)));
    float tail = 0.39894228f * expf(-0.5f * d * d) * k * series;
    return d > 0 ? 1 - tail : tail;
}

void black_scholes(int threads, In prices, In strikes, In years, Out out) {
    FOR(i, threads) {
        float price = prices[i] + 1, strike = strikes[i] + 1, time = years[i] + 0.25f, spread = 0.3f * sqrtf(time);
        float d = (logf(price / strike) + 0.065f * time) / spread;
        out[i] = price * cumulative(d) - strike * expf(-0.02f * time) * cumulative(d - spread);
    }
}

void orbits(int threads, const double *starts, double *out, int steps) {
    FOR(i, threads) {
        double x = starts[2 * i] + 1, y = starts[2 * i + 1], u = 0, v = 0.8;
        FOR(step, steps) {
            double squared = x * x + y * y, pull = 0.01 / (squared * sqrt(squared));
            u -= x * pull, v -= y * pull, x += 0.01 * u, y += 0.01 * v;
        }
        out[2 * i] = x, out[2 * i + 1] = y;
    }
}

void blake2s(int threads, const uint32_t *in, uint32_t *out, int rounds) {
    FOR(thread, threads) {
        uint32_t v[16];
        FOR(i, 16) v[i] = 0x6a09e667u * (i + 1);
        FOR(round, rounds) {
#pragma GCC unroll 8
            FOR(i, 8) {
                uint32_t *a = v + i % 4, *b = v + 4 + (i + i / 4) % 4, *c = v + 8 + (i + i / 4 * 2) % 4, *d = v + 12 + (i + i / 4 * 3) % 4;
                *a += *b + in[thread * 16 + 2 * i], *d = ROTATE(*d ^ *a, 16), *c += *d, *b = ROTATE(*b ^ *c, 20);
                *a += *b + in[thread * 16 + 2 * i + 1], *d = ROTATE(*d ^ *a, 24), *c += *d, *b = ROTATE(*b ^ *c, 25);
            }
        }
        FOR(i, 8) out[thread * 8 + i] = v[i] ^ v[i + 8];
    }
}

void hash64(int threads, const uint64_t *in, uint64_t *out, int length) {
    FOR(thread, threads) {
        uint64_t hash = 0x27d4eb2f165667c5;
        FOR(i, length) {
            hash ^= ROTATE(in[i * threads + thread] * 0xc2b2ae3d27d4eb4f, 31) * 0x9e3779b185ebca87;
            hash = ROTATE(hash, 27) * 0x9e3779b185ebca87 + 0x85ebca77c2b2ae63;
        }
        out[thread] = hash ^ hash >> 29;
    }
}

// Texture units keep 8 bits of a position's fraction.
static float filtered(In image, int n, float x, float y) {
    int u = lrintf(256 * x) - 128, v = lrintf(256 * y) - 128;
    float sum = 0, right = (u & 255) / 256.f, down = (v & 255) / 256.f;
    FOR(j, 2) FOR(i, 2) sum += (i ? right : 1 - right) * (j ? down : 1 - down) * image[CLAMP((v >> 8) + j, n) * n + CLAMP((u >> 8) + i, n)];
    return sum;
}

void texture_blur(int threads, In image, Out out, int n) {
    FOR(row, n) FOR(column, n) {
        float x = 0.8f * column + 0.6f * row, y = 0.8f * row - 0.6f * column + 40, sum = 0;
        for (int tap = -4; tap <= 4; tap++) sum += filtered(image, n, x + 0.7f * tap, y + 0.4f * tap);
        out[row * n + column] = sum;
    }
}

void rotary(int threads, In in, Out out, int pairs) {
    FOR(i, threads) {
        float angle = i / pairs * exp2f(-13.0f * (i % pairs) / pairs), sine = sinf(angle), cosine = cosf(angle);
        out[2 * i] = in[2 * i] * cosine - in[2 * i + 1] * sine, out[2 * i + 1] = in[2 * i] * sine + in[2 * i + 1] * cosine;
    }
}

void quantise(int threads, In in, int8_t *out) {
    for (int start = 0; start < 4 * threads; start += 128) {
        float most = 0;
        FOR(i, 128) most = MAX(most, fabsf(in[start + i]));
        float scale = 127 / most;
        FOR(i, 128) out[start + i] = rintf(in[start + i] * scale);
    }
}

void private_bins(int threads, In in, Out out, int length) {
    memset(out, 0, 8 * threads * sizeof *out);
    FOR(i, length) FOR(thread, threads) {
        float value = in[i * threads + thread];
        out[thread * 8 + ((int)(value * 8) & 7)] += value;
    }
}
