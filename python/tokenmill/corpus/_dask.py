"""Reaches a Dask cluster."""

from typing import Any

from .._runtime import require
from ..errors import TokenmillError
from ._messages import log


def connect(address: str) -> Any:
    """A client, which the caller closes."""
    try:
        client = require("distributed").Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TokenmillError(f"no Dask scheduler answers at {address}: {error}") from None
    if not client.nthreads():
        log.warning(f"the scheduler at {address} has no workers yet; waiting for one")
    return client
