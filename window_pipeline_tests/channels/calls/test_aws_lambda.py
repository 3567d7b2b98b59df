import json
import sys

import pytest

from window_pipeline.channels.calls import Call
from window_pipeline.channels.calls.aws_lambda import Lambda
from window_pipeline.errors import PipelineError, TimedOutError, TransientError
from window_pipeline_tests.harness import MORNING, WINDOW
from window_pipeline_tests.servers.http import HttpServer, Reply, hang, hang_up
from window_pipeline_tests.servers.programs import free_port, library, program, running

library("boto3")

PATH = "/2015-03-31/functions/function/invocations"
KEYS = {"type": "LAMBDA", "functionName": "function", "region": "us-east-1"}
KEYS["credentialRef"] = "env:LAMBDA_KEYS"
HANDLER = """
import json, pathlib

def handle(event, context):
    seen = {"event": event, "custom": context.client_context.custom}
    pathlib.Path(__file__).with_name("seen.json").write_text(json.dumps(seen))
    return {"statusCode": 201}
"""


@pytest.fixture(autouse=True)
def dummy_keys(monkeypatch):
    monkeypatch.setenv("LAMBDA_KEYS", "testkey:testsecret")


@pytest.fixture
def web():
    with HttpServer() as server:
        yield server


@pytest.fixture
def function(web, tmp_path):
    return Lambda.model_validate({"id": "f", "endpoint": web.url, **KEYS}).open(tmp_path)


@pytest.mark.slow
def test_a_real_handler_is_invoked_on_dagster(site, tmp_path):
    library("awslambdaric")
    (tmp_path / "handler.py").write_text(HANDLER)
    port = free_port()
    command = [
        program("aws-lambda-rie"),
        *("--runtime-interface-emulator-address", f"127.0.0.1:{port}"),
        *("--runtime-api-address", f"127.0.0.1:{free_port()}"),
        *(sys.executable, "-m", "awslambdaric", "handler.handle"),
    ]
    site.set_integration("function", endpoint=f"http://127.0.0.1:{port}", **KEYS)
    config = {"integrationId": "function", "pathTemplate": "/{profileId}"}
    config["bodyTemplate"] = '{"window": "{{windowId}}"}'
    site.add_action("call", "ON_OPEN", "INVOKE_EXTERNAL", 1, config)
    with running(command, port, tmp_path / "emulator.log"):
        site.tick_on_dagster(MORNING)
    (result,) = site.results("call")
    assert (result["status"], result["details"].get("statusCode")) == ("SUCCESS", 201), result
    custom = {"method": "POST", "path": "/payroll"}
    custom["idempotencyKey"] = result["details"]["idempotencyKey"]
    seen = json.loads((tmp_path / "seen.json").read_text())
    assert seen == {"event": {"window": WINDOW}, "custom": custom}


def refusal(status, code):
    return Reply(status, {"message": "account 1234"}, {"x-amzn-ErrorType": code})


RAISED = {"errorType": "KeyError", "errorMessage": "account 1234"}


@pytest.mark.parametrize(
    ("reply", "kind", "expected"),
    [
        (Reply(200, RAISED, {"X-Amz-Function-Error": "Unhandled"}), PipelineError, "with KeyError"),
        (Reply(200, {"statusCode": 422}), PipelineError, "422"),
        (Reply(200, {"statusCode": 503}), TransientError, "503"),
        (refusal(404, "ResourceNotFoundException"), PipelineError, "check `functionName`"),
        (refusal(429, "TooManyRequestsException"), TransientError, "429"),
        (refusal(409, "ResourceConflictException"), TransientError, "not ready"),
        (hang_up, TransientError, "Cannot reach"),
        (hang, TimedOutError, "within 500 ms"),
    ],
)
def test_a_failure_is_sorted_after_one_request(web, function, reply, kind, expected):
    web.answer(PATH, reply)
    with pytest.raises(PipelineError, match=expected) as caught:
        function.call(Call("POST", "", None, "key", [200], 500 if reply is hang else 20_000))
    assert (type(caught.value), len(web.requests)) == (kind, 1)
    assert "1234" not in str(caught.value)


def test_a_probe_is_a_signed_dry_run(web, function):
    web.answer(PATH, 204)
    function.probe()
    (request,) = web.requests
    assert request.headers["X-Amz-Invocation-Type"] == "DryRun"
    assert "Credential=testkey/" in request.headers["Authorization"]
