"""Finds the columns of a frame that a job's options refer to.

A field is a column's name, or anything else that the command takes for one, such as a path.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ._libraries import ROW, Table
from ._options import each, text


@dataclass(frozen=True)
class Fields:
    """What a job looks at in a frame."""

    # The fields of the key, even if no option names them.
    key: list[str]
    within: list[str]
    # The columns that the command must be given.
    columns: list[str]


def choose_fields(table: Table, options: dict[str, object]) -> Fields:
    """Checks the fields in `options`, and spells them there as the command needs them."""
    key, within, ignore = (
        fields_of(table, options.get(keyword))
        for keyword in ("key", "within", "ignore")
    )
    rules = [text(rule).partition(":") for rule in each(options.get("keep") or [])]
    keep_fields = [field for _, _, field in rules if field]
    for field in [*key, *within, *ignore, *keep_fields]:
        if not _columns_of(field, table.names):
            raise KeyError(f"the frame has no column {field!r}, only {table.names}")

    columns = needed_columns(table, key, [*within, *keep_fields])
    whole_key = key or [name for name in columns if name not in ignore]
    has_lists = options.get("exclude") or options.get("intersect")
    # Ignored columns stay for keep to rank by, and so that a list's are ignored too.
    if not (key or keep_fields or has_lists):
        columns, ignore = whole_key, [it for it in ignore if it not in table.names]
    if not key:
        # The rows' numbers must not make all rows differ.
        ignore.append(ROW)

    for keyword, fields in {"key": key, "within": within, "ignore": ignore}.items():
        if fields:
            options[keyword] = [quoted(table, field) for field in fields]
    if rules:
        options["keep"] = [
            kind + colon + quoted(table, it) for kind, colon, it in rules
        ]
    return Fields(whole_key, within, columns)


def fields_of(table: Table, given: object) -> list[str]:
    """The fields in an option's value. A column's name is never split at its commas."""
    if given is None:
        return []
    names, fields = table.names, []
    # A label of pandas can be anything, even a tuple.
    for item in [given] if str(given) in names else each(given):
        typed = str(item) if str(item) in names else text(item)
        is_whole = typed in names or '"' in typed
        for field in [typed] if is_whole else map(str.strip, typed.split(",")):
            alike = [name for name in names if name.lower() == field.lower()]
            fields.append(alike[0] if len(alike) == 1 else field)
    return fields


def quoted(table: Table, field: str) -> str:
    """Quotes a column's name, so that the command takes no part of it for syntax."""
    is_name = field and field in table.names
    return '"' + field.replace('"', '""') + '"' if is_name else field


def needed_columns(
    table: Table, key: Sequence[str], others: Sequence[str] = ()
) -> list[str]:
    """The columns that the fields may refer to. All, if the key is absent or unknown."""
    names = table.names
    wanted = {name for field in [*key, *others] for name in _columns_of(field, names)}
    has_key = bool(key) and all(_columns_of(field, names) for field in key)
    columns = [name for name in names if name in wanted or not has_key]
    if not columns:
        raise ValueError("cannot compare the frame's rows: it has no columns")
    for name in columns:
        if names.count(name) > 1 or name == ROW:
            raise ValueError(f"the column name {name!r} is in use twice; rename it")
    return columns


def _columns_of(field: str, names: Sequence[str]) -> list[str]:
    """The column that `field` names, or else the columns that its path may start with."""
    if field in names:
        return [field]
    pattern = r'(?:^\.?|[,"])\s*{}\s*(?:$|[.\[:,"])'
    return [
        name
        for name in names
        if re.search(pattern.format(re.escape(name.strip())), field, re.IGNORECASE)
    ]
