"""One run of the whole search: seeds, local search, coevolution, and a last polish."""

from operator import methodcaller
from typing import Any

import numpy as np

from skrobust._support import Clock, ThreadMap
from skrobust.tree._coevolution._algorithm import Coevolution
from skrobust.tree._search._local_search import SearchSpace, Walk, plan_steps

_PRESSURES = (3.0, 1.5, 0.0, 0.7)
_LARGE_WORK = 2e9  # above it, two long walks beat four short ones
_LOCAL_SEARCH_TIME_SHARE = 0.75


def search_locally(
    space: SearchSpace,
    seeds: list[np.ndarray],
    effort: float,
    rng: np.random.Generator,
    thread_map: ThreadMap,
    clock: Clock,
    progress_bar: Any,
) -> list[np.ndarray]:
    """Return the ends of a few walks, from the best seeds and under different pressures."""
    work = space.default_work()
    pressures = _PRESSURES[: 2 if work > _LARGE_WORK else None]
    seeds = sorted(seeds, key=space.cost)
    walks = [
        Walk(space, seeds[number // 2 % len(seeds)], pressure, own_rng)
        for number, (pressure, own_rng) in enumerate(
            zip(pressures, rng.spawn(len(pressures)), strict=True)
        )
    ]
    n_steps, step_work = plan_steps(effort * work)
    if clock.limit is not None:  # finer steps, so that a short limit still sees the whole schedule
        n_steps, step_work = 4 * n_steps, step_work / 4
    clock = clock.share(_LOCAL_SEARCH_TIME_SHARE)
    progress_bar.total += n_steps
    for step in range(n_steps):
        progress = max(step / n_steps, clock.spent_share)
        if progress >= 1:
            break
        thread_map(methodcaller("step", progress, step_work), walks)
        progress_bar.update()
    return [walk.genome for walk in walks]


def coevolve(
    coevolution: Coevolution,
    max_generations: int,
    patience: int | None,
    clock: Clock,
    progress_bar: Any,
) -> list[dict[str, Any]]:
    """Run generations until a stop rule holds, and return their history."""
    history: list[dict[str, Any]] = []
    while len(history) < max_generations:
        history.append({**coevolution.step(), "seconds": clock.elapsed})
        progress_bar.set_postfix(fitness=history[-1]["best_fitness"], refresh=False)
        progress_bar.update()
        has_stalled = patience is not None and coevolution.generations_without_gain >= patience
        if has_stalled or clock.spent_share >= 1:
            break
    return history


def polish(coevolution: Coevolution, effort: float) -> None:
    """Re-optimise the nodes of the best tree, and let the result compete with it."""
    space = coevolution.game.objective.space
    _, work = plan_steps(effort * space.default_work())
    best = coevolution.best_trees(1)[0]
    coevolution.receive([space.annealed(best, work, coevolution.rng, heat=0)], [])
