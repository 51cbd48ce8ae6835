"""What the agent remembers."""

from jingu.memory.service import Memory

__all__ = ["Memory"]
