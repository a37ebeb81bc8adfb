"""Jobs on data frames, against each library's own methods and against the same job on a file."""

import json
import random
import subprocess
import sys
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import datasets
import dupmill
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal
from polars.testing import assert_frame_equal as assert_polars_equal

LIBRARIES = {
    "pandas": lambda table: table.to_pandas().set_axis(
        [f"r{row // 2}" for row in range(len(table))]
    ),
    "polars": pl.from_arrow,
    "pyarrow": lambda table: table,
    # Reversed twice, so that its rows come through a table of indices.
    "datasets": lambda table: datasets.Dataset(
        table.take(pa.array(range(len(table))[::-1], pa.int64()))
    ).select(range(len(table))[::-1]),
}


@pytest.fixture(params=LIBRARIES)
def make(request):
    return LIBRARIES[request.param]


def rows(frame):
    if isinstance(frame, pd.DataFrame):
        return pa.Table.from_pandas(frame, preserve_index=False).to_pylist()
    if isinstance(frame, pl.DataFrame):
        return frame.to_dicts()
    return frame.to_pylist() if isinstance(frame, pa.Table) else list(frame)


def awkward_table(seed, length=400):
    pick = random.Random(seed).choice
    noon = datetime(2026, 3, 29, 12, tzinfo=UTC)
    columns = {
        "id": ([1, 2, 2**62, 2**62 + 1], pa.int64()),
        "name, in full": (["Ann", "ann", "é\n\t", "", None], pa.string()),
        "kind": (["small", "large", None], pa.dictionary(pa.int8(), pa.string())),
        "at": (
            [noon, noon + timedelta(microseconds=1), None],
            pa.timestamp("us", "CET"),
        ),
        "tags": ([["a"], ["a", None], [], None], pa.list_(pa.string())),
        "meta": ([{"n": 1}, {"n": None}, None], pa.struct({"n": pa.int32()})),
        "price": ([Decimal("1.10"), None], pa.decimal128(5, 2)),
        "share": ([0.0, -0.0, 0.1, None], pa.float64()),
        "nothing": ([None], pa.null()),
    }
    return pa.table(
        {
            name: pa.array([pick(values) for _ in range(length)], kind)
            for name, (values, kind) in columns.items()
        }
    )


def keys_to_try(seed, names):
    chance = random.Random(seed)
    return [None, *(["id", *chance.sample(names[1:], k)] for k in (0, 1, 2, 3))]


@pytest.mark.parametrize("seed", range(4))
def test_uniq_equals_drop_duplicates_with_the_same_types_and_index(seed):
    frame = awkward_table(seed).to_pandas()
    frame["kind"] = frame["kind"].cat.add_categories("unused").cat.as_ordered()
    frame["count"] = pd.array([row % 2 or None for row in range(400)], "Int8")
    frame.index = pd.MultiIndex.from_arrays(
        [pd.date_range("2026", periods=400, tz="Asia/Tokyo")[::-1], ["x"] * 400],
        names=["id", None],
    )
    frame = pd.concat([frame, frame.iloc[::3]])
    before = frame.copy()
    # pandas cannot hash lists and dicts, so it compares their text.
    hashable = frame.assign(tags=frame.tags.map(repr), meta=frame.meta.map(repr))
    for key in keys_to_try(seed, list(frame.columns)):
        for keep, own in [("first", "first"), ("last", "last"), ("none", False)]:
            expected = frame[~hashable.duplicated(key, keep=own).array]
            assert_frame_equal(dupmill.uniq(frame, key=key, keep=keep), expected)
    flat = ["id", "kind", "at"]
    assert_frame_equal(dupmill.uniq(frame, key=flat), frame.drop_duplicates(flat))
    assert_frame_equal(frame, before)


@pytest.mark.parametrize("seed", range(4))
def test_uniq_equals_unique_of_polars(seed):
    frame = pl.from_arrow(awkward_table(seed))
    frame = frame.with_columns(size=pl.col("kind").cast(pl.Enum(["small", "large"])))
    frame = pl.concat([frame, frame[::3]])
    for key in keys_to_try(seed, frame.columns):
        for keep in ("first", "last", "none"):
            expected = frame.unique(key, keep=keep, maintain_order=True)
            assert_polars_equal(dupmill.uniq(frame, key=key, keep=keep), expected)


def test_a_table_and_a_dataset_keep_their_schema_and_features():
    table = awkward_table(0).replace_schema_metadata({"made": "here"})
    first = {}
    for row, key in enumerate(table.select(["id", "tags", "at"]).to_pylist()):
        first.setdefault(repr(key), row)
    result = dupmill.uniq(table, key="id,tags,at")
    assert result.equals(table.take(list(first.values())), check_metadata=True)

    features = {"label": datasets.ClassLabel(names=["no", "yes"])}
    data = datasets.Dataset.from_dict({"label": [1, 0, 1]}, datasets.Features(features))
    result = dupmill.uniq(data.with_format("numpy"))
    assert (result.features, result.format["type"]) == (data.features, "numpy")
    assert list(result["label"]) == [1, 0]


