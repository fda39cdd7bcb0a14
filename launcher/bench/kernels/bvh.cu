// Ray traversal: a stack walks a tree of boxes, whose leaves hold a triangle each.
#include "common.h"

__device__ float3 minus(float3 a, float3 b) { return make_float3(a.x - b.x, a.y - b.y, a.z - b.z); }
__device__ float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ float3 cross(float3 a, float3 b) { return make_float3(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x); }
__device__ float3 point(float4 a) { return make_float3(a.x, a.y, a.z); }

// A node's box is a corner and a size, both random, that shrinks with its depth.
__device__ float enter(float4 box, int node, float3 origin, float3 inverse, float nearest) {
  float size = (0.8f + box.w) * 6 / (40 - __clz(node)), slack = 1 - size;
  float3 low = minus(make_float3(box.x * slack, box.y * slack, box.z * slack), origin);
  float x0 = low.x * inverse.x, x1 = (low.x + size) * inverse.x;
  float y0 = low.y * inverse.y, y1 = (low.y + size) * inverse.y;
  float z0 = low.z * inverse.z, z1 = (low.z + size) * inverse.z;
  float in = fmaxf(fmaxf(fminf(x0, x1), fminf(y0, y1)), fminf(z0, z1));
  float out = fminf(fminf(fmaxf(x0, x1), fmaxf(y0, y1)), fmaxf(z0, z1));
  return in <= out && in < nearest ? in : -1;
}

KERNEL bvh(const float4 *boxes, const float4 *corners, float *depths, int leaves) {
  float3 origin = {0.5f, 0.5f, -2}, direction = {(threadIdx.x - 63.5f) / 400, (blockIdx.x - 15.5f) / 100, 1};
  float3 inverse = {1 / direction.x, 1 / direction.y, 1 / direction.z};
  int stack[32], height = 0, node = 1;
  float nearest = 4;
  while (true) {
    if (node < leaves) {
      int first = 2 * node, second = first + 1;
      float a = enter(boxes[first], first, origin, inverse, nearest), b = enter(boxes[second], second, origin, inverse, nearest);
      if (a >= 0 && b >= 0) stack[height++] = a < b ? second : first, node = a < b ? first : second;
      else node = a >= 0 ? first : b >= 0 ? second : 0;
      if (node) continue;
    } else {
      const float4 *triangle = corners + 3 * (node - leaves);
      float3 base = point(triangle[0]), e1 = minus(point(triangle[1]), base), e2 = minus(point(triangle[2]), base);
      float3 p = cross(direction, e2), s = minus(origin, base), q = cross(s, e1);
      float scale = 1 / dot(e1, p), u = dot(s, p) * scale, v = dot(direction, q) * scale, t = dot(e2, q) * scale;
      if (u >= 0 && v >= 0 && u + v <= 1 && t > 0 && t < nearest) nearest = t;
    }
    if (height == 0) break;
    node = stack[--height];
  }
  depths[GLOBAL_INDEX] = nearest;
}
