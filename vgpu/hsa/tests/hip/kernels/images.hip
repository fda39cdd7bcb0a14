// Texture and surface objects point at an image descriptor, which a texture's sampler follows.
typedef __attribute__((address_space(4))) unsigned *Descriptor;
typedef float Float4 __attribute__((ext_vector_type(4)));
typedef int Int2 __attribute__((ext_vector_type(2)));
typedef unsigned Unsigned4 __attribute__((ext_vector_type(4)));

#define FETCH(name, ...)                                                \
    extern "C" __global__ void name(Descriptor image, Float4 *points) { \
        Descriptor sampler = image + 12;                                \
        Float4 at = points[threadIdx.x];                                \
        points[threadIdx.x] = __VA_ARGS__;                              \
    }

FETCH(sample_1d, __ockl_image_sample_1D(image, sampler, at.x))
FETCH(sample_2d, __ockl_image_sample_2D(image, sampler, at.xy))
FETCH(sample_3d, __ockl_image_sample_3D(image, sampler, at))
FETCH(sample_1d_layered, __ockl_image_sample_1Da(image, sampler, at.xz))
FETCH(sample_2d_layered, __ockl_image_sample_2Da(image, sampler, at))
// LLVM passes coordinates that were 16-bit as they were (a16).
#define SHORT(value) (float)(_Float16)(value)
FETCH(sample_3d_short, __ockl_image_sample_3D(image, sampler, Float4{SHORT(at.x), SHORT(at.y), SHORT(at.z), 0}))
FETCH(gather_2d, __ockl_image_gather4r_2D(image, sampler, at.xy))
FETCH(load_buffer, __ockl_image_load_1Db(image, (int)at.x))

extern "C" __global__ void add_position(Descriptor image) {
    Int2 at = {(int)threadIdx.x, (int)blockIdx.x};
    Unsigned4 texel = (Unsigned4)__ockl_image_load_2D(image, at);
    __ockl_image_store_2D(image, at, (Float4)(texel + 5 * at.x + 10 * at.y));
}
