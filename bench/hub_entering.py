"""In a worker: opens a way to run a model of the transformers suite, and holds its answers against TensorFlow's."""

from collections.abc import Callable

import hub_models
import hub_peers
import numpy as np
import race
from entering import agree

TOLERANCE = 1e-3
LEAST_COSINE = 0.9  # Narrow weights are expected to move an answer, but below this it is another one.
READING = "reading the weights"

# For each row, the call of each way that has answered it rightly.
calls: dict[int, dict[str, Callable[[], object]]] = {}


def is_narrow(way: str) -> bool:
    return race.contestant_of(way).endswith(("int8", "bfloat16"))


def only_array(result: object) -> np.ndarray:
    if isinstance(result, dict):
        result = list(result.values())
    (array,) = result if isinstance(result, list | tuple) else [result]
    return np.array(array)


def least_cosine(got: np.ndarray, want: np.ndarray) -> float:
    """Of the batch's rows."""
    return float(((got * want).sum(1) / np.linalg.norm(got, axis=1) / np.linalg.norm(want, axis=1)).min())


def steps_taken(tokens: np.ndarray, end: int) -> int:
    """Sequences that have ended are filled with their end token."""
    return int(np.flatnonzero((tokens != end).any(0)).max(initial=-1)) + 1


def judge(got: np.ndarray, want: np.ndarray, narrow: bool, end: int | None = None) -> float | str:
    """The cosine, or the share of tokens that are equal. For an answer that must not be timed, what is wrong.

    A narrow generator may choose other tokens, but must take as many steps.
    """
    if got.shape != want.shape:
        return f"a wrong answer: the shape {list(got.shape)}, and not {list(want.shape)}"
    if end is None:
        cosine = least_cosine(got, want)
        right = cosine >= LEAST_COSINE if narrow else agree(got, want, TOLERANCE)
        return cosine if right else f"a wrong answer, with a cosine of {cosine:.6f} to TensorFlow's"
    if steps_taken(got, end) != steps_taken(want, end):
        return f"{steps_taken(got, end)} tokens, and not {steps_taken(want, end)}"
    share = float((got == want).mean())
    return share if narrow or share == 1 else f"a wrong answer: {1 - share:.0%} of the tokens are not TensorFlow's"


def answer_of(name: str, row: int) -> np.ndarray:
    with np.load(hub_models.FOLDER / name / f"case{row}.npz") as arrays:
        return only_array([arrays[key] for key in arrays if key.startswith("out/")])


def enter(name: str, way: str, rows: list[int]) -> dict[int, float | str]:
    """Returns the verdict on each row, or the peer's error."""
    cases, verdicts = hub_peers.workload_of(name).cases, {}
    task = hub_models.MODELS[name].task
    end = hub_peers.settings_of(name)["end"] if task in hub_peers.DECODERS else None

    def attempt() -> None:
        runner = hub_peers.WAYS[way].open(name, race.threads)
        for row in rows:
            call, new = runner(cases[row]), slice(-hub_models.NEW_TOKENS if task == "generate" else 0, None)
            verdicts[row] = judge(only_array(call())[:, new], answer_of(name, row)[:, new], is_narrow(way), end)
            if isinstance(verdicts[row], float):
                calls.setdefault(row, {})[way] = call

    return dict.fromkeys(rows, race.own_error(attempt)) | verdicts


def first_token_of(way: str) -> str:
    return f"{way}, first token"


def enter_first_token(name: str, way: str, rows: list[int]) -> None:
    """For one of Flexor's ways that has been entered. What it takes beyond this is the cost of its steps."""
    runner = hub_peers.WAYS[way].open(name, race.threads, signature=hub_models.FIRST_TOKEN)
    for row, case in enumerate(hub_peers.workload_of(name).cases):
        if row in rows:
            call, whole = runner(case), only_array(calls[row][way]())
            np.testing.assert_array_equal(only_array(call()), whole[:, : 1 - hub_models.NEW_TOKENS])
            calls[row][first_token_of(way)] = call


def enter_reading(size: int, rows: list[int]) -> None:
    from reading import reading

    call = reading([np.ones(size, "uint8")])
    for row in rows:
        calls[row][READING] = call


def choose_row(row: int) -> None:
    race.entries.clear()
    race.entries.update({way: [call] for way, call in calls.get(row, {}).items()})
