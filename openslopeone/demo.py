"""A small generated record shop, for trying the engine with no data and no server."""

import random

from openslopeone.config import Settings
from openslopeone.facade import OpenSlopeOne

WORDS = {
    "jazz": ("Blue Midnight Smoky Uptown Velvet", "Quartet Sessions Standards Swing"),
    "metal": ("Iron Burning Black Savage Eternal", "Throne Legion Storm Anvil"),
    "folk": ("Willow Harvest Mountain River Cedar", "Ballads Road Hymns Lullabies"),
    "techno": ("Neon Binary Chrome Voltage Modular", "Pulse Circuit Warehouse Loops"),
    "classical": ("Winter Imperial Pastoral Moonlit Solemn", "Sonatas Concerto Preludes Suite"),
}
LISTENERS = 400
LISTENER = 0


def shop() -> tuple[OpenSlopeOne, list[tuple[str, int]]]:
    """A built engine in memory, whatever is configured, and LISTENER's titles and ratings."""
    chance = random.Random(1)
    albums = [
        (f"{first} {second} ({genre})", genre, chance.gauss(0, 0.5))
        for genre, (firsts, seconds) in WORDS.items()
        for first in firsts.split()
        for second in seconds.split()
    ]
    ratings = []
    for listener in range(LISTENERS):
        tastes = ["jazz", "folk"] if listener == LISTENER else chance.sample(list(WORDS), 2)
        for album, (_, genre, quality) in enumerate(albums):
            fond = genre in tastes
            if chance.random() < (0.2 if fond else 0.02):
                stars = round(chance.gauss((4.2 if fond else 2.0) + quality, 0.6))
                ratings.append((listener, album, min(5, max(1, stars))))

    engine = OpenSlopeOne(Settings(url="sqlite://", scale=(1, 5)))
    engine.import_ratings(ratings)
    engine.import_items((album, title) for album, (title, _, _) in enumerate(albums))
    engine.build()
    history = [(albums[album][0], stars) for user, album, stars in ratings if user == LISTENER]
    return engine, sorted(history, key=lambda rated: -rated[1])
