"""Peers share one process, and the idle threads of some spin for up to 200 ms, which would slow whoever comes next."""

import time

NAP_SECONDS, MOST_NAPS = 0.005, 80


def wait_for_quiet() -> None:
    for _ in range(MOST_NAPS):
        before = time.process_time()
        time.sleep(NAP_SECONDS)
        if time.process_time() - before < NAP_SECONDS / 10:
            return
