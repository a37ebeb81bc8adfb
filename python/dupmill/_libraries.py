"""What a job needs from a data frame, for each library that has one.

A library is imported only here, and only once the caller has given one of its objects.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

# The column that numbers the rows in the file that the command reads.
ROW = "dupmill_row"
# A thread of the command takes one row group at a time.
_GROUP_BYTES = 32 << 20
_GROUP_ROWS = 1 << 19
_ADVICE = {
    "LazyFrame": "call its collect()",
    "RecordBatch": "give pyarrow.table(batch)",
    "DatasetDict": 'give one split, as in data["train"]',
    "IterableDataset": "load it without streaming, or give the names of its files",
}

# The library's own array. The libraries share no type, and some have no annotations.
Column = Any


class Table(ABC):
    """A caller's frame. No method changes it."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """The names of the columns, in order."""

    @abstractmethod
    def write(self, path: Path, names: Sequence[str], numbered: bool) -> None:
        """Writes these columns as Parquet, and ROW after them if `numbered`."""

    @abstractmethod
    def read_column(self, path: Path, name: str) -> Column:
        """One column of a Parquet file."""

    @abstractmethod
    def integers(self, values: Sequence[int]) -> Column:
        """A column of 64-bit integers."""

    @abstractmethod
    def take(self, rows: Column) -> "Table":
        """The rows with these numbers."""

    @abstractmethod
    def select(self, names: Sequence[str]) -> "Table":
        """These columns, without any index."""

    @abstractmethod
    def with_column(self, name: str, column: Column) -> "Table":
        """A copy with a new last column, or with new values of the old type in `name`."""

    @abstractmethod
    def of_lists(self, columns: Mapping[str, list[object]]) -> "Table":
        """A new frame of the same library."""


class _WrittenByArrow(Table):
    @abstractmethod
    def _as_arrow(self, names: Sequence[str]) -> Iterable[Any]:
        """These columns as one or more Arrow tables."""

    def write(self, path: Path, names: Sequence[str], numbered: bool) -> None:
        import pyarrow as pa
        import pyarrow.compute as pc
        import pyarrow.parquet as pq

        with ExitStack() as open_files:
            writer, start = None, 0
            for piece in self._as_arrow(names):
                rows = piece.num_rows
                columns = dict(zip(names, map(_storable, piece.columns)))
                if numbered:
                    columns[ROW] = pc.cumulative_sum(
                        pa.repeat(1, rows), start=start - 1
                    )
                piece, start = pa.table(columns), start + rows
                # The file is read once, so making it smaller would only cost time.
                writer = writer or open_files.enter_context(
                    pq.ParquetWriter(
                        path,
                        piece.schema,
                        compression="none",
                        use_dictionary=False,
                        write_statistics=False,
                    )
                )
                writer.write_table(piece, _group_rows(rows, piece.nbytes))

    def read_column(self, path: Path, name: str) -> Column:
        import pyarrow.parquet as pq

        return pq.ParquetFile(path).read([name]).column(name)

    def integers(self, values: Sequence[int]) -> Column:
        import pyarrow as pa

        return pa.chunked_array([values], pa.int64())


class _Arrow(_WrittenByArrow):
    @property
    def names(self) -> list[str]:
        return list(self.frame.column_names)

    def _as_arrow(self, names: Sequence[str]) -> Iterable[Any]:
        return [self.frame.select(names)]

    def take(self, rows: Column) -> Table:
        import pyarrow as pa

        def taken(column: Column) -> Column:
            try:
                return column.take(rows)
            except pa.ArrowNotImplementedError:
                # `take` lacks some types, such as the string views that Polars exports.
                values = column.combine_chunks()
                slices = [values.slice(row, 1) for row in rows.to_pylist()]
                return pa.concat_arrays(slices or [values[:0]])

        columns = list(map(taken, self.frame.columns))
        return _Arrow(pa.Table.from_arrays(columns, schema=self.frame.schema))

    def select(self, names: Sequence[str]) -> Table:
        return _Arrow(self.frame.select(names))

    def with_column(self, name: str, column: Column) -> Table:
        if name not in self.names:
            return _Arrow(self.frame.append_column(name, column))
        place, field = self.names.index(name), self.frame.field(name)
        return _Arrow(self.frame.set_column(place, field, column.cast(field.type)))

    def of_lists(self, columns: Mapping[str, list[object]]) -> Table:
        return _Arrow(sys.modules["pyarrow"].table(columns))


