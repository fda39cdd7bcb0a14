// Sorts with Thrust: plain keys take its radix sort, and a comparison of our own its merge sort.
#include <algorithm>

#include <thrust/device_vector.h>
#include <thrust/sort.h>

#include "check.h"

struct ByLowByte {
    __host__ __device__ bool operator()(int a, int b) const { return (a & 0xff) < (b & 0xff); }
};

static void expect_equal(const thrust::device_vector<int> &device, const std::vector<int> &expected) {
    std::vector<int> got(device.size());
    thrust::copy(device.begin(), device.end(), got.begin());
    for (size_t i = 0; i < got.size(); i++) {
        EXPECT(got[i] == expected[i], "key %zu is %d, not %d", i, got[i], expected[i]);
    }
}

int main() {
    auto keys = generate(50021, [] { return int(random_bits()); });
    thrust::device_vector<int> device_keys(keys.begin(), keys.end());

    thrust::sort(device_keys.begin(), device_keys.end());
    std::sort(keys.begin(), keys.end());
    expect_equal(device_keys, keys);

    thrust::stable_sort(device_keys.begin(), device_keys.end(), ByLowByte());
    std::stable_sort(keys.begin(), keys.end(), ByLowByte());
    expect_equal(device_keys, keys);
    return passed("thrust_sort");
}
