"""The two-round identity filter of the disguise paper."""

from collections.abc import Callable

import numpy as np

from faceguise.faces.store import FaceSet
from faceguise.recognition.recogniser import Recogniser


def two_rounds(
    real: FaceSet, pool: FaceSet, fit_judge: Callable[[FaceSet], Recogniser], first_judge: Recogniser | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """For each image, the round that kept it (0 for neither), and the last judge's confidence in its person.

    A judge fitted on real photos keeps what it names correctly. A second one, fitted with those added, tries
    the rejects again. The first is the same for every pool, so it may be given.
    """
    kept_in, confidence = np.zeros(len(pool), int), np.zeros(len(pool))
    for number in (1, 2):
        waiting = np.flatnonzero(kept_in == 0)
        if not len(waiting) or (number == 2 and not kept_in.any()):
            break
        judge = first_judge if first_judge and number == 1 else fit_judge(FaceSet.join([real, pool[kept_in > 0]]))
        named, confidence[waiting] = judge.test(pool[waiting])
        kept_in[waiting[named]] = number
    return kept_in, confidence
