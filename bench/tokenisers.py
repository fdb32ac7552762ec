"""Times exported tokenisers beside tensorflow-text, on the manual's own lines. Usage: tokenisers.py [THREADS]"""

import io
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import sentencepiece
import tensorflow as tf
import tensorflow_text as text

import flexor

ROOT = Path(__file__).resolve().parent.parent
ROUNDS, BATCH, PIECES = 80, 1000, 4000


def tokenisers(lines: list[str], folder: Path) -> dict[str, Any]:
    written = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=written, vocab_size=PIECES, hard_vocab_limit=False, minloglevel=2
    )
    model = written.getvalue()
    processor = sentencepiece.SentencePieceProcessor(model_proto=model)
    pieces = [processor.id_to_piece(index).lower().strip("▁") for index in range(processor.vocab_size())]
    words = list(dict.fromkeys(["[UNK]", *(mark + piece for piece in pieces if piece for mark in ("", "##"))]))
    (folder / "words.txt").write_text("\n".join(words))
    return {
        "BertTokenizer": text.BertTokenizer(str(folder / "words.txt"), lower_case=True),
        "FastBertTokenizer": text.FastBertTokenizer(words, lower_case_nfd_strip_accents=True),
        "FastWordpieceTokenizer": text.FastWordpieceTokenizer(words),
        "SentencepieceTokenizer": text.SentencepieceTokenizer(model),
        "FastSentencepieceTokenizer": text.FastSentencepieceTokenizer(model),
        "WhitespaceTokenizer": text.WhitespaceTokenizer(),
        "UnicodeScriptTokenizer": text.UnicodeScriptTokenizer(),
    }


def export(tokeniser: Any, folder: Path) -> None:
    def serve(x: tf.Tensor) -> dict[str, tf.Tensor]:
        tokens = tokeniser.tokenize(x)
        values = tokens.flat_values
        # Making a Python object of each word would take longer than finding it.
        return {"values": tf.strings.length(values) if values.dtype == tf.string else values, "rows": tokens.row_splits}

    module = tf.Module()
    module.tokeniser = tokeniser
    tf.saved_model.save(module, folder, tf.function(serve, [tf.TensorSpec([None], tf.string, "x")], autograph=False))


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def compare(folder: Path, x: Any) -> str:
    """TensorFlow is given a tensor that is made already, and Flexor an array that it must convert."""
    ours, theirs, tensor = flexor.load(folder), tf.saved_model.load(folder), tf.constant(x)
    serve = theirs.signatures["serving_default"]
    for name, expected in serve(x=tensor).items():
        np.testing.assert_array_equal(ours(x=x)[name], expected)
    times = [(seconds_of(lambda: ours(x=x)), seconds_of(lambda: serve(x=tensor))) for _ in range(ROUNDS)]
    return " | ".join(f"{1000 * each:.3f}" for each in np.min(times, axis=0))


def main(threads: int) -> None:
    flexor.set_threads(threads)
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(threads)
    lines = [
        line for page in sorted(ROOT.glob("docs/*.md")) for line in page.read_text().splitlines() if len(line) > 40
    ]
    batch = np.array([line.encode() for line in lines[:BATCH]], object)
    print(f"\nMilliseconds a call. The {BATCH:,} lines have {sum(map(len, batch)):,} bytes.\n")
    print(f"| tokeniser | one line: Flexor | tensorflow-text | {BATCH:,} lines: Flexor | tensorflow-text |")
    print("|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, tokeniser in tokenisers(lines, Path(scratch)).items():
            export(tokeniser, folder := Path(scratch) / name)
            print(f"| `{name}` | {compare(folder, batch[:1])} | {compare(folder, batch)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1)
