"""What the tree learners share: binned rows, trees as small arrays, and ways to improve them.

A learner turns its input into a `TrainingSet`, bins that into `BinnedRows` under a `Grid`, searches
over genomes (see `_genome`), and converts the winner into a `Tree` with `finish`.
"""
