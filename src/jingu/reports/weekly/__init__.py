"""The weekly report: a full form for email and a short one for chat."""
