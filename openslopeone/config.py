"""Settings, from arguments, then OPENSLOPEONE_* variables, then a config file."""

import configparser
import difflib
import math
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, make_dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any, Self, get_args

import sqlalchemy as sa

from openslopeone.errors import ConfigError, InputError
from openslopeone.inputs import MAX_COUNT, MAX_USER_RATINGS, IdType
from openslopeone.item_fields import LINKED_FIELDS
from openslopeone.named_lists import NamedList, named_list, parse_lists
from openslopeone.options import Duration, Pairs
from openslopeone.values import KindWeights, Values, parse_kinds

File = str | os.PathLike[str]

PREFIX = "OPENSLOPEONE_"
ADDRESS = ("url", "adapter", "host", "port", "socket", "username", "password", "dbname")
TLS_MODES = ("disabled", "preferred", "required", "verify_ca", "verify")  # weakest first
# As PHP reads a value: quotes are not part of it, and a comment may follow.
VALUE = re.compile(r"""(?:(["'])(?P<quoted>.*?)\1|(?P<bare>.*?))(?:(?:^|\s+);.*)?$""")


def _one_of(*choices: str) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        if str(value).lower() not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return str(value).lower()

    return parse


def _whole(least: int, most: int = MAX_COUNT) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        if not re.fullmatch("[0-9]{1,10}", str(value)) or not least <= int(value) <= most:
            raise ValueError(f"a whole number from {least} to {most}")
        return int(value)

    return parse


def parse_switch(value: Any) -> bool:
    states = configparser.ConfigParser.BOOLEAN_STATES
    return states[_one_of(*states)(value)]


def parse_scale(value: Any) -> tuple[float, float]:
    try:
        low, high = map(float, re.split(r"[,\s]+", value) if isinstance(value, str) else value)
        if -math.inf < low < high < math.inf:
            return low, high
    except (TypeError, ValueError):
        pass
    raise ValueError("the lowest and the highest rating, such as 1, 5")


def _size(value: Any) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([KMGT])I?)?B?", str(value).upper())
    if not match:
        raise ValueError("a size such as 800MB or 4GB")
    return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))


def _share(value: Any) -> float:
    text = str(value).strip().lower()
    with suppress(ValueError):
        share = 0 if text in ("none", "off") else float(text.removesuffix("%"))
        if 0 <= (share := round(share / (100 if text.endswith("%") else 1), 8)) < 1:
            return share
    raise ValueError("a share below 100%, such as 10%, or none")


def _duration(value: Any) -> timedelta:
    with suppress(InputError):
        if duration := Duration("").checked("", value):
            return duration
    raise ValueError("a time with its unit, such as 7d or 12h")


def _setting(section: str, parse: Callable[[Any], Any] = str, default: Any = None) -> Any:
    return field(default=default, metadata={"section": section, "parse": parse})


ItemColumns: Any = make_dataclass(
    "ItemColumns",
    [(f"{each.role}_column", str | None, _setting("items")) for each in LINKED_FIELDS],
    frozen=True,
    repr=False,
    kw_only=True,
)


@dataclass(frozen=True, repr=False)
class Settings(ItemColumns):  # type: ignore[misc]
    """Every setting. None means not given, so the value recorded in the database applies."""

    url: str | None = _setting("database")
    adapter: str | None = _setting(
        "database", _one_of("mysql", "mariadb", "sqlite", "pdo_mysql", "mysqli")
    )
    host: str | None = _setting("database")
    port: int | None = _setting("database", _whole(1, 65535))
    socket: str | None = _setting("database")
    username: str | None = _setting("database")
    password: str | None = _setting("database")
    dbname: str | None = _setting("database")
    ssl: str | None = _setting("database", _one_of(*TLS_MODES))
    ssl_ca: str | None = _setting("database")
    ssl_cert: str | None = _setting("database")
    ssl_key: str | None = _setting("database")
    read_timeout: int = _setting("database", _whole(0, 86_400), 10)

    table: str | None = _setting("ratings")
    user_column: str | None = _setting("ratings")
    item_column: str | None = _setting("ratings")
    value_column: str | None = _setting("ratings")
    time_column: str | None = _setting("ratings")
    basket_column: str | None = _setting("ratings")
    kind_column: str | None = _setting("ratings")
    quantity_column: str | None = _setting("ratings")
    visitor_column: str | None = _setting("ratings")
    amount_column: str | None = _setting("ratings")
    kinds: KindWeights | None = _setting("ratings", parse_kinds)
    guest_id: str | None = _setting("ratings")
    values: Values | None = _setting("ratings", _one_of(*get_args(Values)))
    scale: tuple[float, float] | None = _setting("ratings", parse_scale)
    user_ids: IdType | None = _setting("ratings", _one_of(*get_args(IdType)))
    item_ids: IdType | None = _setting("ratings", _one_of(*get_args(IdType)))

    items_table: str | None = _setting("items")  # in the file, `table` under [items]
    id_column: str | None = _setting("items")

    pairs: Pairs | None = _setting("build", _one_of(*get_args(Pairs)))
    bipolar: bool | None = _setting("build", parse_switch)
    exclude_top: int | None = _setting("build", _whole(0))
    max_user_ratings: int | None = _setting("build", _whole(2, MAX_USER_RATINGS))
    memory: int | None = _setting("build", _size)
    connections: int = _setting("build", _whole(1, 8), 2)
    lock_timeout: int = _setting("build", _whole(0), 60)

    api_key: str | None = _setting("serve")

    control: float | None = _setting("tracking", _share)
    window: timedelta | None = _setting("tracking", _duration)
    keep: timedelta | None = _setting("tracking", _duration)

    lists: tuple[NamedList, ...] = _setting("list.NAME", parse_lists, ())

    def overridden(self, **arguments: Any) -> Self:
        """A copy with those of the arguments that are not None, checked."""
        return replace(self, **parse_settings(arguments, "the arguments"))


