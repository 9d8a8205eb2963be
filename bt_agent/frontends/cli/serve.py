"""`bt-agent serve` and `bt-agent mcp`: serve an agent to browsers and MCP clients."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING, Annotated

import typer

from bt_agent.diagnostics import AgentError
from bt_agent.frontends.cli import options
from bt_agent.frontends.cli.connection import add_agent_options, open_agent
from bt_agent.frontends.cli.extras import require_extra
from bt_agent.frontends.cli.output import CommandOutput, reserve_stdout

if TYPE_CHECKING:
    from bt_agent.agent import Agent
    from bt_agent.frontends.remote.access import AccessToken
    from bt_agent.frontends.remote.http import ListenAddress
    from bt_agent.frontends.remote.session import AgentSession

CONSOLE_PORT, MCP_PORT = 8765, 8766
_NETWORK_PANEL = "Network"

Host = Annotated[str, typer.Option(help="The address to listen on.", rich_help_panel=_NETWORK_PANEL)]
Port = Annotated[int, typer.Option(min=0, max=65_535, help="0 selects a free port.", rich_help_panel=_NETWORK_PANEL)]
AllowedHosts = Annotated[
    list[str] | None,
    typer.Option("--allow-host", metavar="NAME", help="Also accept this Host header.", rich_help_panel=_NETWORK_PANEL),
]
TlsPath = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="Serve HTTPS, with this PEM certificate and key. A non-loopback --host defaults to a self-signed one.",
        rich_help_panel=_NETWORK_PANEL,
    ),
]


@add_agent_options()
def serve_web(
    context: typer.Context,
    manifest: options.ManifestName,
    yes: options.AutoApprove = False,
    host: Host = "127.0.0.1",
    port: Port = CONSOLE_PORT,
    allowed_hosts: AllowedHosts = None,
    tls: TlsPath = None,
) -> None:
    """Serve the web console, until Ctrl-C, which stops the robot."""
    output = CommandOutput()
    with output.exit_on_error(), ExitStack() as servers:
        require_extra("web")
        from bt_agent.frontends.remote.access import AccessToken
        from bt_agent.frontends.remote.http import ListenAddress

        token = AccessToken.from_frontend("web")
        with _serve_session(context, output, servers) as (session, _):
            _ = session.agent.planner  # An invalid model name or option is an error before the console starts.
            loader_thread = Thread(target=_load_model, args=(session.agent, output), daemon=True)
            address = ListenAddress(host, port, allowed_hosts or (), tls)
            _start_console(session, address, token, servers, output, show_token=sys.stdout.isatty())
            loader_thread.start()


@add_agent_options()
def serve_mcp(
    context: typer.Context,
    manifest: options.ManifestName,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Let the client move a real robot without approval.")
    ] = False,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="SKILL", help="Let the client call this skill without approval.")
    ] = None,
    allow_reset: Annotated[bool, typer.Option("--allow-reset", help="Let the client reset a stop.")] = False,
    max_priority: Annotated[
        int, typer.Option(metavar="N", min=0, help="The highest priority of a mission that the client queues.")
    ] = 0,
    http: Annotated[
        bool, typer.Option("--http", help="Serve HTTP instead of stdio.", rich_help_panel=_NETWORK_PANEL)
    ] = False,
    host: Host = "127.0.0.1",
    port: Port = MCP_PORT,
    console_port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65_535, help=f"Serve the web console too. A real robot always has it, on {CONSOLE_PORT}."
        ),
    ] = None,
    allowed_hosts: AllowedHosts = None,
    tls: TlsPath = None,
) -> None:
    """Serve the robot's skills to an MCP client. On a real robot, the operator approves in the web console."""
    protocol_stream, output = reserve_stdout(), CommandOutput()
    with output.exit_on_error(), ExitStack() as servers:
        require_extra("mcp")
        from bt_agent.frontends.mcp.server import ClientPermissions, McpServer
        from bt_agent.frontends.mcp.transports import serve_http, start_stdio
        from bt_agent.frontends.remote.access import AccessToken
        from bt_agent.frontends.remote.http import ListenAddress

        with _serve_session(context, output, servers) as (session, shut_down):
            console_url = None
            for skill in allow or ():
                options.check_skill_name(session.agent.manifest, skill, "--allow")
            if session.agent.needs_approval or console_port is not None:
                if http and AccessToken.from_frontend("web").secret == AccessToken.from_frontend("mcp").secret:
                    raise AgentError(
                        "The MCP token equals the web token, so the client could approve plans. Change one."
                    )
                # `show_token` is False because the client reads everything that this process prints.
                address = ListenAddress(
                    host, CONSOLE_PORT if console_port is None else console_port, allowed_hosts or (), tls
                )
                console_url = _start_console(
                    session, address, AccessToken.from_frontend("web"), servers, output, show_token=False
                )
            server = McpServer(session, ClientPermissions(allow or (), allow_reset, max_priority), console_url).server
            if http:
                token, address = AccessToken.from_frontend("mcp"), ListenAddress(host, port, allowed_hosts or (), tls)
                endpoint = servers.enter_context(serve_http(server, address, token))
                _print_certificate(address, output)
                output.print_line(f"Serving MCP at {endpoint}/mcp with the token in {token.source}")
            else:
                start_stdio(server, protocol_stream, lambda: shut_down("the client disconnected"))
                output.print_line("Serving MCP on standard input and output")


