"""Spring's expression language (SpEL), type-checked and compiled to DuckDB SQL.

Start at `compiler.py`, which walks the tree that `syntax.py` parses.
"""

from window_pipeline.records.expressions.compiler import (
    Compiled,
    compile_condition,
    compile_expression,
)
from window_pipeline.records.expressions.errors import ExpressionError
from window_pipeline.records.expressions.values import Column, Kind

__all__ = [
    "Column",
    "Compiled",
    "ExpressionError",
    "Kind",
    "compile_condition",
    "compile_expression",
]
