"""Call contexts for tests that call the services directly."""

from jingu.platform.context import CallContext

PUBLIC = CallContext("owner", "chat", private=False)
PRIVATE = CallContext("owner", "chat", private=True)
