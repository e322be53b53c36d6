"""From training cells to cut-points, codebooks and the encoding of each column."""
