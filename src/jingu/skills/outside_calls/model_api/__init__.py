"""The OpenAI and Anthropic APIs as a skill's SDK sees them, answered by `llm` calls."""

from jingu.skills.outside_calls.model_api.routes import ENVIRONMENT, is_model_host, serving_models

__all__ = ["ENVIRONMENT", "is_model_host", "serving_models"]
