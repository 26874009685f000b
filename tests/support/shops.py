"""Made-up reviews of a shop: no times, mostly five stars, and most items rated once.

A row is (user, item, rating). Spammers' names begin with `spam`.
"""

import numpy as np
from scipy.stats import norm

# Where a standard normal opinion passes from one star to the next: 62% of ratings are fives.
_CUTS = norm.ppf([0.04, 0.065, 0.15, 0.38]) * 1.17
_BEST_SELLERS, _SERIES, _NICHE_ITEMS = 3000, 150, 150


def _by_rank(count, head):
    chances = 1 / (np.arange(count) + head)
    return chances / chances.sum()


class Shop:
    def __init__(self, seed=1):
        self.rng = np.random.default_rng(seed)
        self.profiles, self._quality = [], {}
        self._popularity = _by_rank(_BEST_SELLERS, 8)

    def _size(self):
        return int(np.clip(self.rng.lognormal(1.9, 0.8), 1, 250))

    def _opinions(self, items, habit):
        quality = [self._quality.setdefault(item, self.rng.normal(0, 0.5)) for item in items]
        stars = 1 + np.searchsorted(_CUTS, self.rng.normal(quality, 0.8) + habit)
        return dict(zip(items, stars.tolist(), strict=True))

    def _purchases(self, count, habit):
        known = self.rng.choice(_BEST_SELLERS, self.rng.binomial(count, 0.35), p=self._popularity)
        rest = self.rng.integers(_BEST_SELLERS, 25_000, count - len(known))
        return self._opinions([f"thing-{number}" for number in (*known, *rest)], habit)

    def _add(self, kind, ratings):
        name, pairs = f"{kind}-{len(self.profiles)}", list(ratings.items())
        self.profiles.append([(name, *pairs[at]) for at in self.rng.permutation(len(pairs))])

    def customers(self, count, fans=0.0):
        """The share `fans` also buy most volumes of a well-liked series, and mostly rate them all alike."""
        rng, chances = self.rng, _by_rank(_SERIES, 3)
        for _ in range(count):
            habit = rng.normal(0, 0.7)
            ratings = self._purchases(self._size(), habit)
            if rng.random() < fans:
                series = rng.choice(_SERIES, p=chances)
                volumes = [f"series-{series}-{n}" for n in range(3 + series % 6) if rng.random() < 0.8]
                liked = self._opinions(volumes, habit + 0.3)
                alike = volumes and rng.random() < 0.7
                ratings |= dict.fromkeys(volumes, liked[volumes[0]]) if alike else liked
            self._add("user", ratings)
        return self

    def specialists(self, count, niches=40):
        """Each buys only within one niche."""
        chances = _by_rank(_NICHE_ITEMS, 5)
        for niche in self.rng.integers(niches, size=count):
            bought = self.rng.choice(_NICHE_ITEMS, self._size(), p=chances)
            self._add("user", self._opinions([f"niche-{niche}-{n}" for n in bought], self.rng.normal(0, 0.6)))
        return self

    def ring(self, members, items, each, votes=(5, 4), disguise=0.0):
        """Each member rates about `each` of the ring's items, one in ten with the second vote, and
        `disguise` times as many others as a customer would.
        """
        rng, name = self.rng, f"ware-{len(self.profiles)}"
        chances = rng.lognormal(0, 0.7, items)
        for _ in range(members):
            count = int(np.clip(rng.poisson(each), 3, items))
            wares = rng.choice(items, count, replace=False, p=chances / chances.sum())
            ratings = {f"{name}-{ware}": votes[int(rng.random() < 0.1)] for ware in wares}
            self._add("spam", ratings | self._purchases(rng.poisson(disguise * count), 0.3))
        return self

    def rows(self, order="user"):
        """In `user` or `item` order, with the names themselves shuffled, or in `random` order."""
        rows = [row for at in self.rng.permutation(len(self.profiles)) for row in self.profiles[at]]
        if order == "user":
            return rows
        rows = [rows[at] for at in self.rng.permutation(len(rows))]
        places = {item: place for place, (_, item, _) in enumerate(rows)}
        return sorted(rows, key=lambda row: places[row[1]]) if order == "item" else rows
