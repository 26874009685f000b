"""Rings of spammers in made-up shops: about 5,000 raters, no times, mostly five stars.

    python -m benchmarks.ratings_shops

It prints the percentage of spammers that are ever quarantined, and of honest raters, for each order of rows.
"""

from collections.abc import Callable

import click
import pandas as pd

from tests.support.raters import ever_quarantined, run
from tests.support.shops import Shop

SPAMMERS = 1900


def infested(shop: Shop, members: tuple[int, int], items: Callable[[int], int], disguise: float = 0) -> Shop:
    """Add rings whose sizes lie in a range, until there are enough spammers."""
    wanted = len(shop.profiles) + SPAMMERS
    while len(shop.profiles) < wanted:
        size = int(shop.rng.integers(*members, endpoint=True))
        shop.ring(size, items(size), min(0.7 * items(size), 10), disguise=disguise)
    return shop


SHOPS: dict[str, Callable[[Shop], Shop]] = {
    "rings of 3 to 7": lambda shop: infested(shop.customers(3000), (3, 7), lambda _: 6),
    "rings of 5 to 40": lambda shop: infested(shop.customers(3000), (5, 40), lambda _: 14),
    "crowds of 60 to 300": lambda shop: infested(shop.customers(3000), (60, 300), lambda size: size),
    "one crowd": lambda shop: shop.customers(3000).ring(SPAMMERS, 600, 10),
    "disguised rings, fans": lambda shop: infested(shop.customers(3000, 0.3), (5, 40), lambda _: 14, 0.7),
    "fans": lambda shop: shop.customers(5000, fans=0.3),
    "niches": lambda shop: shop.specialists(5000),
}


@click.command(help=__doc__)
@click.option("--seed", type=int, default=1)
def main(seed: int) -> None:
    scores = {}
    for name, build in SHOPS.items():
        shop = build(Shop(seed))
        for order in ("user", "item", "random"):
            rows = shop.rows(order)
            _, judged = run([(0, *row) for row in rows], timed=False)
            users = pd.Series(sorted({row[0] for row in rows}))
            quarantined, spam = users.isin(ever_quarantined(judged)), users.str.startswith("spam")
            scores[name, order] = {"named": quarantined[spam].mean(), "accused": quarantined[~spam].mean()}
    click.echo((100 * pd.DataFrame(scores).T).round(2).to_string(na_rep=""))


if __name__ == "__main__":
    main()
