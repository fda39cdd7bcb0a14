// The kernel `mix` runs as 2 x 3 x 2 workgroups of 10 x 5 x 3. On the host, `expected` gives one work-item's result.

typedef unsigned u32;

#ifdef __HIP__
#define FUNCTION __device__
#else
#define FUNCTION
#endif

__attribute__((noinline)) FUNCTION void fill(unsigned char *bytes, u32 seed) {
    for (u32 index = 0; index < 200; index++) bytes[index] = (seed = seed * 69069 + 1) >> 24;
}

FUNCTION u32 own(u32 group, u32 item) {
    unsigned char bytes[200];
    fill(bytes, group * 1000 + item);
    u32 word = bytes[item] | bytes[group] << 8 | (signed char)bytes[199 - item] * 65536;
    return word + (word >> 8 & 255) * (short)(word >> 16) + (u32)((float)group * 1.5f);
}

#ifdef __HIP__
extern "C" __global__ void mix(u32 *out) {
    __shared__ u32 values[150], sum;
    u32 item = __builtin_amdgcn_workitem_id_x() + 10 * __builtin_amdgcn_workitem_id_y() + 50 * __builtin_amdgcn_workitem_id_z();
    u32 group = __builtin_amdgcn_workgroup_id_x() + 2 * __builtin_amdgcn_workgroup_id_y() + 6 * __builtin_amdgcn_workgroup_id_z();
    if (item == 0) sum = 0;
    values[item] = own(group, item);
    __syncthreads();
    for (u32 seen = 0, old; (old = atomicCAS(&sum, seen, seen + values[item])) != seen;) seen = old;
    __syncthreads();
    atomicAdd(&out[150 * group + item], values[149 - item] ^ sum);
}
#else
extern "C" u32 expected(u32 group, u32 item) {
    u32 sum = 0;
    for (u32 other = 0; other < 150; other++) sum += own(group, other);
    return own(group, 149 - item) ^ sum;
}
#endif
