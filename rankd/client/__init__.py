"""The daemon's Python client."""

from rankd.client.answers import Entry, Head, Page, Receipt, Status, VerificationError, Window
from rankd.client.batch import Batch
from rankd.client.calls import Client
from rankd.client.connection import CallError

__all__ = [
    "Batch",
    "CallError",
    "Client",
    "Entry",
    "Head",
    "Page",
    "Receipt",
    "Status",
    "VerificationError",
    "Window",
]
