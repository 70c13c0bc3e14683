"""Pillow's results are the same from the cache, which later processes share."""

import subprocess
import sys

SOURCE = """
import hashlib, io, sys
from simdesk_fakes.on_import import patch_on_import
from simdesk_fakes.shortcuts import pillow_cache
patch_on_import(pillow_cache.PATCHES)
pillow_cache.use_folder(sys.argv[1])
from PIL import Image, ImageDraw, PngImagePlugin

def png(image, **options):
    image.save(file := io.BytesIO(), "PNG", **options)
    return file.getvalue()

def frame(dot):
    image = Image.linear_gradient("L").resize((500, 300)).convert("RGB")
    image.putpixel((dot, 0), (255, 0, 0))
    return Image.open(io.BytesIO(png(image, dpi=(72, 72))))

text = PngImagePlugin.PngInfo()
text.add_text("a", "b")
results = []
for dot in (1, 2, 1):
    for mode in ("", "RGBA", "P"):
        for arguments in [((400, 260),), ((400, 260), Image.NEAREST), ((400, 261),)]:
            resized = (frame(dot).convert(mode) if mode else frame(dot)).resize(*arguments)
            results += [resized.info, png(resized), png(resized, compress_level=1), png(resized, pnginfo=text)]
            ImageDraw.Draw(resized).line((0, 0, 9, dot), "blue")
            results.append(png(resized))
    (opened := Image.open(io.BytesIO(png(frame(dot))))).thumbnail((400, 400))
    results.append(png(opened))
print(hashlib.sha256(repr(results).encode()).hexdigest())
"""


def digest_of_results(folder):
    return subprocess.run([sys.executable, "-c", SOURCE, folder], capture_output=True, check=True).stdout


def test_results_are_the_same_when_computed_when_kept_and_when_read_back(tmp_path):
    expected = digest_of_results("")
    assert digest_of_results(tmp_path) == expected
    files = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    assert digest_of_results(tmp_path) == expected
    assert len(files) > 20 and files == {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
