// Pointers whose space or object is not the one that a first look suggests.
#include "lanes.h"

__device__ unsigned fallback[THREADS];
__device__ __noinline__ unsigned element(const unsigned *given, unsigned i) { return (given ? given : fallback)[i]; }

BODY(shared_or_a_variable) {
    __shared__ unsigned own[THREADS];
    own[t] = t * 3;
    return element(zero ? nullptr : own, t);
}

BODY(local_or_a_variable) {
    unsigned own[4] = {t, t + 5, t * 2, 9};
    return element(zero ? nullptr : own, t % 4);
}

struct Node { Node *next; unsigned value; };
__device__ Node head;

BODY(list_across_spaces) {
    __shared__ Node nodes[4];
    if (t < 4) nodes[t] = {t < 3 ? nodes + t + 1 : nullptr, t + 1};
    if (t == 0) head = {nodes, 10};
    __syncthreads();
    unsigned sum = 0;
    for (Node *node = &head; node; node = node->next) sum = sum * 5 + node->value;
    return sum;
}

// A kernel's parameter is added to the pointer, and is not itself the pointer.
BODY(parameter_as_an_offset) {
    __shared__ unsigned own[THREADS];
    own[t] = t + 11;
    ((uintptr_t volatile *)words)[t] = (uintptr_t)(own + t) + 3;
    uintptr_t aligned = ((uintptr_t volatile *)words)[t] & ~uintptr_t(3);
    return *(unsigned *)((uintptr_t)words + (aligned ^ zero) - ((uintptr_t)words ^ zero));
}

__device__ __noinline__ unsigned mirror(unsigned *into, const unsigned *at) {
    __shared__ unsigned first[8];
    if (!into) return (uintptr_t)first;
    return *(unsigned *)((char *)into + ((char *)(first + 8) - (char *)(first + 8 - *at)));
}

BODY(distance_into_another_array) {
    __shared__ unsigned second[THREADS];
    second[t] = t * 7;
    return mirror(second, &t);
}

BODY(first_element_is_not_null) {
    unsigned own[100];
    for (unsigned i = 0; i < 100; i++) own[i] = words[i] + i;
    unsigned *maybe = t % 2 ? own + 1 + zero : nullptr;
    if (maybe) *maybe ^= 5;
    return (maybe != own) + 2 * own[zero + 1];
}

// These end one below the array, which is undefined and common.
BODY(walk_down_a_local_array) {
    unsigned own[8], sum = 0;
    for (unsigned i = 0; i < 8; i++) own[i] = words[i] + i + t;
    own[zero]++;
    for (unsigned *at = own + zero + 7; at >= own; at--) sum = sum * 3 + *at;
    return sum;
}

BODY(walk_down_a_shared_array) {
    __shared__ unsigned own[THREADS];
    unsigned sum = 0;
    own[t] = t;
    __syncthreads();
    for (unsigned *at = own + zero + t % 8; at >= own; at--) sum = sum * 3 + *at;
    return sum;
}

int main() {
    SHOW(shared_or_a_variable), SHOW(local_or_a_variable), SHOW(list_across_spaces);
    SHOW(parameter_as_an_offset), SHOW(distance_into_another_array), SHOW(first_element_is_not_null);
    SHOW(walk_down_a_local_array), SHOW(walk_down_a_shared_array);
}
