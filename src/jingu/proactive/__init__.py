"""What routines and thinking share: their settings, switches, timetables, and view of the owner's messages."""
