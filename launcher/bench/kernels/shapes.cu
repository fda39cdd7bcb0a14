// Virtual calls, as in a small ray tracer: every thread asks each object of a scene for its distance.
#include "common.h"

struct Shape {
  float x, y, size;
  __device__ Shape(float4 at) : x(at.x), y(at.y), size(at.z / 8) {}
  __device__ virtual float distance(float u, float v) const = 0;
  __device__ virtual float shade(float distance) const { return size / (0.1f + distance * distance); }
  __device__ static void *operator new(size_t, void *place) { return place; }
};

struct Disc : Shape {
  using Shape::Shape;
  __device__ float distance(float u, float v) const override { return sqrtf((u - x) * (u - x) + (v - y) * (v - y)) - size; }
};

struct Box : Shape {
  using Shape::Shape;
  __device__ float distance(float u, float v) const override { return fmaxf(fabsf(u - x), fabsf(v - y)) - size; }
  __device__ float shade(float distance) const override { return size * fabsf(1 - distance); }
};

struct Line : Shape {
  using Shape::Shape;
  __device__ float distance(float u, float v) const override { return fabsf(u * x + v * y - size); }
};

constexpr int OBJECTS = 32;
struct alignas(8) Room { char bytes[sizeof(Shape)]; };

// Each block builds the scene for itself, so that one launch is enough.
KERNEL shapes(const float4 *objects, Room *rooms, float *image, int count) {
  Room *scene = rooms + blockIdx.x * OBJECTS;
  if (threadIdx.x < count) {
    float4 object = objects[threadIdx.x];
    if (object.w < 0.3f) new (scene + threadIdx.x) Disc(object);
    else if (object.w < 0.7f) new (scene + threadIdx.x) Box(object);
    else new (scene + threadIdx.x) Line(object);
  }
  __syncthreads();
  float u = threadIdx.x / 256.0f, v = blockIdx.x / 32.0f, light = 0;
  for (int i = 0; i < count; i++) {
    auto *shape = reinterpret_cast<const Shape *>(scene + i);
    light += shape->shade(shape->distance(u, v));
  }
  image[GLOBAL_INDEX] = light;
}
