import logging
from contextlib import contextmanager
from logging.handlers import BufferingHandler


@contextmanager
def remarks():
    """A list that holds, after the block, what oddlot logged within it."""
    logger, handler, said = logging.getLogger("oddlot"), BufferingHandler(10_000), []
    logger.addHandler(handler)
    try:
        yield said
    finally:
        logger.removeHandler(handler)
        said += [record.getMessage() for record in handler.buffer]
