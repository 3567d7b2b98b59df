"""The action types, by the name that YAML gives them."""

from window_pipeline.actions.base import ActionType
from window_pipeline.config.registry import Registry

ACTION_TYPES: Registry[type[ActionType]] = Registry(
    "window_pipeline.actions",
    {
        "FILE_TO_EVENTS": "window_pipeline.actions.file_to_events:FileToEvents",
        "EVENTS_TO_FILE": "window_pipeline.actions.events_to_file:EventsToFile",
        "NOTIFY": "window_pipeline.actions.notify:Notify",
        "VALIDATE_COMPLETENESS": "window_pipeline.actions.completeness:ValidateCompleteness",
        "TRANSFORM_AND_ROUTE": "window_pipeline.actions.route:TransformAndRoute",
        "ARCHIVE": "window_pipeline.actions.archive:Archive",
        "INVOKE_EXTERNAL": "window_pipeline.actions.invoke_external:InvokeExternal",
        "COPY": "window_pipeline.actions.data.frame_actions:Copy",
        "CUSTOM_DATA_FRAME": "window_pipeline.actions.data.frame_actions:CustomDataFrame",
        "UPSERT": "window_pipeline.actions.data.frame_actions:Upsert",
        "HISTORIZE": "window_pipeline.actions.data.frame_actions:Historize",
        "FILE_TRANSFER": "window_pipeline.actions.data.file_actions:FileTransfer",
        "CUSTOM_FILE": "window_pipeline.actions.data.file_actions:CustomFile",
        "CUSTOM_SCRIPT": "window_pipeline.actions.data.script:CustomScript",
    },
)
