"""The integration types, by the name that YAML gives them."""

from window_pipeline.channels.base import IntegrationType
from window_pipeline.config.registry import Registry

INTEGRATION_TYPES: Registry[type[IntegrationType]] = Registry(
    "window_pipeline.channels",
    {
        "LOCAL": "window_pipeline.channels.files.local:Local",
        "SFTP": "window_pipeline.channels.files.sftp:Sftp",
        "FTPS": "window_pipeline.channels.files.ftps:Ftps",
        "S3": "window_pipeline.channels.files.s3:S3",
        "GCS": "window_pipeline.channels.files.gcs:Gcs",
        "ADLS": "window_pipeline.channels.files.adls:Adls",
        "HDFS": "window_pipeline.channels.files.hdfs:Hdfs",
        "KAFKA": "window_pipeline.channels.streams.kafka:Kafka",
        "DATABASE": "window_pipeline.channels.streams.database:Database",
        "REST_API": "window_pipeline.channels.streams.rest_api:RestApi",
        "LAMBDA": "window_pipeline.channels.calls.aws_lambda:Lambda",
        "SMTP": "window_pipeline.channels.messages.smtp:Smtp",
        "SLACK": "window_pipeline.channels.messages.slack:Slack",
        "PAGERDUTY": "window_pipeline.channels.messages.pagerduty:PagerDuty",
        "MS_TEAMS": "window_pipeline.channels.messages.teams:Teams",
    },
)