class _Pandas(_WrittenByArrow):
    @property
    def names(self) -> list[str]:
        return [str(label) for label in self.frame.columns]

    def _as_arrow(self, names: Sequence[str]) -> Iterable[Any]:
        import pyarrow as pa

        columns = {}
        for name in names:
            values = self.frame.iloc[:, self.names.index(name)]
            try:
                columns[name] = _from_pandas(values)
            except (pa.ArrowException, OverflowError, ValueError) as error:
                raise _incomparable(name, error) from None
        return [pa.table(columns)]

    def take(self, rows: Column) -> Table:
        return _Pandas(self.frame.take(rows.to_numpy()))

    def select(self, names: Sequence[str]) -> Table:
        places = [self.names.index(name) for name in names]
        return _Pandas(self.frame.iloc[:, places].reset_index(drop=True))

    def with_column(self, name: str, column: Column) -> Table:
        frame = self.frame.copy(deep=False)
        if name not in self.names:
            levels = frame.columns.nlevels
            label = (name, *[""] * (levels - 1)) if levels > 1 else name
            frame[label] = column.to_numpy()
            return _Pandas(frame)
        place = self.names.index(name)
        old, new = frame.iloc[:, place], column.to_pandas().set_axis(frame.index)
        if old.dtype == "category":
            added = new.dropna().astype(object)
            added = added[~added.isin(old.cat.categories)].unique()
            old = old.cat.add_categories(added)
        # The old cells say how this column spells a missing value.
        frame.isetitem(place, new.astype(old.dtype).where(old.notna().array, old.array))
        return _Pandas(frame)

    def of_lists(self, columns: Mapping[str, list[object]]) -> Table:
        return _Pandas(sys.modules["pandas"].DataFrame(columns))


class _Dataset(_WrittenByArrow):
    @property
    def names(self) -> list[str]:
        return list(self.frame.column_names)

    def _as_arrow(self, names: Sequence[str]) -> Iterable[Any]:
        # A dataset may be larger than the memory.
        columns, rows = self.frame.select_columns(names), len(self.frame)
        step = _group_rows(columns.data.num_rows, columns.data.nbytes)
        columns = columns.with_format("arrow")
        return (columns[start : start + step] for start in range(0, rows or 1, step))

    def take(self, rows: Column) -> Table:
        return _Dataset(self.frame.select(rows.to_numpy()))

    def select(self, names: Sequence[str]) -> Table:
        return _Dataset(self.frame.select_columns(names))

    def with_column(self, name: str, column: Column) -> Table:
        if name not in self.names:
            return _Dataset(self.frame.add_column(name, column))
        # Under another name at first, since a dataset without columns has no rows.
        added = self.frame.add_column(ROW, column, feature=self.frame.features[name])
        renamed = added.remove_columns(name).rename_column(ROW, name)
        return _Dataset(renamed.select_columns(self.names))

    def of_lists(self, columns: Mapping[str, list[object]]) -> Table:
        return _Dataset(sys.modules["datasets"].Dataset.from_dict(columns))


