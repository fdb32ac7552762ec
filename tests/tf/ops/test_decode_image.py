import contextlib
import struct
import zlib

import numpy as np
import tensorflow as tf

import flexor
from support.data import i32, random, strings, values
from support.harness import Refused, Row, build_graph, load_graph, rows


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


def inked_jpeg(adobe):
    """One block of one CMYK colour. Each Huffman table has the one code 0: for 8 bits of level, and for the end."""

    def segment(marker, *data):
        return bytes([0xFF, marker, 0, len(data) + 2, *data])

    bits = "".join(f"0{level:08b}0" for level in [200, 40, 130, 250])
    return b"".join(
        [
            b"\xff\xd8",
            segment(0xEE, *b"Adobe", 0, 100, 0, 0, 0, 0, 0) if adobe else b"",
            segment(0xDB, 0, *[2] * 64),
            segment(0xC0, 8, 0, 3, 0, 5, 4, *(byte for ink in range(4) for byte in (ink, 0x11, 0))),
            segment(0xC4, 0x00, 1, *[0] * 15, 8, 0x10, 1, *[0] * 15, 0),
            segment(0xDA, 4, *(byte for ink in range(4) for byte in (ink, 0)), 0, 63, 0),
            int(bits, 2).to_bytes(5, "big"),
            b"\xff\xd9",
        ]
    )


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
    for other in [png(2, 8), inked_jpeg(adobe=True), inked_jpeg(adobe=False)]:
        yield Row(contents=strings(other))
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


@rows("ExtractJpegShape")
def test_jpeg_shape(op):
    yield Row(contents=strings(jpeg()))
    yield Row(contents=strings(jpeg(1)), output_type=tf.int64)
    yield Refused(contents=strings(b"text"))


def test_damaged_files_fail_cleanly():
    graph, _, outputs = build_graph("DecodeImage", Row(contents=strings(b"")), ranked=True)
    model = load_graph(graph.as_graph_def(), inputs=["contents:0"], outputs=outputs)
    for file in [jpeg(), jpeg(progressive=True), png(6, 16)] * 100:
        damaged = np.frombuffer(file, np.uint8).copy()
        damaged[random.integers(min(len(file), 700), size=2)] = random.integers(32, size=2)
        with contextlib.suppress(flexor.Error):
            assert model({"contents:0": strings(damaged.tobytes())})[outputs[0]].ndim == 3
