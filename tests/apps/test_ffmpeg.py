"""Debian's ffmpeg: its CUDA filters against those for the CPU, and what it is told of video units."""

import subprocess

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("proof")

SOURCE = "-f lavfi -i testsrc2=size=192x160:rate=4:duration=1,format=yuv420p"


def ffmpeg(arguments, check=True):
    command = ["ffmpeg", "-nostdin", "-v", "error", *arguments.split()]
    return subprocess.run(command, stdout=subprocess.PIPE, check=check)


def frames(filters):
    # Some filters use their device after `hwupload_cuda` has freed it, so ffmpeg must own it.
    device = "-init_hw_device cuda" if "hwupload" in filters else ""
    raw = ffmpeg(f"{device} {SOURCE} -vf {filters} -f rawvideo -").stdout
    return np.frombuffer(raw, np.uint8).astype(int)


@pytest.mark.parametrize(
    ("on_gpu", "on_cpu"),
    [
        ("scale_cuda=384:320:interp_algo=nearest", "scale=384:320:flags=neighbor"),
        ("scale_cuda=format=nv12", "format=nv12"),
        ("thumbnail_cuda=4", "thumbnail=4"),
        ("transpose_cuda=clock", "transpose=clock"),
        ("pad_cuda=256:192:32:16:black", "pad=256:192:32:16:black"),
    ],
)
def test_a_filter(on_gpu, on_cpu):
    layout = "nv12" if "nv12" in on_gpu else "yuv420p"
    result = frames(f"hwupload,{on_gpu},hwdownload,format={layout}")
    np.testing.assert_array_equal(result, frames(on_cpu))


def test_deinterlacing():
    def inside(filters):
        # The two filters differ at the picture's edges, and in which frames they blend later on.
        return frames(f"{filters},crop=176:144,trim=end_frame=1")

    result = inside("hwupload,bwdif_cuda,hwdownload,format=yuv420p")
    np.testing.assert_array_equal(result, inside("bwdif=send_frame"))


@pytest.mark.refused
def test_a_missing_nvenc_is_named(capfd):
    assert ffmpeg(f"{SOURCE} -c:v h264_nvenc -f null -", check=False).returncode != 0
    assert "not supported: NVENC" in capfd.readouterr().err


@pytest.mark.refused
def test_a_missing_nvdec_is_named_and_the_cpu_decodes(tmp_path, capfd):
    ffmpeg(f"{SOURCE} -c:v mpeg2video {tmp_path}/video.mkv")
    decode = f"-i {tmp_path}/video.mkv -f rawvideo -"
    assert ffmpeg(f"-hwaccel cuda {decode}").stdout == ffmpeg(decode).stdout
    assert "not supported: NVDEC" in capfd.readouterr().err
