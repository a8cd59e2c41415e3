"""Prints TPC-H's columns and queries as JSON. It is a program, as the extension needs a DuckDB of its own version."""

import importlib.resources
import json

import duckdb

FILE = f"extensions/v{duckdb.__version__}/tpch.duckdb_extension"
COLUMNS = """
SELECT table_name, string_agg(column_name || ' ' || data_type, ', ' ORDER BY column_index)
FROM duckdb_columns() WHERE NOT internal GROUP BY table_name
"""
QUERIES = "SELECT 'Q' || query_nr, rtrim(query, E'; \\n') FROM tpch_queries() ORDER BY query_nr"

duckdb.load_extension(str(importlib.resources.files("duckdb_extension_tpch") / FILE))
duckdb.execute("CALL dbgen(sf = 0)")
print(json.dumps([dict(duckdb.execute(sql).fetchall()) for sql in (COLUMNS, QUERIES)]))
