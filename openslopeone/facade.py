"""The one class that programs use. It documents each call, and delegates it.

Methods import their heavy parts when called, so that a process that only serves lists loads
neither the compiler, the file readers nor Alembic.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Self, Unpack

import sqlalchemy as sa

from openslopeone.catalogue import items
from openslopeone.config import ADDRESS, PREFIX, File, Settings, default_file, settings_for
from openslopeone.database.connection import Database
from openslopeone.evaluation.interface import Evaluation, EvaluationOptions
from openslopeone.history import write
from openslopeone.importing.interface import (
    ImportOptions,
    ImportReport,
    RatingFileOptions,
    Source,
)
from openslopeone.inputs import MAX_IDS, Id, Moment
from openslopeone.item_fields import ItemFields
from openslopeone.named_lists import (
    AGAIN,
    BY_BASKET,
    BY_ITEM,
    BY_RATINGS,
    BY_USER,
    TRENDING,
    VIEWED,
)
from openslopeone.options import (
    Builder,
    FilterOptions,
    ListOptions,
    Method,
    Pairs,
    complete,
    list_request,
    listed_ids,
)
from openslopeone.queries import answers, named, questions, standalone
from openslopeone.queries.questions import History, ask
from openslopeone.results import (
    BuildReport,
    CacheInfo,
    Explanation,
    ForgetReport,
    Prediction,
    Recommendation,
    RefreshReport,
    Report,
    ShownList,
    Status,
)
from openslopeone.schema.store import Store
from openslopeone.serving import list_server
from openslopeone.serving.list_server import ListServer
from openslopeone.tracking.showing import Tracker
from openslopeone.values import Scale, Values


class OpenSlopeOne:
    """Recommendations from one database. One object can serve many threads, and survives a fork.

    Nothing connects until a call. Besides the errors that it lists, any call that reaches the
    database can raise `DatabaseError`, `SchemaError` if `migrate` has not been run, or
    `ConfigError` if the settings contradict those recorded there.

    Args:
        database: A URL or a SQLAlchemy Engine. Without one, the address comes from the
            OPENSLOPEONE_* variables or from a config.ini in the current folder.
        config: A file of settings to read.
        **settings: Settings by the names that config.ini uses. They override the file.

    Raises:
        ConfigError: A setting is unknown or malformed.
    """

    def __init__(
        self,
        database: str | sa.URL | sa.Engine | Settings | None = None,
        *,
        config: File | None = None,
        **settings: Any,
    ) -> None:
        config = config or (default_file() if database is None else None)
        self.settings = settings_for(database, config, settings)
        file = Path(config).absolute() if config else None
        is_in_file = file and database is None and f"{PREFIX}URL" not in os.environ
        has_own_address = not is_in_file or bool(settings.keys() & ADDRESS)
        opened = Database.open(self.settings, database)
        self._store = Store(opened, self.settings, file, has_own_address)
        self._lists = ListServer(self._store)
        self._tracker = Tracker(self._lists)
        self._recorder = write.Recorder(self._store)

    @classmethod
    def from_config(cls, path: File = "config.ini", **settings: Any) -> Self:
        """Open the database that a file names.

        Args:
            path: A config.ini, or the original OpenSlopeOne's config.ini.php.
            **settings: Settings that override the file's.

        Returns:
            The engine, not yet connected.

        Raises:
            ConfigError: The file cannot be read, or a setting is unknown or malformed.
        """
        return cls(config=path, **settings)

    def close(self) -> None:
        """Close idle connections. An Engine that was passed in is left alone."""
        self._store.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"OpenSlopeOne({self._store.database.name!r})"

    def get_recommended_items_by_user(
        self, user_id: Id | None, limit: int = 20, **options: Unpack[ListOptions]
    ) -> list[Recommendation]:
        """List what a user is likely to want next, from their history as it is now.

        Args:
            user_id: The user. An unknown one, or None for a guest, gets what is trending.
            limit: The most items to return.
            **options: Filters, paging and the method; see `ListOptions`.

        Returns:
            The items, best first. Trending ones fill the list if the others run out.

        Raises:
            InputError: An id or an option is invalid.
            NotBuiltError: There is no model, or it lacks what the method needs.
        """
        return self._lists.answer(ask, BY_USER, list_request(options, limit=limit), user_id)

    def get_recommended_items_by_users(
        self, user_ids: Iterable[Id], limit: int = 20, **options: Unpack[ListOptions]
    ) -> Iterator[tuple[Id, list[Recommendation]]]:
        """List the best items for each of many users, more quickly than one call each.

        Args:
            user_ids: The users.
            limit: The most items in each list.
            **options: Filters, paging and the method; see `ListOptions`.

        Returns:
            An iterator of each id with its list, in the order given.

        Raises:
            InputError: An id or an option is invalid.
            NotBuiltError: There is no model, or it lacks what the method needs.
        """
        return list_server.by_users(self._lists, user_ids, list_request(options, limit=limit))

    def get_recommended_items_by_id(
        self,
        item_id: Id,
        limit: int = 20,
        user_id: Id | None = None,
        **options: Unpack[ListOptions],
    ) -> list[Recommendation]:
        """List the items that are related to one item, for its page.

        Args:
            item_id: The item. An unknown one gets what is trending.
            limit: The most items to return.
            user_id: The viewer, whose own and dismissed items are left out.
            **options: Filters, paging and the method; see `ListOptions`.

        Returns:
            The items, best first. Trending ones fill the list if the others run out.

        Raises:
            InputError: An id or an option is invalid.
            NotBuiltError: There is no model, or it lacks what the method needs.
        """
        request = list_request(options, limit=limit)
        return self._lists.answer(ask, BY_ITEM, request, user_id, item_id)

    def get_recommended_items_by_ratings(
        self, ratings: History, limit: int = 20, **options: Unpack[ListOptions]
    ) -> list[Recommendation]:
        """List the best items for a visitor who has no stored history. Nothing is stored.

        Args:
            ratings: Each item with its rating, oldest first: a mapping, or a list of pairs. For
                events or plays a list of ids will do, and an event's kind may stand for its rating.
            limit: The most items to return.
            **options: Filters, paging and the method; see `ListOptions`.

        Returns:
            The list that a user with that history would get.

        Raises:
            InputError: An id, a rating or an option is invalid, or there are too many ratings.
            NotBuiltError: There is no model, or it lacks what the method needs.
        """
        history, request = questions.visitor_history(ratings), list_request(options, limit=limit)
        return self._lists.answer(ask, BY_RATINGS, request, None, history)

    def get_recommended_items_by_basket(
        self,
        item_ids: Iterable[Id],
        limit: int = 20,
        user_id: Id | None = None,
        **options: Unpack[ListOptions],
    ) -> list[Recommendation]:
        """List what is bought together with the items in a cart.

        Args:
            item_ids: The items in the cart, which are never listed.
            limit: The most items to return.
            user_id: The shopper, whose own and dismissed items are left out.
            **options: Filters and paging; see `ListOptions`.

        Returns:
            The items, best first. Trending ones fill the list if the others run out.

        Raises:
            InputError: An id or an option is invalid.
            NotBuiltError: There is no model, or it lacks what the method needs.
        """
        cart, request = listed_ids("item_ids", item_ids), list_request(options, limit=limit)
        return self._lists.answer(ask, BY_BASKET, request, user_id, cart)

    def get_items_to_buy_again(
        self, user_id: Id | None, limit: int = 20, **options: Unpack[ListOptions]
    ) -> list[Recommendation]:
        """List the items that a user has bought, by how likely they are to want them again.

        Args:
            user_id: The user, or None for a guest, who has bought nothing.
            limit: The most items to return.
            **options: Filters and paging; see `ListOptions`.

        Returns:
            The items, best first. There is no fallback.

        Raises:
            InputError: An id or an option is invalid.
            NotBuiltError: There is no model, or it lacks what the method needs.
        """
        return self._lists.answer(ask, AGAIN, list_request(options, limit=limit), user_id)

    def get_recently_viewed_items(
        self, user_id: Id | None, limit: int = 20, **options: Unpack[ListOptions]
    ) -> list[Recommendation]:
        """List the items that a user or visitor has shown interest in, and has not bought.

        Args:
            user_id: The user, or None for a guest, who may be named by `visitor`.
            limit: The most items to return.
            **options: Filters and paging; see `ListOptions`.

        Returns:
            The items, latest first. A score is that time in epoch seconds. There is no fallback.

        Raises:
            InputError: An id or an option is invalid.
            NotBuiltError: There is no model.
        """
        return self._lists.answer(ask, VIEWED, list_request(options, limit=limit), user_id)

    def get_trending_items(
        self, limit: int = 20, user_id: Id | None = None, **options: Unpack[ListOptions]
    ) -> list[Recommendation]:
        """List what is rising. Where the ratings have no times, that is what is most liked.

        Args:
            limit: The most items to return.
            user_id: The viewer, whose own and dismissed items are left out.
            **options: Filters and paging; see `ListOptions`.

        Returns:
            The items, best first, as of the last build or refresh.

        Raises:
            InputError: An id or an option is invalid.
            NotBuiltError: There is no model, or it lacks what the method needs.
        """
        return self._lists.answer(ask, TRENDING, list_request(options, limit=limit), user_id)

    def show(
        self,
        name: str,
        user_id: Id | None = None,
        *,
        visitor: Id | None = None,
        item_id: Id | None = None,
        item_ids: Iterable[Id] | None = None,
        limit: int | None = None,
        exclude: Iterable[Id] | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> ShownList:
        """Give a list that config.ini names and `migrate` has recorded, and log it for `report`.

        Args:
            name: What follows `list.` in its section's name.
            user_id: The user who will see it.
            visitor: The visitor who will see it.
            item_id: The item on the page, which is never listed.
            item_ids: The items in the cart, which are never listed.
            limit: The most items to return, in place of the list's own limit.
            exclude: More items to leave out.
            params: A value for each parameter of the list's `where`.

        Returns:
            The items, pinned ones first and then the best, with the `id` that a click needs.
            The control group gets trending items, under the same rules.

        Raises:
            InputError: There is no such list, or an argument is invalid or missing.
            NotBuiltError: There is no model, or it lacks what the list's method needs.
        """
        showing = named.Showing(user_id, visitor, item_id, item_ids, limit, exclude, params)
        return self._tracker.show(name, showing.repeatable())

    @property
    def unlogged_lists(self) -> int:
        """How many lists this object's `show` has given without being able to log them."""
        return self._tracker.unlogged

    def report(self, days: int = 28) -> Report:
        """Say what the named lists earned, and with a control group, how much of that is extra.

        Args:
            days: How many days to cover, in UTC, today included.

        Returns:
            Each list's totals, also by day, the lift, and what can be concluded.

        Raises:
            InputError: `days` is not a whole number from 1.
        """
        from openslopeone.tracking.report import report

        return report(self._store, days)

    def rank(
        self,
        user_id: Id | None,
        item_ids: Iterable[Id],
        limit: int = MAX_IDS,
        **options: Unpack[ListOptions],
    ) -> list[Recommendation]:
        """Put given items, such as search results, in the best order for a user.

        Args:
            user_id: The user, or None to order by trend.
            item_ids: The items. They need not be known, and the user may have them already.
            limit: The most items to return; by default, all.
            **options: Filters, paging and the method; see `ListOptions`.

        Returns:
            Each item once, best first, and dismissed ones last. Only items that are hidden or
            unavailable are left out.

        Raises:
            InputError: An id or an option is invalid.
            NotBuiltError: There is no model, or it lacks what the method needs.
        """
        ranked, request = listed_ids("item_ids", item_ids), list_request(options, limit=limit)
        return self._lists.answer(questions.rank, request, user_id, ranked)

    def predict(
        self, user_id: Id, item_id: Id, method: Method = "neighbors", *, min_support: int = 1
    ) -> Prediction:
        """Predict the rating that a user would give an item.

        Args:
            user_id: The user.
            item_id: The item.
            method: Any method but "popular".
            min_support: For the classic methods, ignore pairs with fewer co-raters.

        Returns:
            The rating, clipped to the scale, and the evidence behind it.

        Raises:
            InputError: An id or an option is invalid.
            NotBuiltError: There is no model, or it lacks what the method needs.
        """
        request = list_request({}, method=method, min_support=min_support)
        return self._store.call(answers.predict, user_id, item_id, request)

    def explain(
        self,
        user_id: Id | None,
        item_id: Id,
        method: Method = "neighbors",
        *,
        min_support: int = 1,
        visitor: Id | None = None,
    ) -> Explanation:
        """Show which of a user's items are behind an item's score in their list.

        Args:
            user_id: The user.
            item_id: The recommended item.
            method: The method of the list.
            min_support: Ignore pairs with fewer co-raters.
            visitor: A visitor whose events count as the user's.

        Returns:
            The score, and the reasons that add up to it.

        Raises:
            InputError: An id or an option is invalid.
            NotBuiltError: There is no model, or it lacks what the method needs.
        """
        request = list_request({}, method=method, min_support=min_support, visitor=visitor)
        return self._store.call(answers.explain, user_id, item_id, request)

    def rate(
        self,
        user_id: Id,
        item_id: Id,
        rating: float | None = None,
        at: Moment | None = None,
        *,
        connection: sa.Connection | None = None,
    ) -> None:
        """Store a rating, a play count or a purchase. The user's lists change at once.

        Args:
            user_id: The user.
            item_id: The item.
            rating: The rating or play count, which replaces a stored one. An event needs none.
            at: When it was given, as a datetime or epoch seconds; now by default. A stored
                rating with a later time is kept.
            connection: Your own connection, to write within its transaction.

        Raises:
            InputError: An id or the time is invalid, or the value is not a number on the scale.
            ConfigError: Ratings come from your own table, which is only read.
        """
        self._store.write(connection, write.rate, user_id, item_id, rating, at)

    def unrate(self, user_id: Id, item_id: Id, *, connection: sa.Connection | None = None) -> None:
        """Delete a user's rating of an item, or all their events for it.

        Args:
            user_id: The user.
            item_id: The item.
            connection: Your own connection, to write within its transaction.

        Raises:
            InputError: An id is invalid.
            ConfigError: Ratings come from your own table, which is only read.
        """
        self._store.write(connection, write.unrate, user_id, item_id)

    def record(
        self,
        user_id: Id | None,
        item_id: Id,
        kind: str = "purchase",
        quantity: float = 1,
        basket: Id | None = None,
        at: Moment | None = None,
        *,
        visitor: Id | None = None,
        amount: float | None = None,
        event_id: Id | None = None,
        shown: Id | None = None,
        connection: sa.Connection | None = None,
    ) -> None:
        """Add one event, or some plays, to the log. The user's lists change at once.

        Args:
            user_id: The user, or None for a visitor or a nameless guest.
            item_id: The item.
            kind: Such as "view", "cart", "purchase" or "return". An unknown one counts for nothing.
            quantity: How many. A negative quantity is a return.
            basket: The order or the visit that it belongs to.
            at: When it happened, as a datetime or epoch seconds; now by default.
            visitor: The id of the browser or device, such as a cookie's value.
            amount: What the whole quantity cost.
            event_id: Your own name for this event. A second one with that name is not stored.
            shown: For a click, the `id` of the list that `show` gave.
            connection: Your own connection, to write within its transaction.

        Raises:
            InputError: An argument is invalid.
            ConfigError: The database holds star ratings, and this is no click.
        """
        details = kind, quantity, basket, at, visitor, amount, event_id, shown
        self._recorder.record(write.Event(user_id, item_id, *details), connection)

    def sign_in(self, visitor: Id, user_id: Id) -> int:
        """Make a visitor's events so far a user's. Safe to repeat.

        Args:
            visitor: The visitor.
            user_id: The user whom they signed in as.

        Returns:
            How many events in our log became the user's. Those in your own table do too.

        Raises:
            InputError: An id is invalid.
        """
        return self._store.write(None, write.sign_in, visitor, user_id)

    def dismiss(self, user_id: Id, item_id: Id, *, connection: sa.Connection | None = None) -> None:
        """Keep an item out of every list for one user, from now on.

        Args:
            user_id: The user who is not interested.
            item_id: The item.
            connection: Your own connection, to write within its transaction.

        Raises:
            InputError: An id is invalid.
        """
        self._store.write(connection, write.dismiss, user_id, item_id)

    def undismiss(
        self, user_id: Id, item_id: Id, *, connection: sa.Connection | None = None
    ) -> None:
        """Allow a dismissed item in a user's lists again.

        Args:
            user_id: The user.
            item_id: The item.
            connection: Your own connection, to write within its transaction.

        Raises:
            InputError: An id is invalid.
        """
        self._store.write(connection, write.undismiss, user_id, item_id)

    def set_item(self, item_id: Id, **fields: Unpack[ItemFields]) -> None:
        """Describe, hide or boost an item, with effect at once. What is not given stays as it was.

        Args:
            item_id: The item.
            **fields: Its title, categories, stock and so on; see `ItemFields`.

        Raises:
            InputError: The id or a value is invalid.
            ConfigError: A field comes from your own products table, which is only read.
        """
        self._store.call(items.set_item, item_id, complete(ItemFields, fields))

    def set_pair(self, item_id: Id, other_id: Id, rule: items.Rule | None) -> None:
        """Rule on what an item's page shows, and carts that hold it, with effect at once.

        Args:
            item_id: The item.
            other_id: The item to show with it, or not.
            rule: "pin" puts the other first, after those pinned before. "never" keeps each out of
                the other's lists. None removes the rule.

        Raises:
            InputError: An id or the rule is invalid.
        """
        self._store.call(items.set_pair, item_id, other_id, rule)

    def forget_user(self, user_id: Id | None, *, visitor: Id | None = None) -> ForgetReport:
        """Delete a user's history, their lists in exported tables, and their share of the sums.

        What they did as a visitor goes too, and later imports leave their earlier rows out.

        Args:
            user_id: The user, or None to forget only a visitor.
            visitor: A visitor who never signed in.

        Returns:
            What was deleted. It is false if nothing was found.

        Raises:
            InputError: The id is invalid, or your own table still holds their ratings.
            BuildRunningError: A build outlasted `lock_timeout`. Call again for the rest.
        """
        from openslopeone.building.forget import forget_user

        return forget_user(self._store, user_id, visitor)

    def migrate(self) -> None:
        """Create or upgrade the tables and procedures, and record the settings. Safe to repeat.

        Raises:
            ConfigError: The settings do not fit the stored data, or the table that they name.
            SchemaError: The database belongs to a newer release.
            BuildError: A build or an open transaction outlasted `lock_timeout`.
        """
        from openslopeone.installing import migrate

        migrate(self._store)

    def import_ratings(
        self,
        source: Source,
        *,
        values: Values | None = None,
        scale: Scale | None = None,
        **reading: Unpack[ImportOptions],
    ) -> ImportReport:
        """Store many ratings, plays or events: all or none. An empty database is set up first.

        Args:
            source: A file's path, a data frame, or rows of (user, item, rating, time).
            values: "ratings", "plays" or "events". In an empty database, the columns decide.
            scale: The lowest and the highest rating allowed.
            **reading: Which columns to read, and how; see `ImportOptions`.

        Returns:
            How many rows were stored, merged and skipped, and how the source was read.

        Raises:
            InputError: The source cannot be read, or has a bad row.
            ConfigError: Stars or totals come from your own table, or `values` does not fit.
        """
        from openslopeone.importing.run import import_ratings

        return import_ratings(self._store.overridden(values=values, scale=scale), source, reading)

    def import_items(self, source: Source, **reading: Any) -> ImportReport:
        """Store many items' titles, categories and other fields. A blank cell changes nothing.

        Args:
            source: A file's path, a data frame, or rows of (item, title, categories, hidden).
            **reading: Which columns to read, and how; see `ItemFileOptions`.

        Returns:
            How many rows were stored, merged and skipped, and how the source was read.

        Raises:
            InputError: The source cannot be read, or has a bad row.
        """
        from openslopeone.importing.run import import_items

        return import_items(self._store, source, reading)

    def build(
        self,
        builder: Builder = "python",
        pairs: Pairs | None = None,
        *,
        bipolar: bool | None = None,
        force: bool = False,
        scheduler: str | None = None,
        progress: bool = False,
    ) -> BuildReport:
        """Make a new model beside the live one, and swap it in.

        Args:
            builder: Where pairs are summed: "python", "procedure" or "dask".
            pairs: "all", which the classic methods need, or "strongest". Later builds keep it.
            bipolar: Also sum for the bi-polar method. Later builds keep it.
            force: Build even if the ratings are mostly gone, or the lists' quality collapses.
            scheduler: The address of the Dask scheduler, for that builder.
            progress: Show a progress bar on a terminal.

        Returns:
            The sizes of the new model, and the time of each phase.

        Raises:
            BuildRunningError: Another build holds the lock.
            BuildError: The build gave up. The previous model still serves.
        """
        from openslopeone.building.build import build

        store = self._store.overridden(pairs=pairs, bipolar=bipolar)
        return build(store, builder, force=force, scheduler=scheduler, progress=progress)

    def refresh(self) -> RefreshReport:
        """Bring the trends, new items and the pair sums up to date, without learning again.

        Returns:
            How many users had changed, and how many rows that touched.

        Raises:
            NotBuiltError: There is no model to update.
            BuildRunningError: Another build holds the lock.
            BuildError: Most of the ratings are gone, so the model was kept.
        """
        from openslopeone.building.refresh import refresh

        return refresh(self._store)

    def rollback(self) -> None:
        """Swap the model before the current one back in. Nothing else changes.

        Raises:
            NotBuiltError: No earlier model is kept, as after the first build or a rollback.
            BuildRunningError: A build outlasted `lock_timeout`.
        """
        from openslopeone.building.rollback import rollback

        rollback(self._store)

    def status(self) -> Status:
        """Describe the database.

        Returns:
            Whether the lists are fit to launch, what needs attention, the age of the model and of
            the data, and the latest runs with their quality.
        """
        from openslopeone.status import read_status

        return read_status(self._store)

    def cache_info(self) -> CacheInfo:
        """Say how this object's default lists were answered so far.

        Returns:
            How many came from cached rows, and how many from SQL, by reason.
        """
        return self._lists.cache_info()

    def sql(self, name: str) -> str:
        """Write one of the list queries to suit this database, for a program in any language.

        Args:
            name: The query's name in sql/, such as "recommend_by_user".

        Returns:
            The SQL, with named parameters.

        Raises:
            InputError: There is no such query.
        """
        return self._store.call(standalone.paste, name)

    def export(
        self,
        file: File | None = None,
        *,
        table: str | None = None,
        by: Literal["user", "item"] = "user",
        users: Iterable[Id] | None = None,
        limit: int | None = None,
        list: str | None = None,
        params: Mapping[str, Any] | None = None,
        format: Literal["csv", "jsonl", "parquet"] | None = None,
        force: bool = False,
        **options: Unpack[FilterOptions],
    ) -> int:
        """Write the default list of every user or every item to a file or a table.

        Args:
            file: The file's path, or "-" for standard output.
            table: The table's name, instead of a file.
            by: Whose lists to write.
            users: Write only these users' lists. An unknown one gets popular items.
            limit: The most items in each list: by default 20, or a named list's own limit.
            list: A named list to write, whose kind decides `by`.
            params: A value for each parameter of that list's `where`.
            format: The file's format, if its name does not tell.
            force: Replace a file or a table that is not an earlier export of this kind, and
                export even if the ratings are mostly gone.
            **options: Filters; see `FilterOptions`.

        Returns:
            The number of rows written.

        Raises:
            InputError: An option is invalid, or the target may not be written.
            NotBuiltError: There is no model.
            BuildError: The ratings are mostly gone or every list is empty, so the last export
                was kept.
        """
        from openslopeone.queries.export import export

        return export(
            self._store,
            file,
            table,
            by=by,
            users=users,
            format=format,
            limit=limit,
            name=list,
            params=params,
            force=force,
            options=options,
        )

    def evaluate(
        self,
        source: Source | None = None,
        *,
        test: Source | None = None,
        reading: RatingFileOptions | None = None,
        **options: Unpack[EvaluationOptions],
    ) -> Evaluation:
        """Measure the methods on ratings that they did not learn from. Nothing is written.

        Args:
            source: Ratings as for `import_ratings`. Without it, the stored ratings are used.
            test: Ratings to test on, instead of holding some out.
            reading: How to read `source` and `test`; see `RatingFileOptions`.
            **options: What to hold out and to measure; see `EvaluationOptions`.

        Returns:
            The quality of each method's lists and predicted ratings.

        Raises:
            InputError: An option is invalid, or there is too little to learn from or to test on.
        """
        from openslopeone.evaluation.entry import evaluate_source

        return evaluate_source(self._store, source, test, reading or {}, options)
