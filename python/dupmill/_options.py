"""The long options of the jobs, and how they become arguments."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, timedelta
from numbers import Real
from typing import Literal, Protocol, TypedDict, TypeVar, get_type_hints

from ._libraries import as_table


class Frame(Protocol):
    """A pandas or Polars `DataFrame`, a pyarrow `Table`, or a Hugging Face `Dataset`."""

    @property
    def shape(self) -> tuple[int, int]: ...


Name = str | os.PathLike[str]
Inputs = Name | Iterable[Name]
Lists = Name | Frame | Iterable[Name | Frame]
_Function = TypeVar("_Function", bound=Callable[..., object])


class _Shared(TypedDict, total=False):
    files_from: Name | None
    glob: str | Sequence[str] | None
    encoding: str | None
    comment: str | None
    raw: bool
    zero_terminated: bool
    skip_empty: bool
    max_line: str | None
    s3_auth: Literal["env", "instance", "anonymous"] | None

    key: str | int | Sequence[str | int] | None
    separator: str | None
    regex: str | None
    lines: bool
    csv: bool
    no_header: bool
    quoting: Literal["csv", "backslash", "none"] | None
    jsonl: bool
    within: str | int | Sequence[str | int] | None
    ignore_case: bool
    normalize: bool
    missing: Literal["keep", "skip", "error", "empty"] | None

    min_count: int | None
    exclude: Lists | None
    plain_lists: bool
    list_key: str | int | None

    output: Name | None
    output_dir: Name | None
    compress: Literal["gz", "zst"] | None
    stats: bool
    report: Name | None
    quiet: bool
    verbose: bool
    progress: bool

    memory: str | None
    temp_dir: Name | None
    threads: int | None
    hash: Literal["fast", "sip"] | None
    prefilter: Literal["auto", "on", "off"] | None

    workers: int | None
    connect: str | Sequence[str] | None
    secret_file: Name | None
    worker_timeout: float | None

    job_dir: Name | None
    engine: Literal["local", "slurm", "spark", "external"] | None
    engine_arg: str | Sequence[str] | None
    split_size: str | None
    restart: bool


class _OnKeys(_Shared, total=False):
    ignore: str | int | Sequence[str | int] | None
    as_written: bool
    by_value: bool
    trim: bool
    max_count: int | None
    intersect: Lists | None


class _PrintsRecords(TypedDict, total=False):
    mirror: bool
    locate: bool


class _ForRecords(_PrintsRecords, total=False):
    digest: bool
    count: bool


class _Dropped(TypedDict, total=False):
    removed: Name | None
    audit: Name | None


class _Ordered(_OnKeys, total=False):
    top: int | None
    order: Literal["input", "count", "bytes", "any"] | None


class CountOptions(_Ordered, total=False):
    passage: Literal["line", "paragraph"] | None


class _Similar(TypedDict, total=False):
    similar: float | None
    shingle: str | int | None


class _Groups(_Similar, total=False):
    keep: str | Sequence[str] | None


class _OneForEachKey(_Ordered, _ForRecords, _Groups, total=False):
    pass


class MarkOptions(_OnKeys, _Groups, total=False):
    mirror: bool
    digest: bool


class DupsOptions(_OneForEachKey, total=False):
    all: bool
    check: bool


class UniqOptions(_OneForEachKey, _Dropped, total=False):
    contains: float | None
    seen: Name | None
    stream: bool
    forget_after: str | timedelta | None
    once_per: str | timedelta | None
    as_of: str | date | None


class FilterOptions(_OnKeys, _ForRecords, _Dropped, _Similar, total=False):
    contains: float | None
    check: bool


class _Cuts(TypedDict, total=False):
    passage: int | Literal["line", "paragraph"] | None
    drop_above: float | None


class StripOptions(_Shared, _PrintsRecords, _Dropped, _Cuts, total=False):
    keep: Literal["first", "none"] | None


class AnyOptions(DupsOptions, UniqOptions, _Cuts):
    pass


# In these, the command would read "-" as standard input or output.
_FILE_OPTIONS = {"files_from", "exclude", "intersect", "output"}
_REPEATABLE = {
    "glob",
    "key",
    "within",
    "ignore",
    "keep",
    "exclude",
    "intersect",
    "connect",
    "engine_arg",
}
# An empty list, as from a glob that found nothing, would switch these off in silence.
_NEVER_EMPTY = _REPEATABLE - {"engine_arg"}


_FLAGS = {"progress": "--progress-to-stderr"}


def with_keywords(options: type) -> Callable[[_Function], _Function]:
    """Lists `options` in a function's signature, for `help` and a notebook's completion.

    Type checkers read them from the annotation of `**options`.
    """
    keywords = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=False if kind is bool else None,
            annotation=kind,
        )
        for name, kind in get_type_hints(options).items()
    ]

    def decorate(function: _Function) -> _Function:
        signature = inspect.signature(function)
        *named, _options = signature.parameters.values()
        listed = signature.replace(parameters=[*named, *keywords])
        function.__dict__["__signature__"] = listed
        return function

    return decorate


def arguments(inputs: object, options: Mapping[str, object]) -> list[str]:
    """The command's arguments. No value can pass for an option."""
    names = [_file_name(name) for name in each(inputs)]
    if not names and options.get("files_from") is None:
        raise ValueError("a job needs an input; for standard input, name /dev/stdin")
    words = []
    for keyword, given in options.items():
        flag = _FLAGS.get(keyword, "--" + keyword.replace("_", "-"))
        spell = _file_name if keyword in _FILE_OPTIONS else text
        if keyword in _REPEATABLE and given is not None and given is not False:
            values: list[object] = [spell(item) for item in each(given)]
        else:
            values = [given]
        if not values and keyword in _NEVER_EMPTY:
            raise ValueError(f"{keyword} is empty; to do without it, give None")
        for value in values:
            if value is True:
                words.append(flag)
            elif value is not False and value is not None:
                words.append(f"{flag}={spell(value)}")
    return [*words, "--", *names]


def each(given: object) -> Iterable[object]:
    """The items of a list, or else the one value."""
    is_single = as_table(given) or isinstance(given, str | bytes)
    if is_single or not isinstance(given, Iterable):
        return [given]
    return given


def _file_name(name: object) -> str:
    spelled = text(name)
    return "./-" if spelled == "-" else spelled


def text(value: object) -> str:
    """`value` as the command takes it."""
    if as_table(value):
        raise TypeError(
            "cannot read a data frame here; give one frame alone to a job such as uniq"
        )
    match value:
        case str() | bytes() | os.PathLike():
            return os.fsdecode(value)
        case Real():
            return str(value)
        case timedelta():
            return f"{value.total_seconds()}s"
        case date():
            return value.isoformat()
    raise TypeError(f"dupmill cannot take {value!r} as a name or as an option's value")
