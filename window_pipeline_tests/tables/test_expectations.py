from decimal import Decimal

import pytest

from window_pipeline.errors import PipelineError
from window_pipeline.tables.write.expectations import evaluate

pytestmark = pytest.mark.parametrize("kind", ["DELTA"])

ROWS = [
    {"id": 1, "shop": "x", "price": Decimal("0.10")},
    {"id": 1, "shop": "x", "price": Decimal("0.20")},
    {"id": 2, "shop": "x", "price": Decimal("-7.77")},
    {"id": 3, "shop": "y", "price": None},
]


def verdicts(table, rows=ROWS, *load):
    found = evaluate(table.frames, table.dataset, table.frame(rows), table.load(*load))
    assert tuple(verdict.name for verdict in found) == table.dataset.settings.check_names
    return found


def test_a_constraint_counts_its_rows_and_quotes_none(new_table):
    rules = [
        {"name": "positive", "expression": "price > 0"},
        {"name": "id", "expression": "id < 9"},
    ]
    broken, kept = verdicts(new_table(constraints=rules))
    assert (broken.passed, broken.is_error, broken.value, kept.passed) == (False, True, 1, True)
    assert "7.77" not in broken.description


@pytest.mark.parametrize(
    ("keys", "value", "passed"),
    [
        ({"type": "CountExpectation", "expectation": "between 1 and 4"}, 4, True),
        ({"type": "COUNT", "expectation": "> 1", "scope": "JobPartition"}, 1, False),
        ({"type": "SQL", "aggExpression": "sum(price)", "expectation": "= -7.47"}, "-7.47", True),
        ({"type": "SQL", "aggExpression": "max(shop)"}, "y", True),
        ({"type": "SQL", "aggExpression": "min(nullif(1, 1))", "expectation": "> 0"}, None, False),
        ({"type": "UNIQUE_KEY"}, 0.75, False),
        ({"type": "UNIQUE_KEY", "key": ["id", "price"]}, 1, True),
        (
            {
                "type": "SQLFractionExpectation",
                "countConditionExpression": "price > 0",
                "globalConditionExpression": "shop = 'x'",
                "precision": 2,
                "expectation": "< 0.5",
            },
            0.67,
            False,
        ),
    ],
)
def test_expectations(new_table, keys, value, passed):
    check = {"name": "it", "failedSeverity": "Warn", **keys}
    (found,) = verdicts(new_table(partitions=["shop"], expectations=[check]))
    assert (found.value, found.passed, found.is_error) == (value, passed, False)


@pytest.mark.parametrize(
    ("mode", "selected"),
    [
        ("Append", []),
        ("Merge", []),
        ("Overwrite", []),
        ("Overwrite", [{"shop": "x"}, {"shop": "y"}]),
    ],
)
def test_scope_all_judges_the_table_as_it_will_be(new_table, mode, selected):
    check = {"type": "SQL", "name": "sum", "aggExpression": "sum(id)", "scope": "All"}
    table = new_table(partitions=["shop"], expectations=[check])
    table.save(ROWS)
    rows = [ROWS[3], ROWS[3] | {"id": 40}]
    (before,) = verdicts(table, rows, mode, "load", selected)
    table.save(rows, mode, "load", selected)
    (retried,) = verdicts(table, rows, mode, "load", selected)
    assert before.value == retried.value == sum(row["id"] for row in table.rows())


def test_a_faulty_check_is_named(new_table):
    with pytest.raises(PipelineError, match="Check 'odd' of 'teas'"):
        verdicts(new_table(constraints=[{"name": "odd", "expression": "nothing > 0"}]))
