"""Work in pieces of bounded memory."""

from sklearn.utils import gen_batches


def batches(n_items: int, cells_per_item: int, max_cells: int) -> list[slice]:
    """Cut `n_items`, which may be none, into slices of about `max_cells` and at least one item."""
    return list(gen_batches(n_items, 1 + max_cells // cells_per_item)) if n_items else []
