// Transforms on the CPU, and the layouts of their data.
#pragma once

#include <cufft.h>

#include "check.h"

using Sizes = std::vector<long long>;

inline long product(const Sizes &sizes) {
  long all = 1;
  for (long size : sizes) all *= size;
  return all;
}

// By the definition, along each axis of a dense array in turn.
inline Numbers reference(Numbers values, const Sizes &sizes, int direction) {
  long inner = product(sizes);
  for (long n : sizes) {
    inner /= n;
    Numbers next(values.size()), roots(n);
    for (long k = 0; k < n; k++) roots[k] = std::polar(1.0, direction * 2 * M_PI * k / n);
    for (long i = 0; i < (long)values.size(); i++)
      for (long j = 0, k = i / inner % n; j < n; j++) next[i] += values[i + (j - k) * inner] * roots[j * k % n];
    values = next;
  }
  return values;
}

enum Form { BASIC, IN_PLACE, ADVANCED };

struct Layout {
  Sizes stored;
  long long step, distance;

  // Of one side of a transform. An advanced layout leaves gaps of about `spare` elements.
  static Layout of(const Sizes &sizes, Form form, const Type &side, const Type &other, int spare) {
    Layout made{sizes, 1, 0};
    if (!other.is_complex) made.stored.back() = sizes.back() / 2 + 1;
    if (!side.is_complex && form == IN_PLACE) made.stored.back() = 2 * (sizes.back() / 2 + 1);
    if (form == ADVANCED) made.stored.back() += spare, made.step = spare;
    made.distance = product(made.stored) * made.step + (form == ADVANCED ? 2 * spare : 0);
    return made;
  }

  // Where an element of a dense batch is, or -1 if it is in the half that is not stored.
  long place(long index, const Sizes &sizes, bool halved) const {
    if (halved && index % sizes.back() > sizes.back() / 2) return -1;
    long at = 0, stride = step;
    for (int axis = sizes.size() - 1; axis >= 0; axis--) at += index % sizes[axis] * stride, index /= sizes[axis], stride *= stored[axis];
    return at + index * distance;
  }
};
