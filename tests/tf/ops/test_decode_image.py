import struct
import zlib

import numpy as np
import tensorflow as tf

from support.data import i32, random, strings, values
from support.harness import Refused, Row, rows


def png(colour_type, depth, interlaced=False, **chunks):
    """A file of 5 by 7 random pixels; or, interlaced, of 2 by 2."""

    def chunk(name, data):
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))

    bits = depth * {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[colour_type]
    size, widths = ((2, 2), [1, 1, 2]) if interlaced else ((7, 5), [7] * 5)
    lines = b"".join(b"\0" + random.bytes((width * bits + 7) // 8) for width in widths)
    parts = dict(IHDR=struct.pack(">IIBBBBB", *size, depth, colour_type, 0, 0, interlaced), **chunks)
    parts |= {"IDAT": zlib.compress(lines), "IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(name.encode(), data) for name, data in parts.items())


def jpeg(channels=3, **options):
    return tf.io.encode_jpeg(values("uint8", 37, 43, channels, high=256), **options).numpy()


@rows("DecodePng")
def test_png(op):
    palette = random.bytes(48)
    files = [png(kind, depth) for kind in [0, 2, 4, 6] for depth in [8, 16]]
    files += [
        png(0, 8, tRNS=b"\0\7"),
        png(3, 4, PLTE=palette, tRNS=b"\xff"),
        png(3, 8, PLTE=palette * 16),
        png(3, 4, PLTE=palette, tRNS=b"\0\x80"),
    ]
    for file in [*files, png(2, 8, interlaced=True)]:
        for channels, dtype in [(0, tf.uint8), (0, tf.uint16), (1, tf.uint8), (3, tf.uint16), (4, tf.uint8)]:
            yield Row(contents=strings(file), channels=channels, dtype=dtype).only("dynamic")
    # TensorFlow gives a file of few bits the alpha 2 ** bits - 1, which is nearly transparent.
    faint = png(0, 2)
    opaque = np.pad(tf.io.decode_png(faint, 3), [(0, 0), (0, 0), (0, 1)], constant_values=255)
    yield Row(contents=strings(faint), channels=4).giving(opaque)
    yield Row(contents=strings(jpeg()))
    for broken in [b"", b"not an image", files[0][:20], files[0][:-20], files[0][:45] + b"\0" + files[0][46:]]:
        yield Refused(contents=strings(broken))
    yield Refused(contents=strings(files[0]), channels=2)
    yield Refused(contents=strings([files[0]] * 2))


def same_top(ours, theirs):
    assert ours[0].shape == theirs[0].shape
    assert np.array_equal(ours[0][:16], theirs[0][:16])


@rows("DecodeJpeg")
def test_jpeg(op):
    for file in [jpeg(), jpeg(1), jpeg(progressive=True), jpeg(chroma_downsampling=False)]:
        for channels in [0, 1, 3]:
            yield Row(contents=strings(file), channels=channels).only("dynamic")
    file = jpeg()
    for options in [{"ratio": 2}, {"ratio": 8}, {"fancy_upscaling": False}, {"dct_method": "INTEGER_ACCURATE"}]:
        yield Row(contents=strings(file), **options)
    yield Row(contents=strings(png(2, 8)))
    yield Row(contents=strings(file[:-300]), try_recover_truncated=True).judged_by(same_top)
    for options in [{"ratio": 3}, {"channels": 4}, {"dct_method": "FLOAT"}]:
        yield Refused(contents=strings(file), **options)
    for length in [3, 100, len(file) - 300]:
        yield Refused(contents=strings(file[:length]))


@rows("DecodeAndCropJpeg")
def test_cropped_jpeg(op):
    file = strings(jpeg(chroma_downsampling=False))
    for window in [[0, 0, 37, 43], [9, 17, 5, 20]]:
        yield Row(contents=file, crop_window=i32(window))
    for window in [[0, 0, 38, 43], [-1, 0, 5, 5], [0, 0, 0, 5], [0, 0, 5, -1], [0, 0, 5]]:
        yield Refused(contents=file, crop_window=i32(window))


@rows("DecodeImage")
def test_any_image(op):
    for file in [jpeg(), png(6, 8), png(0, 16)]:
        for dtype in [np.uint8, np.uint16, np.float32]:
            yield Row(contents=strings(file), dtype=dtype, channels=3)
    yield Refused(contents=strings(b"text"))
