"""Warp's CUDA device against its CPU device."""

import numpy as np
import warp as wp

RADIUS = 0.08


@wp.kernel
def repel(grid: wp.uint64, x: wp.array(dtype=wp.vec3), force: wp.array(dtype=wp.vec3)):
    i = wp.hash_grid_point_id(grid, wp.tid())
    total = wp.vec3(0.0, -9.8, 0.0)
    for j in wp.hash_grid_query(grid, x[i], RADIUS):
        distance = wp.length(x[i] - x[j])
        if j != i and distance < RADIUS:
            total += (x[i] - x[j]) / distance * (RADIUS - distance) * 400.0
    force[i] = total


@wp.kernel
def advance(x: wp.array(dtype=wp.vec3), v: wp.array(dtype=wp.vec3), f: wp.array(dtype=wp.vec3)):
    i = wp.tid()
    v[i] += f[i] * 0.005
    x[i] += v[i] * 0.005


@wp.kernel
def query(mesh: wp.uint64, points: wp.array(dtype=wp.vec3), out: wp.array(dtype=wp.vec2)):
    point = points[wp.tid()]
    near = wp.mesh_query_point(mesh, point, 10.0)
    nearest = wp.mesh_eval_position(mesh, near.face, near.u, near.v)
    ray = wp.mesh_query_ray(mesh, point, wp.vec3(0.0, -1.0, 0.0), 10.0)
    out[wp.tid()] = wp.vec2(wp.length(nearest - point), wp.where(ray.result, ray.t, -1.0))


def simulate(device):
    start = np.random.default_rng(1).random((2000, 3))
    with wp.ScopedDevice(device):
        x = wp.array(start, dtype=wp.vec3)
        v, force, grid = wp.zeros_like(x), wp.zeros_like(x), wp.HashGrid(16, 16, 16)
        for _ in range(20):
            grid.build(x, RADIUS)
            wp.launch(repel, len(x), [grid.id, x, force])
            wp.launch(advance, len(x), [x, v, force])
        return x.numpy() - start


def query_terrain(device):
    side = 20
    u, v = (axis.ravel() for axis in np.meshgrid(*[np.linspace(0, 1, side)] * 2))
    corners = np.arange(side * side).reshape(side, side)[:-1, :-1].ravel()
    faces = corners[:, None] + [0, 1, side, 1, side + 1, side]
    vertices = np.stack([u, 0.1 * np.sin(7 * u) * np.cos(5 * v), v], axis=1)
    with wp.ScopedDevice(device):
        mesh = wp.Mesh(wp.array(vertices, dtype=wp.vec3), wp.array(faces.ravel(), dtype=int))
        points = wp.array(np.random.default_rng(2).random((500, 3)), dtype=wp.vec3)
        out = wp.zeros(len(points), dtype=wp.vec2)
        wp.launch(query, len(points), [mesh.id, points, out])
        return out.numpy()


def test_particle_simulation():
    expected = simulate("cpu")
    assert expected.std(axis=0).min() > 0.01, "the particles should collide"
    np.testing.assert_allclose(simulate("cuda:0"), expected, atol=1e-4)


def test_mesh_query():
    expected = query_terrain("cpu")
    assert (expected[:, 1] > 0).mean() > 0.9, "most rays should hit"
    np.testing.assert_allclose(query_terrain("cuda:0"), expected, atol=1e-5)
