"""How good the lists by user are on a live site: four weeks of a real log, lived step by step.

    python -m benchmarks.replay --data DIR [LOG[:FIRST_DAY]]...

DIR holds the files named in LOGS. The site builds each night, and refreshes before each step.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from math import log2
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import click
import polars as pl

from benchmarks.quality import HOUR, show_rows
from openslopeone import OpenSlopeOne
from openslopeone.inputs import Id

LOGS = {  # the file, the first day, and the hours in a step
    "deskdrop": ("events.csv.gz", "2016-08-04", 6),
    "tmall": ("events.csv.gz", "2013-06-18", 24),
    "online-retail": ("online-retail.csv.gz", "2011-11-11", 24),
}
DAY, DAYS, PLACES = 24 * HOUR, 28, 10
TIME_SCALES = 6, 72, 480  # the hours over which the plain lists fade
USER, TIME = pl.col("user_id"), pl.col("time")


@click.command(help=__doc__)
@click.option("--data", required=True, type=click.Path(exists=True, path_type=Path))
@click.argument("logs", nargs=-1)
def main(data: Path, logs: tuple[str, ...]) -> None:
    rows = []
    for name, _, day in (each.partition(":") for each in logs or LOGS):
        file, usual_day, hours = LOGS[name]
        start = datetime.fromisoformat(day or usual_day).replace(tzinfo=UTC)
        with TemporaryDirectory() as folder:
            oso = OpenSlopeOne(f"sqlite:///{folder}/site.db", values="events")
            gains = replay(oso, read_log(data / name / file), int(start.timestamp()), hours)
        figures = {way: fmean(each) for way, each in gains.items()}
        ours, plain = figures.pop("ours"), max(figures, key=figures.__getitem__)
        rows.append(
            {"log": name, "from": start.date(), "openslopeone": ours}
            | {"best plain list": figures[plain], "which": plain, "lists": len(gains["ours"])}
        )
    show_rows("A live site: nDCG@10", rows)


def read_log(path: Path) -> pl.DataFrame:
    """Of Online Retail, the known customers' purchases, each once in its order."""
    log = pl.read_csv(path, infer_schema_length=None)
    if "InvoiceNo" in log.columns:
        log = log.filter(pl.col("Quantity") > 0).select(
            user_id=pl.col("CustomerID").cast(pl.Int64),
            item_id="StockCode",
            kind=pl.lit("purchase"),
            basket="InvoiceNo",
            time=pl.col("InvoiceDate").str.to_datetime().dt.epoch("s").min().over("InvoiceNo"),
        )
        log = log.drop_nulls("user_id").unique(["basket", "item_id"], maintain_order=True)
    return log.sort("time", maintain_order=True)


def replay(oso: OpenSlopeOne, log: pl.DataFrame, start: int, hours: int) -> dict[str, list[float]]:
    """Each way's nDCG for each returning user who chooses something new in a step."""
    purchases = log.filter(kind="purchase")
    choices, gains, built = log if purchases.is_empty() else purchases, defaultdict(list), 0
    oso.import_ratings(log.filter(start > TIME))
    for now in range(start, start + DAYS * DAY, hours * HOUR):
        in_step, past = TIME.is_between(now, now + hours * HOUR, "left"), log.filter(now > TIME)
        if log.filter(in_step).is_empty():
            continue
        if now - built >= DAY:
            oso.build()
            built = now
        oso.refresh()
        votes = past.unique(["user_id", "item_id"], keep="first")
        hot = {pace: by_faded_count(votes, now, pace) for pace in TIME_SCALES}
        for (user,), chosen in choices.filter(in_step).group_by(USER):
            own = past.filter(user == USER)
            done = set(choices.filter(user == USER, now > TIME)["item_id"])
            if len(own) and (wanted := set(chosen["item_id"]) - done):
                ours = [row.item_id for row in oso.get_recommended_items_by_user(user, PLACES)]
                gains["ours"].append(ndcg(ours, wanted))
                for way, items in plain_lists(own, hot, now):
                    gains[way].append(ndcg([item for item in items if item not in done], wanted))
        oso.import_ratings(log.filter(in_step))
    return gains


def plain_lists(
    own: pl.DataFrame, hot: dict[int, list[Id]], now: int
) -> Iterator[tuple[str, list[Id]]]:
    for pace, items in hot.items():
        yield f"hot, {pace} h", items
        yield f"own first, {pace} h", list(dict.fromkeys(by_faded_count(own, now, pace) + items))


def by_faded_count(events: pl.DataFrame, now: int, hours: int) -> list[Id]:
    counts = events.group_by("item_id").agg(count=((TIME - now) / (hours * HOUR)).exp().sum())
    return counts.sort("count", "item_id", descending=[True, False])["item_id"].to_list()


def ndcg(items: list[Id], wanted: set[Id]) -> float:
    worth = [1 / log2(place + 2) for place in range(PLACES)]
    found = sum(gain for gain, item in zip(worth, items, strict=False) if item in wanted)
    return found / sum(worth[: len(wanted)])


if __name__ == "__main__":
    main()
