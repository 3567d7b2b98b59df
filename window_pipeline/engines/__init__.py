"""The SQL engines: DuckDB, Spark and Snowpark.

Start at `frames.py`, the interface that data actions use. `arrow_frames.py` (DuckDB),
`spark_frames.py` and `snowpark_frames.py` implement it. `dialect/` translates Spark's SQL for
DuckDB, and `scala/` compiles and calls users' Scala.
"""
