"""Renders a small image with Mitsuba: mitsuba_render.py SCENE VARIANT OUT.

SCENE names a function here, and OUT gets what it returns, as a NumPy file.
"""

import sys
from pathlib import Path

import drjit as dr
import mitsuba as mi
import numpy as np

name, variant, out = sys.argv[1:]
mi.set_variant(variant)
Transform = mi.ScalarTransform4f


def box(side=24):
    scene = mi.cornell_box()
    scene["sensor"]["film"].update(width=side, height=side)
    scene["integrator"]["max_depth"] = 4
    return scene


def cornell_box():
    return mi.render(mi.load_dict(box()), spp=4)


def strands(kind, height):
    """Three arches across the box, whose radius changes along them."""
    file = Path(out).with_name(f"{kind}.txt")
    points = [(-0.9 + 0.3 * it, 0.2 * np.sin(it), 0.06 + 0.005 * it) for it in range(7)]
    rows = ["".join(f"{x} {height + y} {z} {r}\n" for x, y, r in points) for z in (-0.5, 0, 0.5)]
    file.write_text("\n".join(rows))
    return {"type": kind, "filename": str(file)}


def shapes():
    scene = box(32)
    del scene["small-box"], scene["large-box"]
    scene["ball"] = {"type": "sphere", "center": [0, -0.7, 0.5], "radius": 0.25}
    scene["ball"]["bsdf"] = {"type": "conductor"}
    scene["group"] = {
        "type": "shapegroup",
        "cube": {"type": "cube"},
        "top": {"type": "sphere", "center": [0, 1.5, 0], "radius": 0.7},
    }
    for index, x in enumerate((-0.6, 0.6)):
        place = Transform().translate([x, -0.75, 0]).rotate([0, 1, 0], 30 + 40 * index).scale(0.18)
        group = {"type": "ref", "id": "group"}
        scene[f"copy{index}"] = {"type": "instance", "group": group, "to_world": place}
    scene["smooth"], scene["straight"] = strands("bsplinecurve", 0.5), strands("linearcurve", 0)
    return mi.render(mi.load_dict(scene), spp=4)


def gradient():
    """Of the image's mean square, by the colours of two walls."""
    scene = mi.load_dict(box(16) | {"integrator": {"type": "prb", "max_depth": 3}})
    parameters, keys = mi.traverse(scene), ["red.reflectance.value", "white.reflectance.value"]
    for key in keys:
        dr.enable_grad(parameters[key])
    parameters.update()
    dr.backward(dr.mean(dr.square(mi.render(scene, parameters, spp=4)), axis=None))
    return [np.array(dr.grad(parameters[key])).ravel() for key in keys]


def denoised():
    """A smooth image with noise added, before and after."""
    ramp = np.linspace(0.2, 0.8, 64, dtype=np.float32)
    clean = np.stack(np.broadcast_arrays(ramp, ramp[:, None], 0.5), axis=2).astype(np.float32)
    noisy = clean * np.random.default_rng(1).uniform(0.5, 1.5, clean.shape).astype(np.float32)
    result = mi.OptixDenoiser([64, 64], albedo=True)(mi.TensorXf(noisy), mi.TensorXf(clean))
    return [clean, noisy, np.array(result)]


np.save(out, np.array(globals()[name]()))
