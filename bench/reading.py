"""The floor of work that memory bounds: the time for a worker's threads to fetch each cache line of some arrays."""

import ctypes
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import race


def reading(arrays: list[np.ndarray]) -> Callable[[], Any]:
    read = ctypes.CDLL(f"{os.environ['FLEXOR_BUILD']}/bench/libread_memory.so").read_memory
    read.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
    pool, shares = (
        ThreadPoolExecutor(race.threads),
        zip(*(np.array_split(x.ravel(), race.threads) for x in arrays), strict=True),
    )
    places = [[(part.ctypes.data, part.nbytes) for part in share] for share in shares]

    def read_share(share: list[tuple[int, int]]) -> None:
        for place in share:
            read(*place)

    def read_all() -> None:
        others = pool.map(read_share, places[1:])
        read_share(places[0])
        list(others)

    return read_all
