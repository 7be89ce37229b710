"""Connections, tables, and everything that differs between MySQL, MariaDB and SQLite."""
