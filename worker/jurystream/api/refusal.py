"""Every refusal has the shape of a Google API's error, which Perspective's clients expect."""

from collections.abc import Sequence
from typing import Any

from aiohttp import web
from pydantic import BaseModel, Field

from jurystream.errors import JurystreamError

NAMES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    408: "DEADLINE_EXCEEDED",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    501: "UNIMPLEMENTED",
    503: "UNAVAILABLE",
}
HEADERS = {
    401: {"WWW-Authenticate": 'Bearer realm="jurystream"'},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


class Fault(BaseModel):
    code: int = Field(description="The HTTP status.")
    message: str = Field(description="The cause.")
    status: str
    details: list[dict[str, Any]] = Field([], description="On Perspective's paths, its errorType.")


class Refusal(BaseModel):
    error: Fault


class RefusedError(JurystreamError):
    def __init__(self, status: int, message: str, details: Sequence[dict[str, Any]] = ()) -> None:
        super().__init__(message)
        self.status, self.details = status, list(details)

    def __reduce__(self) -> tuple[Any, ...]:
        """It may be raised in another process."""
        return type(self), (self.status, str(self), self.details)

    def body(self) -> dict[str, Any]:
        name = NAMES.get(self.status, "INVALID_ARGUMENT")
        fault = Fault(code=self.status, message=str(self), status=name, details=self.details)
        return Refusal(error=fault).model_dump(exclude_defaults=True)

    def response(self) -> web.Response:
        return web.json_response(self.body(), status=self.status, headers=HEADERS.get(self.status))
