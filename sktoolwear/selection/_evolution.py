"""The genetic search over masks, on DEAP's operators."""

import random
import threading
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace

import numpy as np
from deap import algorithms, base, tools

# DEAP draws from the global generator, so searches in threads take turns to breed.
_GENERATOR_LOCK = threading.Lock()


class _Fitness(base.Fitness):
    """The score, and then, between equal scores, the fewer features."""

    weights = (1.0, -1.0)


class _Individual(bytearray):
    """One byte a feature. DEAP's `creator` would make a global class, which does not pickle."""

    def __init__(self, genes: bytes | bytearray) -> None:
        super().__init__(genes)
        self.fitness = _Fitness()


def _as_mask(genes: bytes | bytearray) -> np.ndarray:
    """Return a view of the genes, through which an individual can be changed."""
    return np.frombuffer(genes, dtype=bool)


class Evolution:
    """One search. `scores` maps every mask that was tried, as bytes, to its score."""

    def __init__(
        self,
        score_masks: Callable[[list[np.ndarray]], list[float]],
        max_features: int,
        rng: np.random.RandomState,
    ) -> None:
        self.score_masks = score_masks
        self.max_features = max_features
        self.rng = rng
        self.scores: dict[bytes, float] = {}
        self.history: dict[str, list] = {}

    def run(self, masks: np.ndarray, n_generations: int, crossover: float, mutation: float) -> None:
        """Evolve from the population `masks`."""
        population = [_Individual(mask.tobytes()) for mask in masks]
        for generation in range(n_generations + 1):
            if generation:
                population = self._breed(population, crossover, mutation)
            self._evaluate(population)
            (best,) = tools.selBest(population, 1)
            scores = [self.scores[bytes(one)] for one in population]
            record = {
                "generation": generation,
                "best_score": float(max(scores)),
                "mean_score": float(np.mean(scores)),
                "n_features": best.count(1),
                "n_evaluated": len(self.scores),
            }
            for name, value in record.items():
                self.history.setdefault(name, []).append(value)

    def fittest(self, count: int) -> np.ndarray:
        """Return the best distinct masks that were tried, best first."""
        ranked = sorted(self.scores, key=lambda genes: (-self.scores[genes], genes.count(1)))
        return np.array(list(map(_as_mask, ranked[:count])))

    def _breed(self, population: list, crossover: float, mutation: float) -> list:
        """Return the best individual, and the children of those that win a tournament."""
        operators = SimpleNamespace(
            clone=_Individual, mate=partial(tools.cxUniform, indpb=0.5), mutate=self._mutate
        )
        with _GENERATOR_LOCK:
            callers_state = random.getstate()
            random.seed(int(self.rng.randint(2**31)))
            try:
                parents = tools.selTournament(population, len(population) - 1, tournsize=3)
                children = algorithms.varAnd(parents, operators, crossover, mutation)
            finally:
                random.setstate(callers_state)
        return tools.selBest(population, 1) + children

    def _evaluate(self, population: list[_Individual]) -> None:
        for individual in population:
            self._repair(_as_mask(individual))
        new = [genes for genes in dict.fromkeys(map(bytes, population)) if genes not in self.scores]
        scores = self.score_masks(list(map(_as_mask, new)))
        if np.isnan(scores).any():
            raise ValueError(
                "A subset scored NaN. Most likely the scoring is undefined on a fold with one row "
                "or one class: use fewer folds, or another scoring."
            )
        self.scores.update(zip(new, scores, strict=True))
        for individual in population:
            individual.fitness.values = self.scores[bytes(individual)], individual.count(1)

    def _repair(self, mask: np.ndarray) -> None:
        kept = np.flatnonzero(mask)
        if len(kept) == 0:
            mask[self.rng.randint(len(mask))] = True
        elif len(kept) > self.max_features:
            mask[self.rng.choice(kept, len(kept) - self.max_features, replace=False)] = False

    def _mutate(self, individual: _Individual) -> tuple[_Individual]:
        # Flipping all bits at one rate would only ever add to a small subset.
        mask = _as_mask(individual)
        candidates = np.flatnonzero(mask == (self.rng.random() < 0.5))
        mask[self.rng.permutation(candidates)[: self.rng.geometric(0.6)]] ^= True
        return (individual,)
