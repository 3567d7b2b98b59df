import pytest

from window_pipeline.channels.streams.database import Database
from window_pipeline.channels.streams.database_client import DatabaseChannel
from window_pipeline.errors import PipelineError, TransientError
from window_pipeline_tests.channels.streams.ends import connect, payment
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW

both = pytest.mark.parametrize("end", ["sqlite", "postgres", "mysql", "mariadb"], indirect=True)


@both
@pytest.mark.parametrize(
    ("strategy", "rows"),
    [
        ("INSERT_ONLY", [("P3", 1.0, "kept")]),
        ("UPSERT_ON_KEY", [("P1", 10.1, "new"), ("P2", 10.1, "new"), ("P3", 10.1, "kept")]),
        ("REPLACE", [("P1", 10.1, "new"), ("P2", 10.1, "new"), ("P3", 10.1, "new")]),
    ],
)
def test_strategies_and_that_a_failed_write_leaves_nothing(site, end, strategy, rows):
    end.db.execute(
        "CREATE TABLE pay "
        "(id varchar(9) PRIMARY KEY, amount numeric(9, 2), note varchar(9) DEFAULT 'new')"
    )
    end.db.execute("INSERT INTO pay VALUES ('P3', 1, 'kept')")
    # On Linux, MySQL tells the names of tables apart by their case.
    name = "pay" if end.keys.get("url", "").startswith("m") else "PAY"
    insert = f"insert into {name} (ID, amount)\nvalues (:paymentId, :amount);"
    connect(site, end, insertStatement=insert, upsertStrategy=strategy)
    end.offer(*map(payment, (1, 2, 3)))
    site.tick(MORNING)
    site.tick(CUT_OFF)
    assert [(a, float(b), c) for a, b, c in end.rows("SELECT * FROM pay ORDER BY id")] == rows
    markers = end.rows("SELECT window_id, records FROM window_pipeline_deliveries")
    assert markers == ([] if strategy == "INSERT_ONLY" else [(WINDOW, 3)])


@both
@pytest.mark.parametrize(
    ("query", "complaint", "taken"),
    [
        ("UPDATE outbox SET name = name WHERE id = :id", "leaves its rows", 2),
        ("UPDATE outbox SET taken = 1 WHERE id >= :id", "not read", 2),
        ("UPDATE outbox SET taken = 1 WHERE name = :name", "apart", 0),
        ("UPDATE outbox SET taken = 1 WHERE id = :key", ":key names no field", 0),
    ],
)
def test_a_faulty_marking_query_neither_loses_nor_repeats_rows(site, end, query, complaint, taken):
    connect(site, end, markProcessedQuery=query)
    end.offer(*map(payment, (1, 2, 3)))
    for now in (MORNING, "2026-03-02T09:00-05:00"):
        site.tick(now)
        assert complaint in site.results("collect")[-1]["error"]
    assert site.counts()[0] == taken
    site.set_integration("far", **end.keys)
    site.tick(CUT_OFF)
    assert site.paid() == ["P1", "P2", "P3"]


@pytest.mark.parametrize("end", ["postgres"], indirect=True)
def test_postgres_errors_quote_no_value_and_a_slow_query_is_stopped(site, end):
    insert = "INSERT INTO paid (amount) VALUES (:name)"
    connect(site, end, insertStatement=insert, queryTimeoutMs=1000)
    end.offer(payment(1))
    site.tick(MORNING)
    site.tick(CUT_OFF)
    error = site.results("ship")[0]["error"]
    assert "invalid input syntax" in error and "ADA" not in error
    with pytest.raises(TransientError, match="statement timeout"):
        site.pipeline().open("far", DatabaseChannel).count("SELECT 1 FROM pg_sleep(60)", {})
    site.write("password", "wrong")
    with pytest.raises(PipelineError, match="authentication failed") as refusal:
        site.pipeline().open("far", DatabaseChannel).probe()
    assert refusal.type is PipelineError


