"""Training in rounds.

What the judge believes decides what it learns, and so what its features say later. Each round's
examples are therefore made with the last round's model at work (Ross, Gordon and Bagnell, 2011).
"""

import warnings
from collections.abc import Sequence

import numpy as np

from sentinel.stats.network import Network
from training.chance import spread
from training.examples import Examples, examples_of, joined
from training.fit import believing_network, fit
from training.invented import invent
from training.recording import Recording
from training.scenes import stage
from training.variations import excerpt, varied

# Scenes from each site, in each round.
ROUNDS = (15, 45, 70, 220)
# The networks that are averaged in the last round. One is enough to make examples with.
_MEMBERS = 4
# For each scene from a site, there are this many from invented fleets.
_INVENTED_SHARE = 1.3
_SITE_READINGS, _INVENTED_READINGS = (6000, 60_000), (4000, 25_000)


def make_examples(
    sites: Sequence[list[Recording]], network: Network, scenes: int, seed: Sequence[int]
) -> Examples:
    random, parts = np.random.default_rng(seed), []
    others = [recording for site in sites for recording in site if recording.comparable]
    # A source or a round may be empty, which is no fault here.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        for site in sites:
            for number in range(scenes):
                part = excerpt(site[number % len(site)], random, int(spread(random, *_SITE_READINGS)))
                clean = varied(part, others[random.integers(len(others))], random)
                parts.append(examples_of(stage(clean, random), network, random))
        for _ in range(int(_INVENTED_SHARE * scenes * max(len(sites), 1))):
            clean = invent(random, int(spread(random, *_INVENTED_READINGS)))
            parts.append(examples_of(stage(clean, random), network, random))
    return joined(parts)


def train(sites: Sequence[list[Recording]], seed: int, rounds: Sequence[int] = ROUNDS) -> Network:
    network, made = believing_network(), []
    for number, scenes in enumerate(rounds):
        made.append(make_examples(sites, network, scenes, (seed, number)))
        network = fit(joined(made[-2:]), seed, _MEMBERS if number == len(rounds) - 1 else 1)
    return network
