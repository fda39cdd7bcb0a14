"""Renders a small image with Cycles: blender_render.py SCENE DEVICE OUT.

SCENE names a function here, DEVICE is CPU, CUDA or OPTIX, and OUT gets the pixels as
32-bit floats.
"""

import math
import sys

import bpy
import numpy as np

scene = bpy.context.scene


def cube():
    """Blender's default scene."""


def denoised():
    scene.cycles.use_denoising = scene.cycles.denoising_use_gpu = True


def shade(thing, kind, socket):
    """Gives an object a material with one shader. Returns that shader and its tree."""
    material = bpy.data.materials.new(kind)
    thing.data.materials.clear()
    thing.data.materials.append(material)
    tree = material.node_tree
    tree.links.clear()
    shader = tree.nodes.new(kind)
    tree.links.new(shader.outputs[0], tree.nodes["Material Output"].inputs[socket])
    return shader, tree


def textures():
    shader, tree = shade(bpy.data.objects["Cube"], "ShaderNodeBsdfPrincipled", "Surface")
    picture, noise = tree.nodes.new("ShaderNodeTexImage"), tree.nodes.new("ShaderNodeTexNoise")
    picture.image = bpy.data.images.new("grid", 64, 64)
    picture.image.generated_type = "COLOR_GRID"
    tree.links.new(picture.outputs["Color"], shader.inputs["Base Color"])
    tree.links.new(noise.outputs[0], shader.inputs["Roughness"])


def hair():
    strands, points = 40, 4
    curves = bpy.data.hair_curves.new("hair")
    curves.add_curves([points] * strands)
    for index, point in enumerate(curves.points):
        angle, height = index // points * 2 * math.pi / strands, index % points / 3
        reach = 0.5 + height * height
        point.position = reach * math.cos(angle), reach * math.sin(angle), 1 + height
    radii = curves.attributes.new("radius", "FLOAT", "POINT")
    radii.data.foreach_set("value", [0.06] * (strands * points))
    thing = bpy.data.objects.new("hair", curves)
    scene.collection.objects.link(thing)
    shade(thing, "ShaderNodeBsdfHairPrincipled", "Surface")


def volume():
    bpy.ops.mesh.primitive_cube_add(size=1.6, location=(0, -2.2, 0))
    shade(bpy.context.object, "ShaderNodeVolumePrincipled", "Volume")


def mixed():
    # With more samples, the two devices take different paths through a few of the volume's pixels.
    scene.cycles.samples = 2
    textures()
    hair()
    volume()


def transparency():
    """Three tinted sheets between the light and the cube, which shadow rays must all find."""
    for step in range(3):
        bpy.ops.mesh.primitive_plane_add(size=4, location=(1, 0, 1.3 + 0.3 * step))
        shader, _ = shade(bpy.context.object, "ShaderNodeBsdfTransparent", "Surface")
        shader.inputs["Color"].default_value = 0.9, 0.8 - 0.1 * step, 0.7, 1


def ribbons():
    transparency()
    hair()


def round_hair():
    scene.cycles_curves.shape = "THICK"
    hair()


def linear_hair():
    scene.cycles_curves.shape = "THICK_LINEAR"
    hair()


def motion():
    """The cube slides and turns, and a ball swells."""
    scene.render.use_motion_blur, scene.render.motion_blur_shutter = True, 1
    cube = bpy.data.objects["Cube"]
    bpy.ops.mesh.primitive_ico_sphere_add(radius=0.6, location=(0, -2.2, 0))
    ball = bpy.context.object
    ball.shape_key_add()
    swollen = ball.shape_key_add()
    for point in swollen.data:
        point.co *= 2
    for frame in (0, 2):
        cube.location.y, cube.rotation_euler.z, swollen.value = frame - 1, 0.1 * frame, frame / 2
        cube.keyframe_insert("location", frame=frame)
        cube.keyframe_insert("rotation_euler", frame=frame)
        swollen.keyframe_insert("value", frame=frame)
    scene.frame_set(1)


