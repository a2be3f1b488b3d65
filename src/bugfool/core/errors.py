"""The error that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Input that bugfool refuses. The message is one line and names the cause."""


class ModelStopped(InputError):
    """A model that had been answering raised an error, or gave an answer that cannot be read."""


@contextmanager
def refusing(what: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn a library's `errors` into an InputError that starts with `what`."""
    try:
        yield
    except InputError:
        raise
    except errors as error:
        raise InputError(f"{what}: {one_line(error)}") from error


def one_line(error: Exception) -> str:
    from pydantic import ValidationError  # too slow an import for `bugfool --help`

    if isinstance(error, ValidationError):
        faults = ((".".join(map(str, fault["loc"])), fault["msg"]) for fault in error.errors())
        return "; ".join(f"{key}: {message}".removeprefix(": ") for key, message in faults)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return " ".join(str(error).split())[:300] or type(error).__name__


@contextmanager
def stopping(model: str, kind: type[Exception] = Exception) -> Iterator[None]:
    """Turn what the `model` of this name raises into ModelStopped."""
    try:
        yield
    except InputError:
        raise
    except kind as error:
        raise ModelStopped(f"{model} raised {described(error)}") from error


def described(error: Exception) -> str:
    kind, text = type(error).__name__, one_line(error)
    return kind if text == kind else f"{kind}: {text}"
