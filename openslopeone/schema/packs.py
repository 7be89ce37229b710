"""The fields of a pack: many rows joined by commas into one text, which is far quicker to fetch.

Every field is a number or is in hexadecimal, so that none holds a comma. An id's field is its key.
"""

from openslopeone.inputs import Id, IdType
from openslopeone.model.constants import DECIMALS

MILLION = 10**DECIMALS


def key_sql(id_type: IdType, column: str) -> str:
    # Adding nothing drops the zeros in front of a ZEROFILL column.
    return f"({column} + 0)" if id_type == "integer" else f"HEX({column})"


def key_of(item: Id) -> str:
    return str(item) if isinstance(item, int) else item.encode().hex().upper()


def id_of(id_type: IdType, key: str) -> Id:
    return int(key) if id_type == "integer" else bytes.fromhex(key).decode()


def millionths_sql(column: str) -> str:
    """A learned number in whole millionths, which are exact, and quick to print and to parse."""
    return f"ROUND({column} * 1e{DECIMALS})"


def columns_of(pack: str, width: int) -> list[list[str]]:
    """The columns of a pack that has `width` fields in each row."""
    fields = pack.split(",") if pack else []
    return [fields[column::width] for column in range(width)]
