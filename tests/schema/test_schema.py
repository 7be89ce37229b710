"""Migrations, and what each kind of unusable database tells its caller."""

import socket

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from openslopeone import (
    BuildError,
    ConfigError,
    DatabaseUnavailableError,
    NotBuiltError,
    OpenSlopeOne,
    SchemaError,
)
from openslopeone.database.dialects import DIALECTS
from openslopeone.database.driver import shipped_folder
from openslopeone.schema.layout import Layout
from openslopeone.schema.state import SCHEMA_VERSION
from openslopeone.schema.tables import metadata
from tests.support.databases import B, parse
from tests.support.servers import connect


@pytest.mark.parametrize("ids", ["integer", "text"])
def test_migrations_and_definitions_agree(db, ids):
    db.open(user_ids=ids, item_ids=ids).migrate()
    layout, defined = Layout(DIALECTS[db.kind], ids, ids), sa.MetaData()
    tables = {
        name: layout.concrete(table, name, defined) for name, table in metadata.tables.items()
    }
    # Unnamed constraints get different names on each server, so they are compared by column.
    options = {
        "version_table": "oso_version",
        "include_object": lambda _, name, kind, *rest: kind in ("table", "column"),
        "compare_type": lambda _, a, b, found, kind: (
            False if isinstance(kind, sa.Boolean) else None
        ),
    }
    with connect(db.url) as connection:
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, defined) == []
        inspector = sa.inspect(connection)
        for name, table in tables.items():
            key = inspector.get_pk_constraint(name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()
            unique = [c.columns.keys() for c in table.constraints if type(c) is sa.UniqueConstraint]
            found = [each["column_names"] for each in inspector.get_unique_constraints(name)]
            indexes = {index.name: index for index in table.indexes}
            unique += [
                i.columns.keys() for i in indexes.values() if i.unique and db.kind != "sqlite"
            ]
            assert sorted(found) == sorted(unique)
            listed = [each for each in inspector.get_indexes(name) if each["name"] in indexes]
            assert {
                each["name"]: (each["column_names"], bool(each["unique"])) for each in listed
            } == {index.name: (index.columns.keys(), index.unique) for index in indexes.values()}
    assert ScriptDirectory(str(shipped_folder("migrations"))).get_current_head() == SCHEMA_VERSION


def test_the_host_applications_alembic_is_left_alone(db):
    db.sql("CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)")
    db.sql("INSERT INTO alembic_version VALUES ('theirs')")
    db.built(B).migrate()
    assert db.sql("SELECT * FROM alembic_version") == [("theirs",)]
    assert len(db.ratings()) == 7


def test_unmigrated_older_and_newer_each_have_a_message(db):
    oso = db.open()
    with pytest.raises(SchemaError, match=r"not set up.*migrate"):
        oso.get_recommended_items_by_user(1)
    assert db.tables() == []
    oso.migrate()
    with pytest.raises(BuildError, match="no ratings"):
        oso.build()
    db.sql("UPDATE oso_version SET version_num = '0000'")
    with pytest.raises(SchemaError, match=r"older.*migrate"):
        oso.status()
    db.sql("UPDATE oso_version SET version_num = '9999'")
    db.sql("DROP TABLE oso_settings")
    for call in (oso.status, oso.migrate, oso.build, lambda: oso.import_ratings(parse(B))):
        with pytest.raises(SchemaError, match=r"newer.*Upgrade"):
            call()


def test_a_server_that_is_down_is_an_error(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        oso = OpenSlopeOne(host="127.0.0.1", port=closed.getsockname()[1], dbname="shop")
        with pytest.raises(DatabaseUnavailableError, match="Check that it is up"):
            oso.import_ratings(parse(B))
    assert list(tmp_path.iterdir()) == []


def test_sqlite_has_no_procedure(sqlite_db):
    with pytest.raises(BuildError, match="Use the python builder"):
        sqlite_db.built(B, "procedure")


def test_procedures_refuse_what_they_were_not_made_for(server_db):
    oso = server_db.open()
    oso.import_ratings(parse(B))
    with pytest.raises(sa.exc.DBAPIError, match="one step of a build"):
        server_db.sql("CALL oso_drop_shadows()")
    server_db.sql("CALL oso_build()")
    with pytest.raises(NotBuiltError, match="bare CALL"):
        oso.get_recommended_items_by_user(3)
    with pytest.raises(sa.exc.DBAPIError, match="openslopeone build"):
        server_db.sql("CALL oso_recommend_by_user(3, 5)")

    no_routines = server_db.account("SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER")
    server_db.open(no_routines, values="plays").migrate()
    with pytest.raises(sa.exc.DBAPIError, match="out of date"):
        server_db.sql("CALL oso_build()")
    with pytest.raises(NotBuiltError, match="No model has been built"):
        oso.predict(3, 20, method="weighted")
    assert oso.status().age_seconds is None


@pytest.mark.parametrize("own_engine", [False, True])
def test_unusual_session_modes(server_db, own_engine):
    setup = "SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES', sql_safe_updates = ON"
    url = sa.make_url(server_db.url).update_query_dict({"init_command": setup})
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    oso = server_db.open(engine if own_engine else url)
    oso.import_ratings([(user, f"'{item}\\", rating) for user, item, rating in parse(B)])
    for builder in ("python", "procedure"):
        oso.build(builder)
    oso.forget_user(2)
    listed = oso.get_recommended_items_by_user(3, exclude=["'30\\"], method="weighted")
    assert [(found.item_id, found.score) for found in listed] == [("'20\\", 4)]


def test_an_engine_that_would_mangle_text_is_refused(server_db):
    url = sa.make_url(server_db.url).update_query_dict({"charset": "latin1"})
    with pytest.raises(ConfigError, match="utf8mb4"):
        server_db.open(sa.create_engine(url, poolclass=sa.NullPool)).migrate()


def test_a_sqlite_engine_that_begins_its_own_transactions(sqlite_db):
    engine = sa.create_engine(sqlite_db.url, poolclass=sa.NullPool)
    sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    oso = sqlite_db.built(B, url=engine)
    oso.rate(9, 10, 2)
    assert (9, 10, 2) in sqlite_db.ratings()
