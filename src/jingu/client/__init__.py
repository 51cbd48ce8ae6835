"""The Python client. It talks to a server's REST API and imports nothing else of Jingu."""

from jingu.client.client import Client
from jingu.client.errors import ApiError, ClientError, Unreachable
from jingu.client.evaluation import Evaluation
from jingu.client.records import (
    Case,
    Change,
    Decision,
    Improvement,
    Preview,
    Records,
    Run,
    RunFailed,
    Skill,
    Version,
)

__all__ = [
    "ApiError",
    "Case",
    "Change",
    "Client",
    "ClientError",
    "Decision",
    "Evaluation",
    "Improvement",
    "Preview",
    "Records",
    "Run",
    "RunFailed",
    "Skill",
    "Unreachable",
    "Version",
]
