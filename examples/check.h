// What the examples share: error checks, device buffers and repeatable inputs.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <cuda_runtime.h>

#define CUDA(call)                                                                     \
    do {                                                                               \
        cudaError_t error_ = (call);                                                   \
        if (error_ != cudaSuccess) {                                                   \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, cudaGetErrorName(error_)); \
            exit(1);                                                                   \
        }                                                                              \
    } while (0)

#define EXPECT(condition, ...)                                          \
    do {                                                                \
        if (!(condition)) {                                             \
            fprintf(stderr, "%s:%d: wrong result: ", __FILE__, __LINE__); \
            fprintf(stderr, __VA_ARGS__);                               \
            fputc('\n', stderr);                                        \
            exit(1);                                                    \
        }                                                               \
    } while (0)

template <typename T> class DeviceBuffer {
  public:
    explicit DeviceBuffer(size_t count) : count_(count) { CUDA(cudaMalloc(&data_, bytes())); }
    explicit DeviceBuffer(const std::vector<T> &values) : DeviceBuffer(values.size()) {
        CUDA(cudaMemcpy(data_, values.data(), bytes(), cudaMemcpyHostToDevice));
    }
    DeviceBuffer(const DeviceBuffer &) = delete;
    ~DeviceBuffer() { CUDA(cudaFree(data_)); }

    T *get() const { return data_; }
    size_t bytes() const { return count_ * sizeof(T); }

    std::vector<T> read() const {
        std::vector<T> values(count_);
        CUDA(cudaMemcpy(values.data(), data_, bytes(), cudaMemcpyDeviceToHost));
        return values;
    }

  private:
    T *data_ = nullptr;
    size_t count_;
};

inline uint32_t random_bits() {
    static uint64_t state = 1;
    state = state * 6364136223846793005ull + 1442695040888963407ull;
    return uint32_t(state >> 32);
}

// Between -1 and 1.
inline float random_float() { return int32_t(random_bits()) * 0x1p-31f; }

template <typename F> auto generate(size_t count, F next) {
    std::vector<decltype(next())> values(count);
    for (auto &value : values) value = next();
    return values;
}

inline int passed(const char *name) {
    cudaDeviceProp device;
    CUDA(cudaGetDeviceProperties(&device, 0));
    printf("%s: passed on %s\n", name, device.name);
    return 0;
}
