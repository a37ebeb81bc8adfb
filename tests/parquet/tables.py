"""Tables as pyarrow, pandas, Polars and DuckDB write them, read back from dupmill's outputs."""

import json
import os
import subprocess
import sys
from datetime import date, datetime
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import OLD_POLARS, dupmill, refusal

MODES = ["", "--workers 2", "--job-dir job --split-size 1K --restart"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t").mkdir()


def shards(*tables, **options):
    for number, table in enumerate(tables):
        pq.write_table(table, f"t/{number}.parquet", **options)


def with_old_polars(path):
    program = (
        "import sys, polars; assert polars.__version__ == '1.30.0';"
        "print(*polars.read_parquet(sys.argv[1]).rows(), sep='\\n')"
    )
    environment = os.environ | {"PYTHONPATH": str(OLD_POLARS)}
    command = [sys.executable, "-c", program, path]
    return subprocess.check_output(command, env=environment, text=True).splitlines()


def test_old_readers_open_floats_and_int96_times():
    times = [datetime.fromisoformat("2026-03-01T12:00:00")] * 3
    table = pa.table({"x": [1.5, 1.5, -2.0], "nan": [float("nan")] * 3, "at": times})
    shards(table, use_deprecated_int96_timestamps=True)
    dupmill("uniq t -o one.parquet")
    assert with_old_polars("one.parquet") == with_old_polars("t/0.parquet")[1:]
    old, new = map(pq.read_metadata, ["t/0.parquet", "one.parquet"])
    assert new.created_by == old.created_by
    assert pq.read_table("one.parquet", filters=[("x", "<", 0)]).num_rows == 1


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("count", [3, 20_000])
def test_categories_keep_their_order(mode, count):
    labels = [f"level {number}" for number in reversed(range(count))]
    values = [labels[2], labels[0], labels[2], None] * 10_000
    frame = pd.DataFrame({"id": [n // 2 * 2 for n in range(len(values))]})
    frame["level"] = pd.Categorical(values, labels, ordered=True)
    frame.to_parquet("in.parquet", row_group_size=35_000)
    dupmill(f"uniq in.parquet -k id --keep last -o out.parquet {mode}")
    expected = frame.drop_duplicates("id", keep="last").reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected)
    with_duckdb = duckdb.read_parquet("out.parquet").to_arrow_table().to_pylist()
    assert with_duckdb == pq.read_table("out.parquet").to_pylist()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("index", [pd.RangeIndex(100, 108, 2, name="id"), [7, 3, 9, 4]])
def test_an_index_is_no_part_of_the_key_and_each_row_keeps_its_own(mode, index):
    frame = pd.DataFrame({"v": ["a", "a", "b", "c"]}, index=index)
    frame.to_parquet("t/in.parquet", row_group_size=3)
    dupmill(f"uniq t -o one.parquet {mode}")
    dupmill(f"uniq t --output-dir mirror --mirror {mode}")
    for output in ("one.parquet", "mirror/in.parquet"):
        pd.testing.assert_frame_equal(pd.read_parquet(output), frame.drop_duplicates())


@pytest.mark.parametrize("mode", MODES)
def test_shards_that_differ_are_one_table(mode):
    required = pa.schema(
        [
            pa.field("id", pa.int32(), nullable=False),
            pa.field("tags", pa.list_(pa.string()), nullable=False),
            ("note", pa.null()),
            ("size", pa.uint32()),
        ]
    )
    first = {"id": [1, 2], "tags": [["a", None], []], "note": [None] * 2}
    second = {"size": [2**32 - 1, -1], "note": [None, "n"], "id": [1, None]}
    shards(
        pa.table(first | {"size": [2**32 - 1, None]}, required),
        pa.table(second | {"tags": [["a", None], None], "meta": [None, {"k": [1]}]}),
        pa.table({"id": [2**40], "waited": pa.array([5], pa.duration("s"))}),
    )
    dupmill(f"uniq t -o one.parquet {mode}")
    tables = [pq.read_table(path) for path in sorted(Path("t").iterdir())]
    joined = pa.concat_tables(tables, promote_options="permissive").to_pylist()
    assert pq.read_table("one.parquet").to_pylist() == joined[:2] + joined[3:]
    assert pl.read_parquet("one.parquet").to_dicts() == joined[:2] + joined[3:]


def test_the_range_of_a_whole_frame_labels_no_row_of_a_shard():
    table = pa.table(pd.DataFrame({"v": range(4)}, index=pd.RangeIndex(4, name="id")))
    shards(table[:2], table[2:])
    assert "no column `id`" in refusal("uniq t -k id")


def test_the_range_index_of_one_shard_takes_no_column_out_of_the_key():
    frame = pd.DataFrame({"v": ["x"]}, index=pd.RangeIndex(1, name="id"))
    shards(pa.table(frame), pa.table({"v": ["y", "y"], "id": [7, 9]}))
    assert len(dupmill("uniq t").splitlines()) == 3


@pytest.mark.parametrize("first", ["Int8", "UInt32", "int8[pyarrow]", "object"])
def test_pandas_reads_joined_integers_exactly(first):
    columns = [pd.Series([None], dtype=first), pd.Series([2**53 + 1], dtype="Int64")]
    shards(*(pa.table(pd.DataFrame({"n": column, "k": 1})) for column in columns))
    dupmill("uniq t -o one.parquet")
    assert pd.read_parquet("one.parquet")["n"].dropna().tolist() == [2**53 + 1]


def test_pandas_reads_a_count_beside_labels_that_are_numbers():
    pd.DataFrame({0: [1, 1]}).to_parquet("t/0.parquet")
    dupmill("uniq t -c -o one.parquet")
    assert pd.read_parquet("one.parquet").to_dict("records") == [{"0": 1, "count": 2}]


def test_what_could_not_be_read_back_is_refused():
    pl.DataFrame({"e": pl.Series(["x"], dtype=pl.Enum(["x"]))}).write_parquet("enum")
    pq.write_to_dataset(pa.table({"v": [1], "count": [1]}), "t", ["count"])
    levels = pa.array(pd.Categorical(["hi"], ["lo", "hi"], ordered=True))
    pq.write_table(pa.table({"s": pa.StructArray.from_arrays([levels], "c")}), "nested")
    assert "the enum `e`" in refusal("uniq enum t -o out.parquet")
    assert "`count` already" in refusal("uniq t -c --output-dir out --mirror")
    assert "ordered categories" in refusal("uniq nested -o out.parquet")


def test_partitions_are_integers_dates_or_text():
    table = {"v": [1, 1], "on": [date(2026, 3, 1), date(1969, 1, 2)]}
    table |= {"zip": ["01", "1"], "name": ["a b/é=%", None]}
    pq.write_to_dataset(pa.table(table), "t", partition_cols=["on", "zip", "name"])
    dupmill("uniq t -o one.parquet")
    pq.write_table(pa.table({"on": pa.array([0], pa.timestamp("ms"))}), "times")
    assert "never match" in refusal("filter t -k on --exclude times")
    assert pq.read_table("one.parquet").to_pylist()[::-1] == pa.table(table).to_pylist()


def test_periods_of_other_frequencies_and_other_field_ids_are_refused():
    for name in "MD":
        periods = pd.period_range("2026-01-01", periods=2, freq=name)
        pd.DataFrame({"p": periods}).to_parquet(f"{name}.parquet")
    assert "the column `p`" in refusal("uniq M.parquet D.parquet -o out.parquet")
    assert "never match" in refusal("filter M.parquet --exclude D.parquet")
    fields = [pa.field("v", pa.int64(), metadata={"PARQUET:field_id": n}) for n in "12"]
    shards(*(pa.table({"v": [1]}, pa.schema([field])) for field in fields))
    assert "other field ids" in refusal("uniq t -o out.parquet")


def test_the_bounding_box_of_one_shard_does_not_stand_for_all():
    def shard(corner):
        column = {"encoding": "WKB", "geometry_types": ["Point"], "bbox": [corner] * 4}
        geo = json.dumps({"primary_column": "g", "columns": {"g": column}})
        return pa.table({"g": [bytes([corner])]}, metadata={"geo": geo})

    shards(shard(1), shard(2))
    dupmill("uniq t -o one.parquet")
    footer = pq.read_metadata("one.parquet")
    for metadata in (footer.metadata, pq.read_schema("one.parquet").metadata):
        assert "bbox" not in json.loads(metadata[b"geo"])["columns"]["g"]


def test_geometries_with_another_crs_are_not_joined():
    for number, crs in enumerate(["OGC:CRS84", "OGC:CRS83"]):
        point = f"SELECT 'POINT (1 2)'::GEOMETRY('{crs}') AS g"
        for version in ("V1", "NONE"):
            options = f"(GEOPARQUET_VERSION '{version}')"
            duckdb.sql(f"COPY ({point}) TO '{version}{number}.parquet' {options}")
    for version in ("V1", "NONE"):
        assert "CRS" in refusal(f"uniq {version}*.parquet -o one.parquet")


def test_a_member_of_a_struct_can_be_ignored():
    meta = [{"at": 1, "on": "a"}, {"at": 2, "on": "a"}, {"at": 2, "on": "b"}]
    shards(pa.table({"meta": meta, "n": [1] * 3}))
    assert dupmill("count t --ignore meta.at") == '2\t{"on":"a"}\t1\n1\t{"on":"b"}\t1\n'
    assert dupmill("count t --ignore meta.at,meta.on") == "3\t1\n"


def test_a_column_keeps_its_compact_encoding():
    table = pa.table({"n": range(100_000), "s": [f"key {n}" for n in range(100_000)]})
    encodings = {"n": "DELTA_BINARY_PACKED", "s": "DELTA_BYTE_ARRAY"}
    shards(table, use_dictionary=False, column_encoding=encodings, compression="none")
    dupmill("uniq t -o one.parquet")
    assert pq.read_table("one.parquet").equals(table)
    assert Path("one.parquet").stat().st_size < 1.1 * Path("t/0.parquet").stat().st_size


def test_an_int96_time_equals_the_same_instant_in_microseconds():
    table = pa.table({"at": [datetime.fromisoformat("2026-03-01T12:00:00.5+00:00")]})
    pq.write_table(table, "t/0.parquet", use_deprecated_int96_timestamps=True)
    pq.write_table(table, "t/1.parquet")
    assert dupmill("count t") == "2\t2026-03-01T12:00:00.5Z\n"


def test_a_small_file_needs_little_memory():
    shards(pa.table({"k": [1, 1], "v": [1, 2]}), compression="zstd")
    dupmill("uniq t -k k --keep max:v -S 32M -o one.parquet")
    assert pq.read_table("one.parquet").to_pylist() == [{"k": 1, "v": 2}]


def test_the_zeros_of_float16_are_equal():
    shards(pa.table({"x": pa.array([0.0, -0.0]).cast(pa.float16())}))
    assert dupmill("count t") == "2\t0.0\n"


def edit_footer(old, new):
    """Gives the first shard a footer as other writers make it. A field of Thrift is a byte for its number and type, and then its value."""
    text = Path("t/0.parquet").read_bytes()
    start = len(text) - 8 - int.from_bytes(text[-8:-4], "little")
    assert text[start:].count(old) == 1
    footer = text[start:-8].replace(old, new)
    ending = len(footer).to_bytes(4, "little") + b"PAR1"
    Path("t/0.parquet").write_bytes(text[:start] + footer + ending)


def test_a_footer_may_leave_its_number_of_rows_at_0():
    shards(pa.table({"v": [5] * 7}))
    edit_footer(b"\x00\x16\x0e\x19\x1c", b"\x00\x16\x00\x19\x1c")
    assert dupmill("count t") == "7\t5\n"


@pytest.mark.parametrize("mode", MODES)
def test_paths_into_lists_give_the_keys_that_json_gives(mode):
    def turn(role, text):
        return {"role": role, "text": text}

    chats = [
        [turn("system", "Be kind."), turn("user", 'a"'), turn("user", "b")],
        [turn("user", 'a"'), turn("bot", None), turn("user", "b")],
        None,
        [],
        [turn("user", "b")],
    ]
    rows = [{"id": number, "m": chat} for number, chat in enumerate(chats)]
    shards(pa.Table.from_pylist(rows), row_group_size=2)
    Path("t.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    for path, groups in {
        "-k m[role=user].text": [1, 1, 3, 4, 5],
        "-k m[].text": [1, 2, 3, 4, 5],
        "-k m.-1.text --keep max:m.0.role:text": [2, 2, 3, 4, 2],
        "--ignore id,m[role=system],m[role=bot],m[].role": [1, 1, 3, 4, 5],
    }.items():
        dupmill(f"mark -q {path} t -o out.parquet {mode}")
        dupmill(f"mark -q {path} t.jsonl -o out.jsonl {mode}")
        marked = pq.read_table("out.parquet")
        assert marked["dup_group"].to_pylist() == groups
        assert marked.schema.types[-3:] == [pa.int64(), pa.int64(), pa.bool_()]
        assert marked.to_pylist() == pl.read_ndjson("out.jsonl").to_dicts()
    assert "`m[].role`, `m[].text`" in refusal("count -k m[].txt t")
    assert "cannot be cut" in refusal("strip -k m.-1.text t")


def test_marks_are_columns_for_pandas_and_leave_its_index_alone():
    frame = pd.DataFrame({"k": ["a", "b", "a"]}, index=[7, 5, 3])
    frame.to_parquet("in.parquet")
    dupmill("mark in.parquet -o out.parquet")
    due = frame.assign(dup_group=[1, 2, 1], dup_count=[2, 1, 2])
    due["dup_kept"] = ~frame.duplicated()
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), due)


def test_a_column_without_a_dictionary_may_give_it_the_offset_0():
    shards(pa.table({"v": [5] * 7}), use_dictionary=False)
    edit_footer(b"\x26\x08\x3c", b"\x26\x08\x26\x00\x1c")
    assert (
        pq.read_metadata("t/0.parquet").row_group(0).column(0).dictionary_page_offset
        == 0
    )
    dupmill("uniq t -o one.parquet")
    assert pq.read_table("one.parquet").to_pylist() == [{"v": 5}]


def test_an_unknown_logical_type_is_read_as_it_is_stored_and_never_written():
    shards(pa.table({"v": pa.array([b"a" * 16] * 2, pa.uuid())}), store_schema=False)
    edit_footer(b"\x6c\xec\x00\x00", b"\x6c\x0c\x7e\x00\x00")
    assert pq.read_table("t/0.parquet")["v"].type == pa.binary(16)
    assert dupmill("count t") == f"2\t{'a' * 16}\n"
    assert "its schema cannot be written again" in refusal("uniq t -o one.parquet")


def test_an_enum_is_not_cut_since_polars_would_read_the_new_text_as_null():
    texts = ["x\ny", "x\nz"]
    pl.DataFrame({"t": texts}, {"t": pl.Enum(texts)}).write_parquet("in.parquet")
    assert "enum" in refusal("strip -k t --passage line in.parquet -o out.parquet")
