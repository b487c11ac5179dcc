"""Keeps URLs, which are secrets, out of the logs of the libraries that send to them."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

# urllib3 logs the path of each request and retry, and Apprise logs URLs and payloads with their keys.
URL_LOGGERS = ("apprise", "urllib3.connectionpool", "urllib3.connection", "urllib3.poolmanager", "urllib3.util.retry")


@contextmanager
def withheld_logs() -> Iterator[list[logging.LogRecord]]:
    """Yields the records that no handler gets. They are of every thread, as Apprise sends from its own."""
    withheld: list[logging.LogRecord] = []

    def withhold(record: logging.LogRecord) -> bool:
        withheld.append(record)
        return False

    with ExitStack() as stack:
        for logger in map(logging.getLogger, URL_LOGGERS):
            logger.addFilter(withhold)
            stack.callback(logger.removeFilter, withhold)
        yield withheld
