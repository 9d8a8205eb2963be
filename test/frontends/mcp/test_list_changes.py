"""The tool list follows a reload, in both generations of the protocol."""

from contextlib import AsyncExitStack

import anyio
import pytest
from mcp import Client, types

from bt_agent.frontends.mcp.server import ClientPermissions, McpServer
from test.support.site_files import SiteFiles, append_text


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_client_is_notified_and_calls_new_skill(open_session, tmp_path, mode):
    site, notified = SiteFiles(tmp_path), anyio.Event()
    session = open_session(site.manifest)

    async def on_message(message):
        if isinstance(message, types.ToolListChangedNotification):
            notified.set()

    async with AsyncExitStack() as stack:
        server = McpServer(session, ClientPermissions()).server
        client = await stack.enter_async_context(Client(server, mode=mode, message_handler=on_message))
        assert client.server_capabilities.tools.list_changed
        await client.list_tools()
        changes = await stack.enter_async_context(client.listen(tools_list_changed=True)) if mode == "auto" else None
        append_text(site.manifest, "  - {name: beep, interface: {type: service, name: /beep, encoding: json}}\n")
        session.agent.reload()
        with anyio.fail_after(20):
            await (anext(changes) if changes else notified.wait())
        assert "beep" in [tool.name for tool in (await client.list_tools()).tools]
        assert (await client.call_tool("beep")).structured_content["status"] == "succeeded"
