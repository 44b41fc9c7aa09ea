import threading
import weakref

import numpy as np

from mosaics.engine import work


def test_a_finished_call_keeps_no_array_while_the_pool_is_busy():
    release = threading.Event()
    for _ in range(work.THREADS):
        work._POOL.submit(release.wait)
    try:
        made = [weakref.ref(array) for array in work.in_parallel(np.zeros, [1, 2, 3])]
        assert [array() for array in made] == [None] * 3
    finally:
        release.set()
