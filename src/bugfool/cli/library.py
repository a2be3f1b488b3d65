"""`bugfool.api`, imported as a command needs it: once, and for the life of the process."""

# ruff: noqa: E402
import gc

# These objects never become garbage, yet searching them for it takes a fifth of a short command.
gc.disable()

from bugfool import api

gc.freeze()
gc.enable()

__all__ = ["api"]
