"""Tools from other programs, over the Model Context Protocol. Only `session` imports the SDK."""
