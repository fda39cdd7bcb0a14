// What the host gives the programs of probe.cu, and what they tell it of each ray.
#pragma once

#include "../../../examples/optix/device.h"

// A hit record's number says what its any-hit program does, in its last digit.
enum Action { ACCEPT, IGNORE, TERMINATE };

struct Report {
    // The numbers of the records whose closest-hit and miss programs ran.
    unsigned hit, miss;
    unsigned any_hits, after_any_hit, reported, after_report;
    float t, u, v, time;
    unsigned type, kind, is_back, primitive, sbt_index, instance_id, instance_index, flags, mask;
    unsigned attributes[8];
    // The type of each transform as a digit, and the IDs of the instances as pairs of digits.
    unsigned transform_types, instance_ids;
    // The hit point in the world, and the last any-hit program's in the object.
    float3 world, local;
    // From the outermost instance's matrix, its inverse, and the data of any transform.
    float forward, inverse, key;
    // How many instances have the structure as their child, and the structure's motion.
    unsigned parents, motion_keys;
    float duration;
};

struct Closest {
    float t;
    unsigned primitive, any_hits;
};

struct Parameters {
    uint64_t scene;
    const optix::Ray *rays;
    Report *reports;
    unsigned *words;
    Closest *closest;
};
