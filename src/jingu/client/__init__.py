"""The Python client. It talks to a server's REST API and imports nothing else of Jingu."""

from jingu.client.connection import Connection as Client
from jingu.client.errors import ApiError, ClientError, Unreachable

__all__ = ["ApiError", "Client", "ClientError", "Unreachable"]
