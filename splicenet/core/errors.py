"""Errors that a user can mend. Their text names the file, the value and the remedy."""


class SpliceNetError(Exception):
    """Base of every error that SpliceNet raises on purpose."""

    exit_status = 1


class DataError(SpliceNetError):
    """An input is missing or malformed, or does not fit the other inputs."""


class UsageError(SpliceNetError):
    """The settings ask for something that cannot be done."""

    exit_status = 2
