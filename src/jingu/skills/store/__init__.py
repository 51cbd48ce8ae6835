"""The owners of the stored skills, versions, cases, changes, runs and their counts."""
