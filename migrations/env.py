"""Alembic's entry point. `openslopeone migrate` passes in its connection."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    version_table="oso_version",  # alembic_version may be the host application's
)
with context.begin_transaction():
    context.run_migrations()
