"""The files in the inputs and outputs of runs and cases."""
