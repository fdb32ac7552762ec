"""Strings for tests."""

from support.data import random, strings

TEXTS = strings(
    [
        "",
        " ",
        "a",
        "Hello, World!",
        "  two  words\t\n",
        "a,b,,c,",
        ",",
        b"nul\0 Inside",
        b"\xff\xfeBad \xe2\x82 \xed\xa0\x80 \xf0\x9f",
        "Über ΟΔΟΣ Straße 日本語 😀",
        "a rather longer text " * 9,
        "\v\fx\r",
    ]
)
NO_TEXTS = strings([])


def noise(count, longest, alphabet=None):
    """Strings of each length up to the longest in turn, made of any bytes or of the alphabet's items."""
    pieces = [bytes([byte]) for byte in range(256)] if alphabet is None else strings(alphabet).tolist()
    picks = [random.integers(len(pieces), size=index % (longest + 1)) for index in range(count)]
    return strings([b"".join(pieces[piece] for piece in pick) for pick in picks])
