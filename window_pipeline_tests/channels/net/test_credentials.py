import pytest

from window_pipeline.channels.net.aws import aws_session
from window_pipeline.channels.net.credentials import read_secret
from window_pipeline.errors import PipelineError, TransientError
from window_pipeline_tests.servers.http import HttpServer, Reply, hang_up
from window_pipeline_tests.servers.programs import library


@pytest.fixture(autouse=True)
def aws_account(monkeypatch):
    library("boto3")
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "ambient")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "ambient")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")


@pytest.mark.parametrize(
    ("secret", "token"),
    [
        ("ID:s/3+c\r\n", None),
        ("ID:s/3+c:to:ken", "to:ken"),
        ('\ufeff{"accessKeyId": "ID", "secretAccessKey": "s/3+c"}', None),
        (
            '{"Version": 1, "AccessKeyId": "ID", "SecretAccessKey": "s/3+c", "SessionToken": "t"}',
            "t",
        ),
        ('{"aws_access_key_id": "ID", "aws_secret_access_key": "s/3+c"}', None),
    ],
)
def test_aws_keys_are_read_in_their_usual_forms(tmp_path, secret, token):
    (tmp_path / "keys").write_text(secret)
    session = aws_session("file:keys", "eu-west-1", tmp_path)
    keys = session.get_credentials()
    assert (keys.access_key, keys.secret_key, keys.token) == ("ID", "s/3+c", token)
    assert session.region_name == "eu-west-1"


def test_without_a_reference_aws_finds_its_own_keys(tmp_path):
    assert aws_session(None, None, tmp_path).get_credentials().access_key == "ambient"


def test_secrets_manager_is_read_by_name_or_arn(tmp_path):
    with library("moto").mock_aws():
        here, there = (
            library("boto3").client("secretsmanager", region_name=region)
            for region in ("us-east-1", "eu-west-1")
        )
        here.create_secret(Name="bank/password", SecretString="pass wörd\n")
        arn = there.create_secret(Name="key", SecretBinary=b"line 1\nline 2")["ARN"]
        assert read_secret("aws-secrets:bank/password", tmp_path) == "pass wörd"
        assert read_secret(f"aws-secrets:{arn}", tmp_path) == "line 1\nline 2"
        with pytest.raises(PipelineError, match=r"ResourceNotFound.*its region") as raised:
            read_secret("aws-secrets:key", tmp_path)
    assert not isinstance(raised.value, TransientError)


@pytest.mark.parametrize("reply", [503, Reply(400, {"__type": "ThrottlingException"}), hang_up])
def test_a_busy_secrets_manager_is_transient(tmp_path, monkeypatch, reply):
    with HttpServer() as server:
        server.answer("/", reply)
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        with pytest.raises(TransientError, match="aws-secrets:key"):
            read_secret("aws-secrets:key", tmp_path)
    assert len(server.requests) == 1
