"""Writes the Parquet files in this folder, with pyarrow and pandas."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq


def save(name, columns, **options):
    pq.write_table(pa.table(columns), f"{name}.parquet", store_schema=False, write_statistics=False, **options)


decimals = {
    f"d{digits}": pa.array([Decimal("12.5"), Decimal("-0.25")], pa.decimal128(digits, 2)) for digits in (4, 15, 30)
}
save("decimal-bytes", decimals)
save("decimal-integers", decimals, store_decimal_as_integer=True)
save(
    "types",
    {
        "half": pa.array(np.array([1.5, -2], "f2")),
        "unsigned": pa.array([2**32 - 1, 1], pa.uint32()),
        "flag": [True, False],
    },
)
ids = [2**60, 2**60 + 1]
save(
    "ids",
    {
        "signed": ids,
        "unsigned": pa.array([2**64 - 1, 2**64 - 2], pa.uint64()),
        "decimal": pa.array(map(Decimal, ids), pa.decimal128(20, 0)),
        "time": [datetime.datetime(2024, 1, day) for day in (1, 2)],
    },
)
save("late-list", {"w": [None] * 300 + [[1.0, 2.0, 3.0]]})
save(
    "nested",
    {
        "w": [[[1, 2], [3, 4]], [[5, 6], [7, 8]]],
        "layers": [[{"a": 1, "b": [2]}, {"a": 3, "b": [4]}], [{"a": 5, "b": [6]}, {"a": 7, "b": [8]}]],
        "m": pa.array(
            [[("p", [1, 2]), ("q", [3])], [("q", [6]), ("p", [4, 5])]], pa.map_(pa.string(), pa.list_(pa.int8()))
        ),
    },
)
pd.DataFrame({"w": [1.0, 2.0, 3.0]}, pd.RangeIndex(0, 30, 10, name="step")).to_parquet("range.parquet")
pd.DataFrame({"w": [1.0, 2.0, 3.0]}, pd.RangeIndex(0, 30, 10)).to_parquet("unnamed-range.parquet")
