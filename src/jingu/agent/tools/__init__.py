"""What the agent can do. `base` says what a tool is, and `toolbox` which ones a task is offered."""