def corpus():
    chance = random.Random(7)
    words = [f"w{number}" for number in range(500)]
    bodies = [chance.choices(words, k=60) for _ in range(25)]

    def page(row):
        body = [*chance.choice(bodies), *chance.choices(words, k=row % 3)]
        return None if row == 9 else f"Home | News\n{' '.join(body)}"

    texts = [page(row) for row in range(90)]
    return pa.table(
        {
            "n": range(90),
            "text": texts,
            "meta": [
                {"site": f"s{row % 4}", "body": it} for row, it in enumerate(texts)
            ],
            "site": [f"s{row % 4}" for row in range(90)],
        }
    )


@pytest.mark.parametrize(
    ("job", "options"),
    [
        ("uniq", {"key": "text", "similar": 0.8, "keep": "max:n"}),
        ("uniq", {"key": "TEXT", "within": "meta.site", "count": True}),
        ("uniq", {"ignore": ["n"], "order": "bytes"}),
        ("dups", {"key": "text", "all": True}),
        ("dups", {"key": "text", "top": 3, "count": True}),
        ("dups", {"key": "n"}),
        ("filter", {"key": "text", "min_count": 3}),
        ("mark", {"key": "text", "similar": 0.8}),
        ("mark", {}),
        ("strip", {"key": "text", "passage": "line"}),
        ("strip", {"key": "meta.body", "passage": 13, "within": "site"}),
    ],
)
def test_a_job_on_a_frame_equals_the_job_on_a_file(make, job, options):
    pq.write_table(corpus(), "corpus.parquet")
    run, frame = getattr(dupmill, job), make(corpus())
    run("corpus.parquet", output="out.jsonl", quiet=True, **options)
    expected = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    result = run(frame, quiet=True, **options)
    assert type(result) is type(frame)
    assert rows(result) == expected
    assert rows(frame) == corpus().to_pylist()
    if isinstance(frame, pd.DataFrame):
        assert list(result.index) == [f"r{row['n'] // 2}" for row in expected]
        assert result.dtypes[:4].equals(frame.dtypes)


@pytest.mark.parametrize(
    "kind", ["object", "string", "category", "large_string[pyarrow]"]
)
def test_strip_keeps_the_type_of_a_column_of_pandas(kind):
    frame = pd.DataFrame({0: ["Home\nRain", None, "Home\nSun", "Home"]}, dtype=kind)
    result = dupmill.strip(frame.set_axis([5] * 4), key=0, passage="line", quiet=True)
    assert result[0].dtype.name == frame[0].dtype.name
    assert list(result[0].dropna()) == ["Home\nRain", "Sun"] and len(result) == 3


def test_count_gives_a_table_of_keys_and_counts(make):
    table = awkward_table(1).select(["id", "at", "meta"])
    counted = rows(dupmill.count(make(table), key=["at", "id"]))
    expected = Counter((row["at"], row["id"]) for row in table.to_pylist())
    assert {(row["at"], row["id"]): row["count"] for row in counted} == expected
    assert [row["count"] for row in counted] == sorted(expected.values(), reverse=True)

    pages = make(corpus())
    lines = dupmill.count(pages, key="text", passage="line", top=1, quiet=True)
    assert type(lines) is type(pages)
    assert rows(lines) == [{"text": "Home | News", "count": 89}]
    assert rows(dupmill.count(pages, key="meta.site,site", order="bytes"))[3] == {
        "meta.site": "s3",
        "site": "s3",
        "count": 22,
    }


def test_a_list_can_be_a_frame_for_a_frame_or_a_file(make):
    people = pa.table({"email": ["a@x", "B@x", "c@x"], "n": [1, 2, 3]})
    gone = make(pa.table({"why": [[1]], "address": ["b@x"]}))
    Path("more.csv").write_text("address\nc@x\n")
    options = {"key": "email", "list_key": "address", "ignore_case": True}
    kept = dupmill.filter(make(people), exclude=[gone, "more.csv"], **options)
    assert rows(kept) == [{"email": "a@x", "n": 1}]
    assert len(dupmill.uniq(make(people), intersect=make(people[1:]))) == 2
    Path("people.csv").write_text("email\na@x\nB@x\n")
    found = dupmill.records("filter", "people.csv", intersect=gone, **options)
    assert list(found) == [b"email", b"B@x"]


def test_an_empty_frame_stays_empty(make):
    for job in (dupmill.uniq, dupmill.mark, dupmill.count, dupmill.strip):
        assert len(job(make(corpus()[:0]), key="text")) == 0


def test_a_row_without_a_key_stays_and_the_warning_names_the_row(make):
    frame = make(pa.table({"k": ["a", None, None, "a"]}))
    with pytest.warns(dupmill.JobWarning, match="at the frame, row 2") as caught:
        assert len(dupmill.uniq(frame, key="k")) == 3
    assert caught[0].filename == __file__
    assert len(dupmill.uniq(frame, key="k", missing="empty")) == 2
    with pytest.warns(dupmill.JobWarning, match="2 of the frame's rows .* not counted"):
        assert rows(dupmill.count(frame, key="K")) == [{"k": "a", "count": 2}]


