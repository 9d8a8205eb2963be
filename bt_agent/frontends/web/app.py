"""The console's FastAPI application: the API, the static files and the error handler."""

from contextlib import AbstractContextManager
from functools import partial
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.staticfiles import StaticFiles

from bt_agent.diagnostics import AgentError
from bt_agent.frontends.library_saving import TreeExistsError
from bt_agent.frontends.remote.access import AccessToken, RateLimitError, RequestTooLargeError
from bt_agent.frontends.remote.http import ListenAddress, serve_app
from bt_agent.frontends.remote.session import AgentSession
from bt_agent.frontends.web.api import create_router
from bt_agent.frontends.web.routes.common import identify_client
from bt_agent.text import to_printable

PAGE_DIRECTORY = Path(__file__).with_name("page")
_STATUS_BY_ERROR: dict[type[Exception], int] = {RateLimitError: 429, RequestTooLargeError: 413, TreeExistsError: 409}


def serve_console(session: AgentSession, address: ListenAddress, token: AccessToken) -> AbstractContextManager[str]:
    """Return a context manager that serves the console and yields its URL.

    Only the static files and the OpenAPI schema are served without `token`.
    """
    public_paths = {"/", "/openapi.json", *(f"/{file.name}" for file in PAGE_DIRECTORY.iterdir())}
    return serve_app(create_app(session), address, token, public_paths)


def create_app(session: AgentSession) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from the internet.
    app = FastAPI(title="bt_agent console", version=version("bt_agent"), docs=None)
    app.include_router(create_router(session))
    app.mount("/", StaticFiles(directory=PAGE_DIRECTORY, html=True))
    for error_type in (AgentError, RequestValidationError):
        app.add_exception_handler(error_type, partial(_handle_error, session))
    openapi_schema = app.openapi()
    openapi_schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    openapi_schema["security"] = [{"token": []}]
    return app


async def _handle_error(session: AgentSession, request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        messages = (f"{'.'.join(map(str, item['loc']))[:100]}: {item['msg']}" for item in error.errors()[:5])
        error = AgentError("; ".join(messages))
    session.log_rejection(identify_client(request), request.url.path, error)
    return JSONResponse({"detail": to_printable(error)}, _STATUS_BY_ERROR.get(type(error), 422))
