"""One expression's syntax tree to typed DuckDB."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa
from sqlglot import exp

from window_pipeline.engines import sql
from window_pipeline.engines.dialect import nested, times
from window_pipeline.engines.dialect.aggregates import AGGREGATES, Over
from window_pipeline.engines.dialect.arithmetic import bitwise, calculate, number, number_literal
from window_pipeline.engines.dialect.casts import cast, named_type, unified
from window_pipeline.engines.dialect.functions import call, case, checked_call, scalar_names
from window_pipeline.engines.dialect.lambdas import WITH_LAMBDAS, Lambda
from window_pipeline.engines.dialect.regexes import checked_like
from window_pipeline.engines.dialect.values import (
    BINARY,
    BOOLEAN,
    DATE,
    NULL,
    STRING,
    Value,
    common,
    steady,
    text,
    typed,
    unsupported,
)
from window_pipeline.engines.query_errors import QueryError

_COMPARISONS: dict[Any, str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.NullSafeEQ: "IS NOT DISTINCT FROM",
    exp.NullSafeNEQ: "IS DISTINCT FROM",
}
_ARITHMETIC: dict[Any, str] = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.Mod: "%",
    exp.IntDiv: "div",
}
_BITWISE: dict[Any, str] = {exp.BitwiseAnd: "&", exp.BitwiseOr: "|", exp.BitwiseXor: "^"}
# Syntax that stands for a function: its name, and the parts of the node that are its arguments.
_CALLS: dict[Any, tuple[str, ...]] = {
    exp.DPipe: ("concat", "this", "expression"),
    exp.RegexpLike: ("rlike", "this", "expression"),
    exp.Substring: ("substring", "this", "start", "length"),
    exp.StrPosition: ("locate", "substr", "this", "position"),
    exp.Overlay: ("overlay", "this", "expression", "from_", "for_"),
    exp.BitwiseNot: ("~", "this"),
    exp.BitwiseLeftShift: ("shiftleft", "this", "expression"),
    exp.BitwiseRightShift: ("shiftright", "this", "expression"),
    exp.CurrentDate: ("current_date",),
    exp.CurrentTimestamp: ("current_timestamp",),
}
_OWN_CALLS = ("struct", "date_part", "datepart", "like", "ilike")
_ORDERED = ("listagg", "string_agg")
_NULL = Value("NULL", NULL)


@dataclass(frozen=True)
class Translator:
    column_type: Callable[[exp.Column], pa.DataType]
    subquery: Callable[[exp.Expr], Value]
    """A query within the expression, with the type of its first column."""
    lenient: bool = False
    """Text that is compared with another type and does not fit it counts as null."""
    bound: Mapping[str, Value] = field(default_factory=dict)

    def __call__(self, node: exp.Expr) -> Value:
        kind = type(node)
        if kind in _COMPARISONS:
            return self._compare(_COMPARISONS[kind], self(node.this), self(node.expression))
        if kind in _ARITHMETIC:
            return self._arithmetic(_ARITHMETIC[kind], node.this, node.expression)
        if kind in _BITWISE:
            return bitwise(_BITWISE[kind], self(node.this), self(node.expression))
        if kind in _CALLS:
            name, *parts = _CALLS[kind]
            return call(name, [self(node.args[part]) for part in parts if node.args.get(part)])
        if value := self._leaf(node) or self._predicate(node) or self._composite(node):
            return value
        raise unsupported(f"`{node.sql('spark')}`")

    def test(self, node: exp.Expr) -> Value:
        value = self(node)
        if value.type not in (BOOLEAN, NULL, STRING):
            raise QueryError(
                f"`{node.sql('spark')}` is a {value.type}", "Compare it with something."
            )
        return cast(value, BOOLEAN, lenient=self.lenient)

    def written(self, node: exp.Expr) -> exp.Expr:
        """The node as DuckDB text that SQLGlot writes out unchanged."""
        return exp.Var(this=self(node).sql)

    def rewrite_window(self, node: exp.Expr, select: exp.Expr | None) -> None:
        group = select.args.get("group") if select else None
        # A key that is also grouped by must stay the very same expression.
        must_match = group and not all(isinstance(k, exp.Column) for k in group.iter_expressions())

        def key(part: exp.Expr) -> exp.Expr:
            return exp.Var(this=self(part).sql if must_match else steady(self(part).sql))

        node.set("partition_by", [key(part) for part in node.args.get("partition_by") or ()])
        for ordered in node.args["order"].expressions if node.args.get("order") else ():
            ordered.set("this", key(ordered.this))

    def _leaf(self, node: exp.Expr) -> Value | None:
        match node:
            case exp.Null():
                return _NULL
            case exp.Boolean():
                return Value(str(node.this), BOOLEAN, node.this)
            case exp.RawString() | exp.Literal(is_string=True):
                return text(node.name)
            case exp.Literal():
                return number_literal(node.name)
            case exp.Neg(this=exp.Literal(is_string=False)):
                return number_literal(f"-{node.this.name}")
            case exp.HexString():
                return Value(f"unhex({sql.literal(node.name)})", BINARY)
            case exp.Star():
                return Value("*", NULL)
            case exp.Identifier() if node.name.lower() in self.bound:
                return self.bound[node.name.lower()]
            case exp.Column():
                parts = (sql.identifier(part) for part in (node.table, node.name) if part)
                return Value(".".join(parts), self.column_type(node))
            case exp.Subquery() | exp.Select():
                return self.subquery(node)
        return None

    def _predicate(self, node: exp.Expr) -> Value | None:
        match node:
            case exp.And() | exp.Or():
                code = f"{self.test(node.this)} {node.key} {self.test(node.expression)}"
            case exp.Not():
                code = f"NOT {self.test(node.this)}"
            case exp.Is(expression=exp.Null() | exp.Boolean()):
                code = f"{self(node.this)} IS {self(node.expression)}"
            case exp.Between():
                parts = [self(node.args[part]) for part in ("this", "low", "high")]
                code = f"{self._compare('>=', *parts[:2])} AND {self._compare('<=', *parts[::2])}"
            case exp.In() if node.args.get("query"):
                value, rows = self(node.this), self(node.args["query"])
                kind, each = common([value.type, rows.type]), Value("found", rows.type)
                code = f"{cast(value, kind)} IN (SELECT {cast(each, kind)} FROM {rows} AS _(found))"
            case exp.In() if node.expressions:
                first, *rest = unified(
                    [self(n) for n in (node.this, *node.expressions)], lenient=self.lenient
                )
                code = f"{first} IN ({', '.join(map(str, rest))})"
            case exp.Exists():
                code = f"EXISTS {self(node.this)}"
            case exp.Like() | exp.ILike():
                code = self._like(node, text("\\"))
            case exp.Escape(this=exp.Like() | exp.ILike()):
                code = self._like(node.this, self(node.expression))
            case _:
                return None
        return Value(f"({'NOT ' * bool(node.args.get('negate'))}({code}))", BOOLEAN)

    def _composite(self, node: exp.Expr) -> Value | None:
        match node:
            case exp.Paren():
                return self(node.this)
            case exp.Neg():
                value = number(self(node.this))
                negated = typed(f"-({value})", value.type)
                is_literal = isinstance(node.this, exp.Cast) and isinstance(value.constant, int)
                return (
                    replace(negated, constant=-int(value.constant or 0)) if is_literal else negated
                )
            case exp.Cast():
                value, kind = self(node.this), named_type(node.to)
                result = cast(value, kind, lenient=type(node) is exp.TryCast)
                # SQLGlot reads `1L` as a cast, of a literal that is longer than its digits.
                length = node.this.meta.get("end", 0) - node.this.meta.get("start", 0) + 1
                is_suffixed = length > len(node.this.name) and pa.types.is_integer(kind)
                is_suffixed &= node.this.is_int
                return replace(result, constant=value.constant) if is_suffixed else result
            case exp.Case():
                return self._case(node)
            case exp.Coalesce():
                return call("coalesce", [self(part) for part in (node.this, *node.expressions)])
            case exp.Dot(expression=exp.Identifier()):
                return nested.member(self(node.this), node.expression.name)
            case exp.Bracket(expressions=[key]):
                return nested.item(self(node.this), self(key))
            case exp.Extract():
                return times.extracted(node.name, self(node.expression))
            case exp.Trim():
                side = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(node.text("position").upper())
                parts = [self(part) for part in (node.this, node.expression) if part]
                return call(side, parts[::-1]) if side else call("btrim", parts)
            case exp.Anonymous() | exp.Window() | exp.Filter() | exp.IgnoreNulls():
                return self._call(node, Over())
            case exp.WithinGroup(this=exp.Anonymous()) if node.this.name.lower() in _ORDERED:
                return self._call(node, Over())
        return None

    def _compare(self, operator: str, left: Value, right: Value) -> Value:
        left, right = unified([left, right], lenient=self.lenient)
        if pa.types.is_nested(left.type) and operator in ("<", "<=", ">", ">="):
            raise unsupported(f"`{operator}` between arrays or structs", "Compare their parts")
        return Value(f"({left} {operator} {right})", BOOLEAN)

    def _arithmetic(self, operator: str, first: exp.Expr, second: exp.Expr) -> Value:
        if operator in "+-" and isinstance(second, exp.Interval):
            return times.shifted(self(first), operator, second.name, second.text("unit"))
        left, right = self(first), self(second)
        if left.type == DATE and operator in "+-":
            if not (pa.types.is_integer(right.type) or right.type == NULL):
                raise unsupported("arithmetic between dates", "Use datediff or date_add")
            return call("date_add" if operator == "+" else "date_sub", [left, right])
        return calculate(operator, left, right)

    def _like(self, node: exp.Expr, escape: Value) -> str:
        value, pattern = (cast(self(part), STRING) for part in (node.this, node.expression))
        pattern = checked_like(value, pattern, escape)
        negation = "NOT " * bool(node.args.get("negate") and isinstance(node.parent, exp.Escape))
        return f"{value} {negation}{node.key} {pattern} ESCAPE {escape}"

    def _case(self, node: exp.Case) -> Value:
        def test(branch: exp.Expr) -> Value:
            if node.this is None:
                return self.test(branch.this)
            return self._compare("=", self(node.this), self(branch.this))

        branches = [(test(branch), self(branch.args["true"])) for branch in node.args["ifs"]]
        return case(branches, self(node.args["default"]) if node.args.get("default") else _NULL)

    def _call(self, node: exp.Expr, over: Over) -> Value:
        match node:
            case exp.Window():
                window = node.copy()
                window.set("this", exp.Var(this=""))
                self.rewrite_window(window, node.parent_select)
                return self._call(node.this, replace(over, window=window.sql("duckdb")))
            case exp.Filter():
                return self._call(
                    node.this, replace(over, where=self.test(node.expression.this).sql)
                )
            case exp.WithinGroup():
                order = node.expression.copy()
                self.rewrite_window(exp.Window(order=order), None)
                return self._call(node.this, replace(over, order=f" {order.sql('duckdb')}"))
            case exp.IgnoreNulls():
                return self._call(node.this, replace(over, ignores_nulls=True))
        if not isinstance(node, exp.Anonymous):
            raise unsupported(f"`{node.sql('spark')}`")
        name, parts = node.name.lower(), node.expressions
        if name in AGGREGATES:
            if parts and isinstance(parts[0], exp.Distinct):
                over, parts = replace(over, distinct=True), parts[0].expressions
            return checked_call(name, AGGREGATES[name], [over, *map(self, parts)])
        if over != Over():
            raise unsupported(f"the aggregate {name}()")
        if name in WITH_LAMBDAS:
            count, function = WITH_LAMBDAS[name]
            given = [*map(self, parts[:count]), *map(self._lambda, parts[count:])]
            return checked_call(name, function, given)
        match name, parts:
            case "date_part" | "datepart", [exp.Literal() as unit, source]:
                return self(exp.Extract(this=exp.Var(this=unit.name), expression=source.copy()))
            case "like" | "ilike", [value, pattern]:
                kind = exp.Like if name == "like" else exp.ILike
                return self(kind(this=value.copy(), expression=pattern.copy()))
            case "struct", _:
                names = (_field_name(part, n) for n, part in enumerate(parts, 1))
                pairs = zip(map(text, names), (self(p.unalias()) for p in parts), strict=True)
                return nested.named_struct(*(value for pair in pairs for value in pair))
        return call(name, [self(part) for part in parts])

    def _lambda(self, node: exp.Expr) -> Lambda:
        if not isinstance(node, exp.Lambda):
            raise unsupported(f"`{node.sql('spark')}` in place of a lambda", "Write x -> ...")
        names = [parameter.name.lower() for parameter in node.expressions]

        def body(values: Sequence[Value]) -> Value:
            bound = {**self.bound, **dict(zip(names, values, strict=True))}
            return replace(self, bound=bound)(node.this)

        return Lambda(f"each_{sum(1 for _ in node.find_all(exp.Lambda))}", len(names), body)


def function_names() -> list[str]:
    return sorted({*scalar_names(), *AGGREGATES, *WITH_LAMBDAS, *_OWN_CALLS})


def _field_name(node: exp.Expr, place: int) -> str:
    is_named = isinstance(node, exp.Alias | exp.Column | exp.Dot | exp.Identifier)
    return node.alias_or_name if is_named else f"col{place}"
