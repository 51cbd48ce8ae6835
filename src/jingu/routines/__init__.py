"""What the agent does by itself at set times, each behind a switch."""
