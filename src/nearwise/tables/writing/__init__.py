"""The way out: from polars frames to CSV, Parquet or a workbook."""
