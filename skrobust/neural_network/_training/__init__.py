"""From encoded rows to trained weights: batches, the adversary, and the skorch loop."""
