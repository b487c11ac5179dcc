"""The one kind of error that users are shown as a message, without a traceback."""


class OddlotError(Exception):
    """Something the user can put right; the message names the cause and the remedy."""
