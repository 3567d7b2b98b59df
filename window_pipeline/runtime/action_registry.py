"""The action types, by the name that YAML gives them."""

from window_pipeline.config.registry import Registry
from window_pipeline.runtime.action_type import ActionType

_ACTIONS = "window_pipeline.actions"

ACTION_TYPES: Registry[type[ActionType]] = Registry(
    "window_pipeline.actions",
    {
        "FILE_TO_EVENTS": f"{_ACTIONS}.ingest.file_to_events:FileToEvents",
        "EVENTS_TO_FILE": f"{_ACTIONS}.deliver.events_to_file:EventsToFile",
        "NOTIFY": f"{_ACTIONS}.notify.notify:Notify",
        "VALIDATE_COMPLETENESS": f"{_ACTIONS}.ingest.validate_completeness:ValidateCompleteness",
        "TRANSFORM_AND_ROUTE": f"{_ACTIONS}.deliver.transform_and_route:TransformAndRoute",
        "ARCHIVE": f"{_ACTIONS}.deliver.archive:Archive",
        "INVOKE_EXTERNAL": f"{_ACTIONS}.notify.invoke_external:InvokeExternal",
        "COPY": f"{_ACTIONS}.data.frame_actions:Copy",
        "CUSTOM_DATA_FRAME": f"{_ACTIONS}.data.frame_actions:CustomDataFrame",
        "UPSERT": f"{_ACTIONS}.data.frame_actions:Upsert",
        "HISTORIZE": f"{_ACTIONS}.data.frame_actions:Historize",
        "FILE_TRANSFER": f"{_ACTIONS}.data.file_actions:FileTransfer",
        "CUSTOM_FILE": f"{_ACTIONS}.data.file_actions:CustomFile",
        "CUSTOM_SCRIPT": f"{_ACTIONS}.data.script:CustomScript",
    },
)
