"""How good the lists and predicted ratings are on public data, against baselines and libraries.

    python -m benchmarks.quality --data DIR [--chart PNG] [--only next|random|folds]

DIR holds the files named in NEXT_ACTION and RANDOM, and ml-100k's official folds.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import get_args

import click
import polars as pl
from tabulate import tabulate

from openslopeone import Evaluation, MethodResult, OpenSlopeOne, Split
from openslopeone.evaluation.measure import evaluate
from openslopeone.evaluation.peers import EASE
from openslopeone.evaluation.presenting import save_chart
from openslopeone.importing.interface import RatingFileOptions
from openslopeone.importing.read_ratings import read_ratings
from openslopeone.options import Method
from openslopeone.values import Values

NEXT_ACTION: list[tuple[Split, str, list[str], RatingFileOptions]] = [
    ("last", "amazon-beauty", ["events.csv.gz"], {}),
    ("last", "amazon-sports", ["events.csv.gz"], {}),
    ("last", "ml-1m", ["ratings.dat", "ratings.dat.gz"], {}),
    ("time", "ml-100k", ["u.data"], {}),
    ("time", "ml-latest-small", ["ratings.csv"], {}),
    ("time", "ml-1m", ["ratings.dat", "ratings.dat.gz"], {}),
    ("time", "diginetica", ["clicks.csv.gz"], {"user_column": "session_id"}),
    ("time", "online-retail", ["online-retail.csv.gz"], {}),
]
RANDOM: dict[str, tuple[Values, list[str]]] = {
    "ml-100k": ("ratings", ["u.data"]),
    "ml-1m": ("ratings", ["ratings.csv", "ratings.dat"]),
    "ml-latest-small": ("ratings", ["ratings.csv"]),
    "lastfm": ("plays", ["user_artists.dat"]),
}
FOLDS = ["u1", "u2", "u3", "u4", "u5"]
HOUR = 3600

Table = dict[str, dict[str, float]]  # by method, then by column


@click.command(help=__doc__)
@click.option("--data", required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--chart", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--only", type=click.Choice(["next", "random", "folds"]))
def main(data: Path, chart: Path | None, only: str | None) -> None:
    if only in (None, "next"):
        show_next_action(data)
    if only in (None, "random"):
        show_random(data, chart)
    if only in (None, "folds"):
        click.echo("Evaluating the ml-100k folds", err=True)
        rmse = table({name: fold(data / "ml-100k", name).methods for name in FOLDS}, "rmse")
        resources = {method: row | {"mean": fmean(row.values())} for method, row in rmse.items()}
        show("Ratings: RMSE on the official ml-100k folds", resources)


def show_next_action(data: Path) -> None:
    paths = [find(data / name, files) for _, name, files, _ in NEXT_ACTION]
    rows = []
    for path, (split, name, _, reading) in zip(paths, NEXT_ACTION, strict=True):
        click.echo(f"Evaluating {name}, split {split}", err=True)
        result = OpenSlopeOne().evaluate(
            as_in_papers(path) if split == "last" else path,
            reading=reading,
            split=split,
            test_size=0.1,
            methods=["neighbors", "trending", "popular"],
        )
        ours = result.methods[0]
        rows.append(
            {"data": name, "split": split}
            | {method.method: method.ndcg for method in result.methods}
            | {"returning": ours.returning_ndcg, "new": ours.new_ndcg}
            | {"lists": result.scored_lists, "returning users": result.returning_users}
            | {"new users": result.new_users}
        )
    show_rows("The next action: nDCG@10", rows)


def as_in_papers(path: Path) -> pl.DataFrame:
    """Every row as an event, with only each user's order kept. Ties keep the file's order."""
    log = read_ratings(path, values="events").log
    assert log is not None
    rows = log.sort("user", "time", maintain_order=True)
    later = pl.int_range(pl.len()).reverse().over("user")
    return rows.select("user", "item", time=1_700_000_000 - HOUR * later)


def show_random(data: Path, chart: Path | None) -> None:
    paths = {name: find(data / name, files) for name, (_, files) in RANDOM.items()}
    results: dict[str, Evaluation] = {}
    for name, (values, _) in RANDOM.items():
        click.echo(f"Evaluating {name}, split random", err=True)
        frame = read_ratings(paths[name], values=values).frame
        results[name] = evaluate(
            frame, values=values, split="random", methods=get_args(Method), compare=True
        )

    by_user = {name: result.methods for name, result in results.items()}
    ndcg = table(by_user, "ndcg")
    ndcg["neighbors / EASE"] = {
        name: ndcg["neighbors"][name] / best for name, best in ndcg[EASE].items()
    }
    show("Lists by user: nDCG@10", ndcg)
    show("Lists by user: catalogue coverage", table(by_user, "coverage"))
    show("Ratings: RMSE", table(by_user, "rmse"))
    for name, result in results.items():
        for skipped in result.skipped:
            click.echo(f"{skipped.method} did not run on {name}: {skipped.reason}.\n")
    if chart:
        save_chart(results, chart)


def find(folder: Path, files: list[str]) -> Path:
    for name in files:
        if (folder / name).exists():
            return folder / name
    raise click.UsageError(f"{folder} has no {' or '.join(files)}.")


def fold(folder: Path, name: str) -> Evaluation:
    train, test = (
        read_ratings(folder / f"{name}.{part}", values="ratings").frame for part in ("base", "test")
    )
    return evaluate(train.drop("time"), test=test, compare=True)


def table(columns: Mapping[str, Sequence[MethodResult]], measure: str) -> Table:
    rows: Table = {}
    for name, results in columns.items():
        for result in results:
            if (figure := getattr(result, measure)) is not None:
                rows.setdefault(result.method, {})[name] = figure
    return rows


def show(title: str, rows: Table) -> None:
    show_rows(title, [{"method": method, **row} for method, row in rows.items()])


def show_rows(title: str, cells: Sequence[Mapping[str, object]]) -> None:
    text = tabulate(cells, headers="keys", tablefmt="github", floatfmt=".4f", missingval="-")
    click.echo(f"## {title}\n\n{text}\n")


if __name__ == "__main__":
    main()