@contextmanager
def _serve_session(
    context: typer.Context, output: CommandOutput, servers: ExitStack
) -> Iterator[tuple["AgentSession", Callable[[str], None]]]:
    """Yield a session and `shut_down`. The block starts its servers on `servers`.

    On exit, wait for a signal or a call of `shut_down`. Both stop the robot before the servers close.
    """
    from bt_agent.frontends.reloading import watch_and_report
    from bt_agent.frontends.remote.local_server import serve_queue
    from bt_agent.frontends.remote.session import AgentSession
    from bt_agent.tasks.signals import handle_signals, wait_for_item

    shutdown_requests: SimpleQueue[None] = SimpleQueue()

    def shut_down(reason: str) -> None:
        agent.stop(reason, persist=False)
        shutdown_requests.put(None)

    with (
        open_agent(context, persist_stop=True) as agent,
        handle_signals(lambda signal: shut_down(f"{signal.name} was received")),
        closing(AgentSession(agent, auto_approve=context.params["yes"])) as session,
        watch_and_report(agent, output.print_line, output.print_warning),
        servers,
    ):
        output.print_backend(agent)
        if agent.stop_reason is not None:
            output.print_warning(f"The agent is stopped ({agent.stop_reason}). Reset it in the console.")
        agent.state()  # Blocks until the first sensor readings, so that the page's first request does not time out.
        yield session, shut_down
        session.start_queue()  # Only now, so that a server that fails to start moves nothing.
        servers.enter_context(serve_queue(agent, context.info_name or ""))
        wait_for_item(shutdown_requests)


def _start_console(
    session: "AgentSession",
    address: "ListenAddress",
    token: "AccessToken",
    servers: ExitStack,
    output: CommandOutput,
    *,
    show_token: bool,
) -> str:
    """Start the web console and return its URL. `show_token` prints the token as a fragment, which is never sent."""
    from bt_agent.frontends.web.app import serve_console

    url = servers.enter_context(serve_console(session, address, token))
    _print_certificate(address, output)
    token_hint = f"/#token={token.secret}" if show_token else f" with the token in {token.source}"
    output.print_line(f"Serving the console at {url}{token_hint}")
    return url


def _load_model(agent: "Agent", output: CommandOutput) -> None:
    """Load the model before the first goal. A failure is only a warning: trees and stops need no model."""
    try:
        agent.start_log_capture()
        agent.preload_model()
    except AgentError as error:
        output.print_warning(error)


def _print_certificate(address: "ListenAddress", output: CommandOutput) -> None:
    if certificate := address.generated_certificate:
        output.print_line(f"Using the self-signed certificate {certificate.public_path}")
        output.print_line(f"Its SHA-256 fingerprint is {certificate.fingerprint}")
