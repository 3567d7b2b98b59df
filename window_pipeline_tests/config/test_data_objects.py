from datetime import timedelta

import pytest
from pydantic import ValidationError

from window_pipeline.config.data.auth_modes import AuthMode
from window_pipeline.config.data.connections import Connection
from window_pipeline.config.data.data_objects import CsvFile, DataObject
from window_pipeline.config.data.ddl import DdlError, parse_columns
from window_pipeline.config.data.history_rules import HistorizeRules
from window_pipeline.config.data.save_modes import SaveMode, SaveModeOptions

CSV = {"id": "teas", "type": "CSV", "path": "teas"}
SFTP = {"id": "far", "type": "SFTP", "host": "h", "authMode": {"type": "PUBLIC_KEY", "user": "u"}}


@pytest.mark.parametrize("name", ["csv", "CSV_FILE", "io.smartdatalake.CsvFileDataObject"])
def test_a_type_has_many_spellings_and_one_name(name):
    model = DataObject.model_validate(CSV | {"type": name})
    assert (type(model), model.type) == (CsvFile, "CSV")


@pytest.mark.parametrize(
    ("model", "keys", "complaint"),
    [
        (DataObject, CSV | {"type": "ODataDataObject"}, "cannot run here.*WEBSERVICE"),
        (DataObject, CSV | {"schema": "id INTT"}, "'intt' is not a type"),
        (DataObject, CSV | {"saveMode": "Merge"}, "a merge needs a table with a key"),
        (DataObject, CSV | {"expectations": [{"type": "COUNT"}] * 2}, "two checks are named"),
        (DataObject, CSV | {"csvOptions": {"delimiter": "||"}}, "not one character"),
        (DataObject, CSV | {"csvOptions": {"encoding": "klingon"}}, "not an encoding"),
        (Connection, SFTP | {"ignoreHostKeyVerification": True}, "always checked"),
        (AuthMode, {"type": "TOKEN", "token": "CLEAR#abc"}, "where a secret is"),
        (SaveModeOptions, {"saveMode": "Append", "deleteCondition": "true"}, "those of a merge"),
        (HistorizeRules, {"timeAxisUnit": "-1ms"}, "not a unit of time"),
        (HistorizeRules, {"timeAxisUnit": "1ns"}, "in microseconds"),
        (HistorizeRules, {"mergeModeCDCColumn": "op"}, "go together"),
        (HistorizeRules, {"historizeWhitelist": ["a"], "historizeBlacklist": ["b"]}, "blacklist"),
    ],
)
def test_faults(model, keys, complaint):
    with pytest.raises(ValidationError, match=complaint):
        model.model_validate(keys)


@pytest.mark.parametrize(
    ("text", "microseconds"), [("0", 0), ("5", 5_000), ("2000ns", 2), ("1 days", 86_400_000_000)]
)
def test_a_time_axis_unit_survives_being_stored(text, microseconds):
    rules = HistorizeRules.model_validate({"timeAxisUnit": text})
    assert rules.time_axis_unit == timedelta(microseconds=microseconds)
    assert HistorizeRules.model_validate_json(rules.model_dump_json(by_alias=True)) == rules


@pytest.mark.parametrize(
    ("keys", "mode"),
    [
        ({}, None),
        ({"saveMode": "ErrorIfExists"}, SaveMode.ERROR),
        ({"type": "SaveModeMergeOptions"}, SaveMode.MERGE),
        ({"updateColumns": ["a"]}, SaveMode.MERGE),
    ],
)
def test_the_mode_of_options(keys, mode):
    assert SaveModeOptions.model_validate(keys).mode is mode


@pytest.mark.parametrize("text", ["env:PW", "${PW}", "###ENV#PW###", "ENV#PW"])
def test_a_secret_s_spellings(text):
    login = AuthMode.model_validate({"type": "BASIC", "user": "CLEAR#me", "passwordVariable": text})
    assert (login.user, login.password) == ("me", "env:PW")


def test_ddl():
    ddl = "ddl#`a ``b` VARCHAR(9) NOT NULL COMMENT 'x, y', n: decimal, m MAP<string,array<int>>"
    assert [(c.name, str(c.type), c.is_required) for c in parse_columns(ddl)] == [
        ("a `b", "string", True),
        ("n", "decimal(10,0)", False),
        ("m", "map<string,array<int>>", False),
    ]


@pytest.mark.parametrize(
    "ddl", ["", "a", "a int,", "a int, A int", "a decimal(39)", "xsdfile#a.xsd"]
)
def test_faulty_ddl(ddl):
    with pytest.raises(DdlError):
        parse_columns(ddl)