def test_objects_that_differ_are_never_taken_for_equal():
    day, noon = date(2026, 1, 1), datetime(2026, 1, 1, 12, tzinfo=UTC)
    for values in ([day, noon], [noon, noon.replace(tzinfo=None)], ["a", b"a"]):
        with pytest.raises(TypeError, match="cannot compare the column 'k'"):
            dupmill.uniq(pd.DataFrame({"k": values}, dtype=object))
    for values in ([pd.Timestamp(1), pd.Timestamp(2)], [1, 2.5], [2**62, 2**62 + 1]):
        frame = pd.DataFrame({"k": [*values, None, *values]}, dtype=object)
        assert_frame_equal(dupmill.uniq(frame, quiet=True), frame.drop_duplicates())


def test_types_that_parquet_or_arrow_handle_badly():
    texts = ["x\ny", "x\nz"]
    enum = pl.DataFrame({"t": texts}, {"t": pl.Enum(texts)})
    assert list(dupmill.strip(enum, key="t", passage="line")["t"]) == ["x\ny", "z"]
    wide = pl.DataFrame({"k": [1, 1], "v": pl.Series([1, 256], dtype=pl.Int128)})
    assert list(dupmill.uniq(wide, key="k", keep="max:v")["v"]) == [256]
    views = pa.table({"k": pa.array(["a", "b", "a"], pa.string_view())})
    assert dupmill.uniq(views).equals(views[:2])
    bins = pd.DataFrame({"k": pd.cut([1, 5, 1], 2)})
    assert_frame_equal(dupmill.uniq(bins), bins.drop_duplicates())
    mixed = pd.DataFrame({"k": [1, 1], "o": [1, "a"]})
    assert len(dupmill.uniq(mixed, ignore="o")) == 1


@pytest.mark.parametrize("label", [0, 'a, "b"', ("a", "b"), pd.Timestamp(0), "a.b[]"])
def test_a_column_can_have_any_label(label):
    other = ("n", "") if isinstance(label, tuple) else "n"
    frame = pd.DataFrame({label: [5, 7, 5], other: [1, 1, 2]})
    assert list(dupmill.uniq(frame, key=label).index) == [0, 1]
    assert list(dupmill.uniq(frame, key=[other], keep=f"max:{label}").index) == [1, 2]
    assert list(dupmill.mark(frame, key=[label])["dup_count"]) == [2, 1, 2]
    listed = {"exclude": frame[:1], "list_key": label}
    assert list(dupmill.filter(frame, key=label, **listed).index) == [1]


def test_what_cannot_be_done_is_refused_with_its_cause_and_leaves_no_file():
    frame = pd.DataFrame({"k": [1, 1], "mixed": [1, "1"], "dup_kept": [0, 0]})
    for call, kind, words in [
        (lambda **it: dupmill.uniq(frame, **it), TypeError, "column 'mixed'"),
        (lambda **it: dupmill.uniq(frame, key="j", **it), KeyError, "'j'.*'mixed'"),
        (
            lambda **it: dupmill.uniq(frame[["k"]], key=[], **it),
            ValueError,
            "key is empty",
        ),
        (lambda **it: dupmill.mark(frame, key="k", **it), ValueError, "'dup_kept'"),
        (lambda **it: dupmill.uniq(frame[["k", "k"]], **it), ValueError, "twice"),
        (lambda **it: dupmill.uniq(frame, keep=False, **it), ValueError, '"none"'),
        (lambda **it: dupmill.uniq(frame, keep="max:j", **it), KeyError, "'j'"),
        (lambda **it: dupmill.uniq(frame.k, **it), dupmill.Error, "to_frame"),
        (
            lambda **it: dupmill.uniq(frame[["k"]], order="x", **it),
            dupmill.Error,
            "'x'",
        ),
        (lambda **it: dupmill.uniq(frame, output="o", **it), ValueError, "save the"),
        (lambda **it: dupmill.uniq([frame, frame], **it), TypeError, "frame alone"),
        (lambda **it: dupmill.uniq(pl.LazyFrame(), **it), TypeError, "collect"),
        (lambda **it: dupmill.uniq(frame, key="k.x", **it), dupmill.Error, "the frame"),
    ]:
        with pytest.raises(kind, match=words):
            call(temp_dir=".")
    assert len(dupmill.uniq(frame, key="k", temp_dir=".")) == 1
    assert [path.name for path in Path().iterdir()] == ["in"]


def test_no_library_is_imported_until_one_of_its_frames_is_given():
    program = """
import sys, dupmill
libraries = {"pandas", "polars", "pyarrow", "datasets", "numpy"}
dupmill.uniq("in", exclude="in")
assert not libraries & sys.modules.keys()
sys.modules["pyarrow"] = None
import polars
assert len(dupmill.uniq(polars.DataFrame({"k": [1, 1]}))) == 1
"""
    subprocess.run([sys.executable, "-c", program], check=True)