class _Polars(Table):
    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    def write(self, path: Path, names: Sequence[str], numbered: bool) -> None:
        polars, stored = sys.modules["polars"], []
        for column in self.select(names).frame:
            if column.dtype == polars.Object:
                raise _incomparable(column.name, "it holds Python objects")
            # An enum cannot hold a cut text, and Parquet has no integers of 128 bits.
            is_text = column.dtype == polars.Enum or str(column.dtype).endswith(
                "Int128"
            )
            stored.append(column.cast(polars.String) if is_text else column)
        columns = polars.DataFrame(stored)
        columns = columns.with_row_index(ROW) if numbered else columns
        columns.write_parquet(
            path,
            compression="uncompressed",
            statistics=False,
            row_group_size=_group_rows(columns.height, int(columns.estimated_size())),
        )

    def read_column(self, path: Path, name: str) -> Column:
        with path.open("rb") as file:
            return sys.modules["polars"].read_parquet(file, columns=[name])[name]

    def integers(self, values: Sequence[int]) -> Column:
        polars = sys.modules["polars"]
        return polars.Series(values, dtype=polars.Int64)

    def take(self, rows: Column) -> Table:
        return _Polars(self.frame[rows])

    def select(self, names: Sequence[str]) -> Table:
        columns = [self.frame.get_column(name) for name in names]
        return _Polars(sys.modules["polars"].DataFrame(columns))

    def with_column(self, name: str, column: Column) -> Table:
        polars, kind = sys.modules["polars"], self.frame.schema.get(name, column.dtype)
        if kind == polars.Enum:
            labels = polars.concat([kind.categories, column.drop_nulls()])
            kind = polars.Enum(labels.unique(maintain_order=True))
        return _Polars(self.frame.with_columns(column.cast(kind).alias(name)))

    def of_lists(self, columns: Mapping[str, list[object]]) -> Table:
        return _Polars(sys.modules["polars"].DataFrame(columns, strict=False))


_KINDS: dict[str, tuple[str, type[Table]]] = {
    "pandas": ("DataFrame", _Pandas),
    "polars": ("DataFrame", _Polars),
    "pyarrow": ("Table", _Arrow),
    "datasets": ("Dataset", _Dataset),
}


def as_table(given: object) -> Table | None:
    """`given` as a table, if it is a frame. A near relative of a frame is refused."""
    for module, (name, table) in _KINDS.items():
        if isinstance(given, getattr(sys.modules.get(module), name, ())):
            return table(given)
    kind = type(given)
    if kind.__module__.partition(".")[0] in _KINDS and kind.__name__ in _ADVICE:
        raise TypeError(f"cannot read a {kind.__name__}; {_ADVICE[kind.__name__]}")
    return None


def _from_pandas(values: Column) -> Column:
    """A pandas series as an Arrow array. Values that differ must stay different."""
    import pyarrow as pa

    if values.dtype == object:
        # Times keep their nanoseconds only as a column of times.
        inferred = sys.modules["pandas"].api.types.infer_dtype(values)
        values = (
            values.infer_objects() if inferred in ("datetime", "timedelta") else values
        )
    array = pa.array(values, from_pandas=True)
    is_exact = pa.types.is_string(array.type) or pa.types.is_nested(array.type)
    # Arrow gives mixed objects one type, and so would take a datetime for a date.
    if values.dtype == object and not is_exact:
        for old, new in zip(values, array.to_pylist()):
            if new is not None and old != new:
                raise ValueError(f"it mixes types, so {old!r} would become {new!r}")
    return array


def _storable(column: Column) -> Column:
    """Decodes a dictionary, unless it has strings: Parquet cannot store every other kind."""
    import pyarrow as pa

    kind = column.type
    if not pa.types.is_dictionary(kind) or "string" in str(kind.value_type).split("_"):
        return column
    chunks = [chunk.dictionary_decode() for chunk in column.chunks]
    return pa.chunked_array(chunks, kind.value_type)


def _incomparable(name: str, cause: object) -> TypeError:
    return TypeError(
        f"cannot compare the column {name!r}: {cause}; give it one plain type, "
        "such as text, or choose other columns with key="
    )


def _group_rows(rows: int, size: int) -> int:
    return max(1, min(_GROUP_ROWS, rows * _GROUP_BYTES // max(size, 1)))