@pytest.mark.parametrize("end", ["mysql", "mariadb"], indirect=True)
def test_mysql_quotes_no_value_stops_a_slow_query_and_upserts_by_one_key(site, end):
    connect(site, end, insertStatement="INSERT INTO paid (amount) VALUES (:name)")
    end.offer(payment(1))
    site.tick(MORNING)
    site.tick(CUT_OFF)
    error = site.results("ship")[0]["error"]
    assert "does not fit" in error and "ada" not in error.lower()

    def channel(**keys):
        site.set_integration("far", **keys)
        return site.pipeline().open("far", DatabaseChannel)

    with pytest.raises(TransientError, match="interrupted"):
        channel(queryTimeoutMs=300).count("SELECT count(*) FROM outbox WHERE sleep(60) = 0", {})
    end.db.execute("CREATE TABLE two (id int PRIMARY KEY, name varchar(9) UNIQUE)")
    insert = "INSERT INTO two (id, name) VALUES (:paymentId, :name)"
    with pytest.raises(PipelineError, match="several unique keys"):
        channel(insertStatement=insert, upsertStrategy="REPLACE", queryTimeoutMs=30000).probe()
    end.db.execute("ALTER TABLE two ENGINE = MyISAM")
    with pytest.raises(PipelineError, match="cannot undo"):
        channel().probe()
    site.write("password", "wrong")
    with pytest.raises(PipelineError, match="Access denied") as refusal:
        channel().probe()
    assert refusal.type is PipelineError


@both
def test_validate_finds_faulty_statements_before_anything_is_sent(site, end):
    connect(site, end, markProcessedQuery="UPDATE absent SET taken = 1 WHERE id = :id")
    with pytest.raises(PipelineError, match="absent"):
        site.pipeline().open("far", DatabaseChannel).probe()
    site.set_integration("far", insertStatement="INSERT INTO paid (id) VALUES (:payment_id)")
    (problem,) = site.problems()
    assert "Use one of: paymentId, name, amount" in problem


@pytest.mark.parametrize("end", ["postgres"], indirect=True)
def test_deliveries_go_on_through_a_pooler(site, end, postgres_server, pgbouncer_server):
    connect(site, end, url=postgres_server.url(end.db.info.dbname, pgbouncer_server))
    site.set_action("ship", {"batchSize": 14})
    end.offer(*map(payment, range(42)))
    site.tick(MORNING)
    site.tick(CUT_OFF)
    assert (site.window()["state"], len(end.got())) == ("CLOSED", 42)


@both
def test_a_binary_key_is_marked(site, end):
    end.offer(*map(payment, (1, 2, 3)))
    kind = "bytea" if end.keys.get("url", "").startswith("postgres") else "blob"
    end.db.execute(f"ALTER TABLE outbox ADD COLUMN uid {kind}")
    for number, uid in enumerate((b"\x00\xff", b"'a", b"\\x")):
        end.db.execute(f"UPDATE outbox SET uid = {end._mark} WHERE id = {number}", [uid])
    connect(site, end, markProcessedQuery="UPDATE outbox SET taken = 1 WHERE uid = :uid")
    channel = site.pipeline().open("far", DatabaseChannel)
    assert next(channel.batches(None)).items[0]["uid"] == "00ff"
    # As an earlier release left it, with its row stored and not marked.
    channel.acknowledge([{"uid": str(b"\x00\xff")}], {})
    site.tick(MORNING)
    site.tick(CUT_OFF)
    assert (site.paid(), end.rows("SELECT sum(taken) FROM outbox")) == (["P2", "P3"], [(3,)])


@pytest.mark.parametrize(
    ("keys", "complaint", "is_warning"),
    [
        ({"url": "mssql+pyodbc://127.0.0.1/hr"}, "mssql is not supported", False),
        ({"jdbcUrl": "jdbc:oracle:thin:@127.0.0.1:1521/hr"}, "oracle is not supported", False),
        ({"url": "mysql+mysqldb://127.0.0.1/hr"}, "mysqldb is untested", True),
        ({"jdbcUrl": "jdbc:mariadb://127.0.0.1/hr?useSSL=true"}, "Java's driver", False),
    ],
)
def test_validate_knows_which_databases_get_sql_of_their_own(keys, complaint, is_warning):
    keys = {
        "id": "hr",
        "type": "DATABASE",
        "insertStatement": "INSERT INTO t (a) VALUES (:a)",
        **keys,
    }
    (finding,) = Database.model_validate(keys).check()
    assert (complaint in finding.cause, finding.is_warning) == (True, is_warning)
