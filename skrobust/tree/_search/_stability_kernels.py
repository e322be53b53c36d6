"""Clean accuracy and stability of a genome, which Meta Silvae selects on."""

import numpy as np

from skrobust._support import kernel
from skrobust.tree._search._bit_kernels import at_most, weight_of
from skrobust.tree._search._genome_kernels import COLUMN, CUT, LABEL, LEAF
from skrobust.tree._search._rows import BinnedRows


@kernel
def assess(genome: np.ndarray, rows: BinnedRows) -> tuple[np.ndarray, np.ndarray, int]:
    """Label each leaf by its clean rows.

    Return that genome, the leaves' clean weight per class (zero at splits), and the weight of the
    rows that can reach leaves of two labels. The genome must have no dead branch.
    """
    n_classes, n_words = rows.others.shape
    genome, counts = genome.copy(), np.zeros((len(genome), n_classes))
    # For each pending node, the rows that are there when clean, and those that can get there.
    here = np.empty((len(genome) // 2 + 1, n_words), np.uint64)
    can_come, scratch = np.empty_like(here), np.empty(n_words, np.uint64)
    here[0] = can_come[0] = ~np.uint64(0)
    can_get = np.zeros((n_classes, n_words), np.uint64)
    top = 0
    for node in range(len(genome)):
        column, cut = genome[node, COLUMN], genome[node, CUT]
        if column != LEAF:
            for word in range(n_words):
                goes_left = at_most(rows.clean, column, word, cut)
                here[top + 1, word] = here[top, word] & goes_left
                here[top, word] &= ~goes_left
                can_left = at_most(rows.lowest, column, word, cut)
                can_come[top + 1, word] = can_come[top, word] & can_left
                can_come[top, word] &= ~at_most(rows.highest, column, word, cut)
            top += 1
            continue
        for label in range(n_classes):
            for word in range(n_words):
                scratch[word] = here[top, word] & ~rows.others[label, word]
            counts[node, label] = weight_of(scratch, rows.weight_bits)
            if counts[node, label] > counts[node, genome[node, LABEL]]:
                genome[node, LABEL] = label
        for word in range(n_words):
            can_get[genome[node, LABEL], word] |= can_come[top, word]
        top -= 1
    for word in range(n_words):
        once = twice = np.uint64(0)
        for label in range(n_classes):
            twice |= once & can_get[label, word]
            once |= can_get[label, word]
        scratch[word] = twice
    return genome, counts, weight_of(scratch, rows.weight_bits)
