"""Language models behind one interface. No vendor's SDK is imported until a call needs it."""

from jingu.platform.models.replies import estimate_tokens, read_code, read_json
from jingu.platform.models.service import Check, Models, probe
from jingu.platform.models.settings import ModelSettings
from jingu.platform.models.types import (
    ANY_TOOL,
    BadAnswer,
    CapReached,
    Completion,
    Image,
    ModelError,
    NoModel,
    Stop,
    Tier,
    Tool,
    ToolCall,
    Turn,
)

__all__ = [
    "ANY_TOOL",
    "BadAnswer",
    "CapReached",
    "Check",
    "Completion",
    "Image",
    "ModelError",
    "ModelSettings",
    "Models",
    "NoModel",
    "Stop",
    "Tier",
    "Tool",
    "ToolCall",
    "Turn",
    "estimate_tokens",
    "probe",
    "read_code",
    "read_json",
]
