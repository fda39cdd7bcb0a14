"""COLMAP's SIFT against its CPU's, and its dense stereo, which has no CPU form, against geometry."""

import numpy as np
import pycolmap
import pytest
from PIL import Image

pytestmark = pytest.mark.usefixtures("proof")

# The cameras face a wall and stand in a row, so each picture is the last one moved by SHIFT pixels.
FOCAL_LENGTH, DEPTH, SHIFT = 40, 5, 4


def photograph(folder, width, height, count, grain):
    """Writes pictures of a wall with blotches that are about `grain` pixels wide."""
    size = width + count * SHIFT, height
    noise = np.random.default_rng(1).integers(0, 256, (height // grain, size[0] // grain), np.uint8)
    wall = Image.fromarray(noise).resize(size, Image.BICUBIC)
    folder.mkdir()
    for index in range(count):
        wall.crop((index * SHIFT, 0, index * SHIFT + width, height)).save(folder / f"{index}.png")


def matched_points(folder, device):
    """Rows of a point in the first picture and its match in the second."""
    path, options = folder / f"{device.name}.db", pycolmap.FeatureMatchingOptions()
    options.max_num_matches = 1024
    pycolmap.extract_features(path, folder / "images", device=device)
    pycolmap.match_exhaustive(path, matching_options=options, device=device)
    with pycolmap.Database.open(path) as database:
        ids = [database.read_image_with_name(f"{index}.png").image_id for index in range(2)]
        matches = database.read_matches(*ids).T
        pairs = zip(ids, matches, strict=True)
        return np.hstack([database.read_keypoints(it)[rows, :2] for it, rows in pairs])


# The rows of its textures are a multiple of 256 bytes only for the first.
@pytest.mark.parametrize("width", [64, 75])
def test_features_match_as_on_the_cpu(width, tmp_path):
    photograph(tmp_path / "images", width, 48, 2, grain=4)
    expected = matched_points(tmp_path, pycolmap.Device.cpu)
    points = matched_points(tmp_path, pycolmap.Device.cuda)
    assert len(expected) > 20 and len(points) > 0.7 * len(expected)
    moved = points[:, :2] - points[:, 2:]
    assert (np.abs(moved - [SHIFT, 0]).max(axis=1) < 0.5).mean() > 0.95
    # The two are different programs, which do not keep quite the same points.
    distances = np.linalg.norm(points[:, None, :2] - expected[None, :, :2], axis=2)
    assert (distances.min(axis=1) < 0.5).mean() > 0.7


def test_dense_stereo_finds_the_wall(tmp_path):
    width, height, step = 30, 20, SHIFT * DEPTH / FOCAL_LENGTH
    photograph(tmp_path / "images", width, height, 3, grain=2)
    files = {
        "sparse/cameras.txt": f"1 PINHOLE {width} {height} {FOCAL_LENGTH} {FOCAL_LENGTH} 15 10\n",
        "sparse/images.txt": "".join(
            f"{index + 1} 1 0 0 0 {-index * step} 0 0 1 {index}.png\n\n" for index in range(3)
        ),
        "sparse/points3D.txt": "",
        "stereo/patch-match.cfg": "1.png\n0.png, 2.png\n",
    }
    for folder in "sparse", "stereo/depth_maps", "stereo/normal_maps":
        (tmp_path / folder).mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    options = pycolmap.PatchMatchOptions(
        depth_min=2, depth_max=10, window_radius=2, num_iterations=2, num_samples=4
    )
    options.geom_consistency = options.filter = False
    pycolmap.patch_match_stereo(tmp_path, options=options)
    depths = pycolmap.DepthMap()
    depths.read(tmp_path / "stereo/depth_maps/1.png.photometric.bin")
    inner = depths.to_array()[2:-2, 2:-2]
    assert (np.abs(inner / DEPTH - 1) < 0.05).mean() > 0.9
