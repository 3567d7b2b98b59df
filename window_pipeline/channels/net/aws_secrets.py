"""Reads a secret from AWS Secrets Manager. Importing this loads no client."""

from __future__ import annotations

from window_pipeline.channels.extras import needs_extra
from window_pipeline.channels.net.failures import unusable_configuration
from window_pipeline.errors import PipelineError, TransientError


def read_aws_secret(name: str) -> str:
    """`name` is a secret's name, or its ARN, which also gives the region."""
    region = name.split(":")[3] if name.startswith("arn:") and name.count(":") > 3 else None
    with needs_extra("aws"):
        import boto3
        from botocore import exceptions
        from botocore.config import Config

    try:
        session = boto3.Session(region_name=region)
    except exceptions.BotoCoreError as error:
        raise unusable_configuration(error) from None
    failed = f"The credential aws-secrets:{name} cannot be read"
    config = Config(connect_timeout=10, read_timeout=30, retries={"total_max_attempts": 1})
    try:
        secret = session.client("secretsmanager", config=config).get_secret_value(SecretId=name)
        text = secret.get("SecretString") or secret.get("SecretBinary", b"").decode()
    except exceptions.ClientError as error:
        code = error.response["Error"].get("Code", "")
        if error.response["ResponseMetadata"]["HTTPStatusCode"] >= 500 or "Throttl" in code:
            raise TransientError(f"{failed}: Secrets Manager is busy ({code}).") from None
        raise PipelineError(
            f"{failed}: {code}. Check its name, its region and the right to GetSecretValue."
        ) from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError):
        raise TransientError(
            f"{failed}: Secrets Manager does not answer. Check the network."
        ) from None
    except UnicodeDecodeError:
        raise PipelineError(f"{failed}: it is not UTF-8 text.") from None
    except (exceptions.BotoCoreError, ValueError) as error:
        raise PipelineError(f"{failed}. {unusable_configuration(error)}") from None
    return text.rstrip("\r\n")
