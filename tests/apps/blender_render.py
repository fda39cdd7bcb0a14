"""Renders Blender's default scene, very small, with Cycles: blender_render.py SCENE DEVICE OUT.

DEVICE is CPU or CUDA. OUT gets the pixels as 32-bit floats.
"""

import array
import sys

import bpy

name, device, out = sys.argv[1:]
scene = bpy.context.scene
scene.render.engine = "CYCLES"
scene.render.resolution_x, scene.render.resolution_y, scene.render.resolution_percentage = 32, 24, 100
scene.cycles.samples, scene.cycles.use_denoising = 4, False
if device != "CPU":
    preferences = bpy.context.preferences.addons["cycles"].preferences
    preferences.compute_device_type = device
    gpus = [it for it in preferences.get_devices_for_type(device) if it.type == device]
    assert gpus, f"Cycles finds no {device} device"
    for each in preferences.devices:
        each.use = each == gpus[0]
    scene.cycles.device = "GPU"
scene.render.image_settings.file_format, scene.render.filepath = "OPEN_EXR", out + ".exr"
bpy.ops.render.render(write_still=True)
with open(out, "wb") as file:
    array.array("f", bpy.data.images.load(scene.render.filepath).pixels).tofile(file)