FIELDS = {entry.name: entry.metadata for entry in fields(Settings)}


def settings_for(database: object, path: File | None, arguments: Mapping[str, Any]) -> Settings:
    """The settings of an `OpenSlopeOne`, given what its caller passed as the database."""
    if isinstance(database, Settings):
        return database.overridden(**arguments)
    if database is None:
        return load_settings(path, arguments)
    if isinstance(database, sa.URL):
        database = database.render_as_string(hide_password=False)
    if not isinstance(database, sa.Engine):
        # An empty URL would count as not given. "?" gets it reported as malformed.
        arguments = {**arguments, "url": database or "?"}
    return load_settings(path, arguments)


def load_settings(path: File | None, arguments: Mapping[str, Any]) -> Settings:
    """Arguments override variables, which override the file."""
    variables = {
        name.removeprefix(PREFIX).lower(): value
        for name, value in os.environ.items()
        if name.startswith(PREFIX) and not name.startswith(f"{PREFIX}TEST_")
    }
    if variables.get("url") == "":  # most likely an unset shell variable, so do not use SQLite
        raise ConfigError(f"{PREFIX}URL is empty. Give it a value, or unset it.")
    from_file = parse_settings(_read(Path(path)), str(path)) if path else {}
    from_variables = parse_settings(variables, f"the {PREFIX}* variables")
    merged: dict[str, Any] = {}
    for layer in (from_file, from_variables, parse_settings(arguments, "the arguments")):
        if "url" in layer and (both := layer.keys() & {"host", "port", "username", "dbname"}):
            raise ConfigError(f"Set either `url` or `{min(both)}`, not both.")
        if layer.keys() & {"url", "adapter", "host", "socket"} and "url" in merged | layer:
            # A new address replaces the whole of the earlier one, password included.
            merged = {name: value for name, value in merged.items() if name not in ADDRESS}
        merged |= layer
    # The variable is the way to keep a password out of a URL on a command line.
    if "password" in from_variables and not re.search("://[^/]*:.*@", merged.get("url", "")):
        merged.setdefault("password", from_variables["password"])
    for section, table in (("ratings", "table"), ("items", "items_table")):
        named = (FIELDS[name]["section"] for name in merged if name.endswith("_column"))
        if table not in merged and section in named:
            raise ConfigError(
                f"Columns are named in the settings, but no table. Set `{table}` too."
            )
    return Settings(**merged)


def default_file() -> Path | None:
    """The config file in the current folder, if there is one."""
    return next(filter(Path.is_file, map(Path, ("config.ini", "config.ini.php"))), None)


def parse_settings(given: Mapping[str, Any], origin: str) -> dict[str, Any]:
    """The settings that have a value, checked. Errors never show a value: it may be a secret."""
    parsed = {}
    for name, value in given.items():
        if name not in FIELDS:
            raise ConfigError(f"Unknown setting{_guess(name)} in {origin}.")
        if value is not None and value != "":
            try:
                parsed[name] = FIELDS[name]["parse"](value)
            except ValueError as error:
                raise ConfigError(f"The setting `{name}` in {origin} must be {error}.") from None
    return parsed


def _guess(name: str) -> str:
    # A line such as "password se=cret" has part of a password in its name.
    word = re.split(r"\W", name)[0]
    close = difflib.get_close_matches(word, FIELDS, n=1)
    return f" `{word}`" + (f" (is it `{close[0]}`?)" if close else "")


def _read(path: Path) -> dict[str, Any]:
    parser = configparser.ConfigParser(interpolation=None, default_section="")
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        parser.read_file(line.strip() for line in lines)  # or an indent would continue a value
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except configparser.Error as error:  # its own message quotes the line
        line = getattr(error, "lineno", None) or getattr(error, "errors", [["?"]])[0][0]
        raise ConfigError(
            f"{path}, line {line}: expected a new [section], or a new `name = value` in one."
        ) from None

    found: dict[str, Any] = {}
    for section in parser.sections():
        if section.startswith("list."):
            given = {name: _value(text) for name, text in parser.items(section)}
            named = named_list(section[len("list.") :], given, _places(path, lines, section))
            found["lists"] = (*found.get("lists", ()), named)
            continue
        if section not in {entry["section"] for entry in FIELDS.values()}:
            raise ConfigError(f"Unknown section [{section}] in {path}.")
        for written, text in parser.items(section):
            name = "items_table" if (section, written) == ("items", "table") else written
            if name in FIELDS and (home := FIELDS[name]["section"]) != section:
                raise ConfigError(f"In {path}, `{name}` belongs under [{home}].")
            found[name] = _value(text)
    return found


def _value(text: str) -> str:
    return VALUE.sub(r"\g<quoted>\g<bare>", text, count=1)


def _places(path: Path, lines: list[str], section: str) -> dict[str, str]:
    """Where each setting of a section first stands. Its header has the empty name."""
    start = next(at for at, line in enumerate(lines) if line.strip().startswith(f"[{section}]"))
    names = ["", *(re.split("[=:]", line)[0].strip().lower() for line in lines[start + 1 :])]
    return {name: f"{path}, line {start + names.index(name) + 1}" for name in names}
