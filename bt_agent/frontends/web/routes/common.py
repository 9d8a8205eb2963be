"""What the API's routers share: the base class of a request body, and the caller's identity."""

from fastapi import Request
from pydantic import BaseModel, ConfigDict

from bt_agent.frontends.remote.access import format_caller


class RequestBody(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


def identify_client(request: Request) -> str:
    return format_caller("web", request.client.host if request.client else "unknown")
