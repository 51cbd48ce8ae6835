"""The repairer: the strong model as a proposer for code, with tools to investigate a failure."""
