"""The daemon's Python client."""

from rankd.client.answers import Entry, Head, Near, Page, Receipt, Status, VerificationError, Window
from rankd.client.batch import Batch
from rankd.client.calls import Client
from rankd.client.connection import CallError

__all__ = [
    "Batch",
    "CallError",
    "Client",
    "Entry",
    "Head",
    "Near",
    "Page",
    "Receipt",
    "Status",
    "VerificationError",
    "Window",
]
