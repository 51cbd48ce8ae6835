"""Silent failure: a skill's outputs change their form while its inputs look as before."""
