"""Spark's SQL on DuckDB, with the meaning that Spark 4 gives it by default (ANSI mode, UTC).

SQLGlot parses a query and writes its clauses. Expressions are typed and written here, since its own
translation rounds casts, divides decimals as floats and turns dates into timestamps. Whatever has
no rule here is refused, and every rule is compared with a real Spark by the tests.

Start at `queries.py`, which calls `expressions.py` for each expression.
"""
