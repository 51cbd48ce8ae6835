"""The repair benchmark: ways of mending a skill, scored on cases that none of them sees."""
