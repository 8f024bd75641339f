"""Any value that a file can hold is kept, or refused by feature and column."""

import json
import sqlite3
from contextlib import closing
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from geo_assets.core.feature_properties import value_text
from tests.support.features import read, refusal, values, write_column

POINT = '"geometry": {"type": "Point", "coordinates": [1, 2]}'
LARGE = [617700169958293501, -(2**63), 2**63 - 1, 2**53 + 1, 7]


def with_properties(folder, *objects):
    features = ",".join(f'{{"type": "Feature", "properties": {text}, {POINT}}}' for text in objects)
    (folder / "a.geojson").write_text(f'{{"type": "FeatureCollection", "features": [{features}]}}')
    return folder / "a.geojson"


@pytest.mark.parametrize("suffix", [".gpkg", ".fgb", ".shp", ".geojson", ".geojsonl"])
def test_64_bit_integers_are_exact_beside_a_null_and_as_keys(tmp_path, suffix):
    path = write_column(tmp_path / f"a{suffix}", [0, *LARGE], nulls=[1, 0, 0, 0, 0, 0])
    assert values(path, "v") == {None, *LARGE}
    assert dict(read(path)[1].columns) == {"v": "Number"}
    keyed = read(write_column(tmp_path / f"b{suffix}", LARGE), key="v")[0]
    assert keyed.keys() == {*map(str, LARGE)}


def test_large_integers_keep_to_their_rows_in_a_column_with_an_odd_name(tmp_path):
    path = write_column(tmp_path / "a.gpkg", ["a", "b", "c"], layer_options={"SPATIAL_INDEX": "NO"})
    with closing(sqlite3.connect(path)) as database, database:
        database.execute('ALTER TABLE a ADD "h""3\\" INTEGER')
        database.execute('CREATE INDEX cells ON a ("h""3\\")')
        database.execute(f'UPDATE a SET "h""3\\" = {2**60} - fid WHERE fid <> 2')
    found = {
        key: json.loads(f.properties).get('h"3\\') for key, f in read(path, key="v")[0].items()
    }
    assert found == {"a": 2**60 - 1, "b": None, "c": 2**60 - 3}


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        (r'"a\u0000b"', "a\ufffdb"),
        (r'"\ud83d and \ud83d\ude00"', "\ufffd and 😀"),
        (r'["\u0000", "\udc00"]', '["\\u0000", "\ufffd"]'),
        (r'"tab\there"', "tab\there"),
        ("18446744073709551557", "18446744073709551557"),
        ("10000000000000000000", 1e19),
        ("9" * 400, "9" * 400),
        ("9" * 5000, "9" * 5000),
        ("-1.7976931348623157e308", -1.79769313486231e308),
        ("1e999", "Infinity"),
        ("-Infinity", "-Infinity"),
        ("NaN", None),
        ("[" * 500 + "]" * 500, "[" * 500 + "]" * 500),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_an_odd_value_is_kept(tmp_path, written, kept):
    assert values(with_properties(tmp_path, f'{{"v": {written}}}'), "v") == {kept}


def test_odd_column_names_stay_distinct(tmp_path):
    path = with_properties(tmp_path, r'{"": 1, "a\u0000": 2, "a\ud800": 3}')
    (feature,) = read(path)[0].values()
    assert json.loads(feature.properties) == {"": 1, "a\ufffd": 2, "a\ufffd_2": 3}


def test_a_value_that_is_too_deep_or_too_long_is_refused_by_feature_and_column(tmp_path):
    deep = "[" * 100_000 + "]" * 100_000
    path = with_properties(tmp_path, '{"a": "[{"}', f'{{"a": [1], "tree": {deep}}}')
    assert "500 levels deep, in column 'tree' of feature 2" in refusal(path)
    path = with_properties(tmp_path, '{"a": "x"}', f'{{"a": "y", "essay": "{"x" * 100_000}"}}')
    assert "feature 2, whose largest column is 'essay'" in refusal(path)
    assert "feature 'y', whose" in refusal(path, key="a")


def test_binary_and_odd_dates_are_text(tmp_path):
    path = write_column(tmp_path / "a.gpkg", ["a"], layer_options={"SPATIAL_INDEX": "NO"})
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            "ALTER TABLE a ADD b BLOB; ALTER TABLE a ADD d DATE; ALTER TABLE a ADD t DATETIME;"
            "UPDATE a SET b = x'00ff', d = '0001-01-01', t = '2016-12-31T23:59:60Z'"
        )
    (feature,) = read(path)[0].values()
    kept = {"v": "a", "b": "00ff", "d": "0001-01-01", "t": "2016-12-31T23:59:60Z"}
    assert json.loads(feature.properties) == kept


@pytest.mark.parametrize("suffix", [".shp", ".gpkg"])
def test_a_date_that_is_in_no_calendar_is_kept_as_written(tmp_path, suffix):
    days = np.array(["2020-01-02", "2021-01-01", "2022-01-01", "NaT"], "M8[D]")
    path = write_column(tmp_path / f"a{suffix}", days)
    part, dash = (path.with_suffix(".dbf"), "") if suffix == ".shp" else (path, "-")
    content = part.read_bytes()
    for old, new in {"2021-01-01": "2021-02-30", "2022-01-01": "0000-01-01"}.items():
        content = content.replace(old.replace("-", dash).encode(), new.replace("-", dash).encode())
    part.write_bytes(content)
    assert values(path, "v") == {"2020-01-02", "2021-02-30", "0000-01-01", None}


@given(st.floats(allow_nan=False) | st.integers(-(2**70), 2**70))
@example(-(2**63))
@example(float(2**63))
@example(1.7976931348623157e308)
def test_a_number_comes_back_from_the_database_as_the_same_text(number):
    text = value_text(number)
    stored = text if text.startswith('"') else f"{Decimal(text):f}"  # jsonb has no exponents.
    assert value_text(json.loads(stored)) == text
