"""Hands a message to a destination, in its format."""

from oddlot.pipelines.alerts.destinations import Destination
from oddlot.pipelines.alerts.messages import Message
from oddlot.pipelines.alerts.webhook import post
from oddlot.warehouse.errors import OddlotError


def deliver(destination: Destination, message: Message) -> None:
    """Raises OddlotError, which never holds the URL, unless the destination took it."""
    if not destination.url:
        raise OddlotError(f"{destination.url_env} is not set, so nothing was sent there.")
    if destination.format == "apprise":
        from oddlot.pipelines.alerts.services import send

        send(destination, message)
    else:
        post(destination, message)
