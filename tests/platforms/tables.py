"""Recreating a platform's tables."""

from collections import defaultdict
from pathlib import Path


class Tables:
    """Collects rows, then creates the tables of a file in this folder and fills them."""

    def __init__(self):
        self.rows = defaultdict(list)

    def add(self, table, **row):
        self.rows[table, tuple(row)].append(row)

    def store(self, db, platform, prefix, options):
        text = (Path(__file__).parent / f"{platform}.sql").read_text()
        names = []
        for statement in text.split("CREATE TABLE ")[1:]:
            name, columns = statement.strip().rstrip(";").split(maxsplit=1)
            names.append(f"`{prefix}{name}`")
            db.sql(f"CREATE TABLE {names[-1]} {columns} {options}")
        for (table, columns), rows in self.rows.items():
            values = ", ".join(f":{column}" for column in columns)
            db.sql(f"INSERT INTO `{prefix}{table}` ({', '.join(columns)}) VALUES ({values})", rows)
        db.sql(f"ANALYZE TABLE {', '.join(names)}")
