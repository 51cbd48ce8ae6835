"""What wakes the agent or a skill while nobody writes: a time, an event or a crossed threshold."""
