"""SPARK_STREAMING keeps Spark's state and the output in step, whenever a load is cut off."""

import shutil

import pytest

from window_pipeline.actions.data import frame_loads
from window_pipeline.actions.data.watermarks import Watermarks
from window_pipeline.errors import PipelineError
from window_pipeline_tests.actions.data.lake import csv, delta
from window_pipeline_tests.harness import CUT_OFF, Crash

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("spark")]


def cut_off(lake, owner, name, error):
    def fail(*_):
        raise error

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, fail)
        return lake.run()


def test_a_running_total_counts_each_row_once_whenever_a_load_is_cut_off(lake):
    def define(location):
        lake.define(
            csv("src", 'schema = "id int, amount int"') + csv("rates") + delta("tgt"),
            f"""sum {{ type = CUSTOM_DATA_FRAME, inputIds = [src, rates], outputIds = [tgt]
              inputIdsToIgnoreFilter = [rates]
              executionMode {{ type = SparkStreamingMode, checkpointLocation = "{location}"
                               outputMode = Complete }}
              transformers = [{{ type = SQL
                code.tgt = "select id, sum(amount * int(rate)) total from src, rates group by id"
              }}] }}""",
        )

    define("state 1%")
    assert lake.site.problems() == []
    lake.put("rates/a.csv", "rate\n2\n")
    lake.put("src/a.csv", "id,amount\n1,1\n")
    # The output has the load, and the ledger does not know.
    with pytest.raises(Crash):
        cut_off(lake, Watermarks, "finish", Crash())
    lake.site.tick(CUT_OFF)
    assert lake.rows("tgt", "id", "total") == [(1, 2)]
    # Spark's state has the load, and the output does not. The next run takes more.
    lake.put("src/b.csv", "id,amount\n1,10\n")
    assert cut_off(lake, frame_loads, "widen_for", PipelineError("No.")) == {"sum": "FAILED"}
    lake.put("src/c.csv", "id,amount\n1,100\n2,5\n")
    assert lake.run() == {"sum": "SUCCESS"}, lake.result("sum")["error"]
    assert lake.rows("tgt", "id", "total") == [(1, 222), (2, 10)]
    assert lake.run() == {"sum": "SKIPPED"}
    assert len(list(lake.site.root.glob("state */*/*"))) == 2

    lake.put("src/d.csv", "id,amount\n2,1\n")
    shutil.rmtree(lake.site.root / "state 1%")
    assert lake.run() == {"sum": "FAILED"}
    assert "is not there" in lake.result("sum")["error"]
    assert "--full-refresh" in lake.result("sum")["error"]
    assert lake.rows("tgt", "id", "total") == [(1, 222), (2, 10)]
    define("state[1]")
    assert lake.run(refresh=True) == {"sum": "FAILED"}
    assert "with [ in its path" in lake.result("sum")["error"]
