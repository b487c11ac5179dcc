"""The errors that users are shown as a message, without a traceback."""


class OddlotError(Exception):
    """Something the user can put right; the message names the cause and the remedy."""


class DamagedFile(Exception):
    """A stored file is missing, or is not as it was written. The runner rebuilds it."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name

    def __str__(self) -> str:
        return f"The stored file {self.name} is missing or damaged; `oddlot backfill FROM TO --force` rebuilds it."
