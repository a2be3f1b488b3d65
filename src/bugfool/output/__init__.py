"""A user's output folder, in which nothing of theirs is ever lost."""
