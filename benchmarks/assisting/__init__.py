"""Jobs that an owner gives a personal assistant, each checked on its outcome."""