def occlusion():
    """A shader that traces rays of its own, which it does through a callable."""
    bpy.ops.mesh.primitive_plane_add(size=8, location=(0, 0, -1))
    shader, tree = shade(bpy.context.object, "ShaderNodeBsdfDiffuse", "Surface")
    node = tree.nodes.new("ShaderNodeAmbientOcclusion")
    node.samples = 2
    tree.links.new(node.outputs["Color"], shader.inputs["Color"])


def optix_denoiser():
    """Cycles gives OptiX the image upside down, so the compositor does that for the CPU."""
    if device == "OPTIX":
        scene.cycles.use_denoising, scene.cycles.denoiser = True, "OPTIX"
        return
    bpy.context.view_layer.cycles.denoising_store_passes = True
    tree = scene.compositing_node_group = bpy.data.node_groups.new("denoise", "CompositorNodeTree")
    tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")

    def flipped(socket):
        node = tree.nodes.new("CompositorNodeFlip")
        node.inputs["Flip Y"].default_value = True
        tree.links.new(socket, node.inputs["Image"])
        return node.outputs[0]

    passes = tree.nodes.new("CompositorNodeRLayers").outputs
    denoise = tree.nodes.new("CompositorNodeDenoise")
    denoise.inputs["Prefilter"].default_value = "Fast"
    for name in ("Image", "Denoising Albedo", "Denoising Normal"):
        tree.links.new(flipped(passes[name]), denoise.inputs[name.split()[-1]])
    tree.links.new(flipped(denoise.outputs[0]), tree.nodes.new("NodeGroupOutput").inputs[0])


def heads():
    """Nine meshes of 15,744 triangles on a floor, six of which are instances of one."""
    scene.render.resolution_x, scene.render.resolution_y = 64, 48
    bpy.data.objects.remove(bpy.data.objects["Cube"])
    bpy.ops.mesh.primitive_plane_add(size=30, location=(0, 0, -1))
    bpy.ops.mesh.primitive_monkey_add()
    head = bpy.context.object
    head.modifiers.new("smooth", "SUBSURF").levels = 2
    bpy.ops.object.modifier_apply(modifier="smooth")
    for index in (0, 1, 2, 3, 5, 6, 7, 8):
        copy = bpy.data.objects.new("head", head.data.copy() if index > 5 else head.data)
        copy.location = index % 3 * 2.6 - 2.6, index // 3 * 2.6 - 2.6, 0
        copy.rotation_euler.z = index
        scene.collection.objects.link(copy)


def use_the_gpus_bvh():
    """The CPU would otherwise trace with Embree, which meets hair in slightly other places."""
    preferences = bpy.context.preferences
    preferences.view.show_developer_ui = preferences.experimental.use_cycles_debug = True
    scene.cycles.debug_bvh_layout = "BVH2"


def use_gpu(kind):
    preferences = bpy.context.preferences.addons["cycles"].preferences
    preferences.compute_device_type = kind
    gpus = [it for it in preferences.get_devices_for_type(kind) if it.type == kind]
    assert gpus, f"Cycles finds no {kind} device"
    for each in preferences.devices:
        each.use = each == gpus[0]
    scene.cycles.device = "GPU"


name, device, out = sys.argv[1:]
scene.render.engine = "CYCLES"
scene.render.resolution_x, scene.render.resolution_y = 32, 24
scene.cycles.samples, scene.cycles.use_denoising = 4, False
scene.render.image_settings.file_format, scene.render.filepath = "OPEN_EXR", out + ".exr"
if device == "CPU":
    use_the_gpus_bvh()
else:
    use_gpu(device)
globals()[name]()
bpy.ops.render.render(write_still=True)
np.array(bpy.data.images.load(scene.render.filepath).pixels, np.float32).tofile(out)
