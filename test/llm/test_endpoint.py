"""Options, responses and errors of an OpenAI-compatible endpoint, against a scripted server on loopback."""

import socket
import threading

import pytest
from langchain_openai import ChatOpenAI

from bt_agent.llm.cache import CachingLlmClient
from bt_agent.llm.client import GenerationContext, LlmClient, Prompt
from bt_agent.llm.errors import ModelError, PlanningCancelledError
from test.support.provider_server import API_KEY, build_completion, build_error, format_plan

PLAN = format_plan('go("ward_a")')
LONG_PROMPT = Prompt([("system", "Go to the ward. " * 400)], [("user", "Go.")])  # About 2,000 tokens.


def generate_text(client, prompt=LONG_PROMPT, remaining_seconds=60):
    context = GenerationContext(lambda kind, **fields: None, threading.Event(), remaining_seconds)
    return client.generate_response(prompt, context).text


@pytest.mark.parametrize(
    "content",
    [
        f'<think>Perhaps go("lobby"), or {{"status": "REFUSE"}}.</think>\n{PLAN}',
        f"Here is the plan:\n{PLAN}",
        f"Sure.\n```json\n{PLAN}\n```\nAnything else?",
        [{"type": "thinking", "thinking": [{"type": "text", "text": "refuse()"}]}, {"type": "text", "text": PLAN}],
        [{"type": "text", "text": PLAN[:40]}, {"type": "text", "text": PLAN[40:]}],
    ],
)
def test_plan_with_reasoning_or_prose_needs_no_repair(server, plan_goal, content):
    server.reply = build_completion(content, reasoning_content='go("lobby")')
    plan = plan_goal()
    assert [node.args for node in plan.tree.root.walk_subtree() if hasattr(node, "args")] == [{"to": "ward_a"}]
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (build_error(401, f"Incorrect key {API_KEY[:-2]}"), "rejected the API key"),
        (build_error(404, "No such model"), "HTTP 404: No such model"),
        (build_error(400, "temperature, max_tokens and schema are all wrong"), "HTTP 400: temperature"),
        ((502, "<html>Bad gateway</html>"), "HTTP 502: <html>Bad gateway"),
        ((200, {"error": {"message": "No capacity"}}), "returned an error: No capacity"),
        ((200, {"error": "Model is unloaded"}), "Model is unloaded"),
        ((200, "<html>"), "could not be parsed"),
        ((200, "{}"), "could not be parsed"),
        (build_completion(f"I would love to help, {API_KEY}!"), "returned no plan"),
        (build_completion(PLAN[:-30]), "returned no plan"),
        (build_completion(f"<think>{PLAN}"), "returned no plan"),
        (build_completion(None, refusal="Not that."), "Not that"),
    ],
)
def test_faulty_response_raises_model_error_without_api_key(server, plan_goal, reply, message):
    server.reply, records = reply, []
    with pytest.raises(ModelError, match=message) as error:
        plan_goal(records=records)
    assert API_KEY[:-2] not in f"{error.value} {records}"


def test_transient_failure_is_retried(server, plan_goal):
    server.reply = build_completion(PLAN)
    server.validate_request = lambda _: build_error(429, "Slow down") if len(server.requests) == 1 else None
    assert plan_goal().status == "EXECUTE"


def test_adaptation_that_never_succeeds_is_forgotten(server):
    server.reply, client = build_error(400, "The prompt plus max_tokens exceeds the context"), LlmClient("openai:m")
    with pytest.raises(ModelError, match="exceeds the context"):
        generate_text(client)
    server.reply = build_completion("Yes")
    assert generate_text(client) == "Yes" and server.requests[-1] == server.requests[0]


def test_options_reach_request_body(server, plan_goal):
    server.reply, options = build_completion(PLAN), {"temperature": 0.3, "max_tokens": 99, "top_k": 5, "seed": 1}
    plan_goal(**options)
    assert server.requests[0].items() >= options.items() and "response_format" in server.requests[0]


def test_secret_in_nested_option_is_redacted(server, plan_goal):
    server.reply = build_error(403, "header-secret has expired")
    with pytest.raises(ModelError, match=r"HTTP 403: \[key\] has expired"):
        plan_goal(default_headers={"Proxy-Authorization": "Bearer header-secret"})


def test_null_options_are_omitted(server, plan_goal):
    server.reply = build_completion(PLAN)
    plan_goal(temperature=None, max_tokens=None)
    assert not server.requests[0].keys() & {"temperature", "max_tokens", "max_completion_tokens"}


@pytest.mark.parametrize("key", ["temperature", "max_tokens"])
def test_rejected_option_is_reported_and_never_omitted(server, plan_goal, key):
    server.reply = build_error(400, f"Invalid {key}")
    with pytest.raises(ModelError, match=f"Invalid {key}"):
        plan_goal(**{key: 77})
    assert all(77 in body.values() for body in server.requests)


def test_option_of_wrong_type_is_named(server, plan_goal):
    with pytest.raises(ModelError, match="temperature Input should be a valid number"):
        plan_goal(temperature="hot")


def test_chat_model_instance_gets_schema_and_options(server, plan_goal):
    server.reply = build_completion(PLAN)
    model = ChatOpenAI(model="m", base_url=server.url, extra_body={"top_k": 5})
    assert plan_goal(LlmClient(model, options={"seed": 3})).status == "EXECUTE"
    assert server.requests[0].keys() >= {"response_format", "seed", "top_k"}


def test_cache_key_includes_options(server, tmp_path):
    server.reply = build_completion("Yes")
    for options in ({}, {"seed": 1}, {}, {"seed": 1}):
        assert generate_text(CachingLlmClient("openai:m", options=options, directory=tmp_path)) == "Yes"
    assert [body.get("seed") for body in server.requests] == [None, 1]


@pytest.mark.parametrize("usage", [{}, {"prompt_tokens_details": {"cached_tokens": 1000}}])
def test_usage_of_truncated_prompt_raises_model_error(server, usage):
    server.reply = build_completion("Yes", usage={"prompt_tokens": 1026} | usage)
    with pytest.raises(ModelError, match=r"truncated the prompt: it read 1,026 tokens.*OLLAMA_CONTEXT_LENGTH"):
        generate_text(LlmClient("ollama:m"))


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 1800},
        {"prompt_tokens": 0},
        {"prompt_tokens": 12},
        {"prompt_tokens": 300, "prompt_tokens_details": {"cached_tokens": 1700}},
        {"prompt_tokens": 1200, "total_tokens": 2007},
    ],
)
def test_usage_of_complete_prompt_is_accepted(server, usage):
    server.reply = build_completion("Yes", usage=usage)
    assert generate_text(LlmClient("ollama:m")) == "Yes"


def test_request_with_huge_timeout_succeeds(server, plan_goal):
    server.reply = build_completion(PLAN)
    assert plan_goal(timeout=1e9).status == "EXECUTE"


def test_unresponsive_server_times_out_and_gets_no_retry(server, plan_goal):
    released = threading.Event()
    server.reply, server.validate_request = build_error(503, "Busy"), lambda _: released.wait() and None
    with pytest.raises(ModelError, match="--model-timeout"):
        plan_goal(timeout=0.5)
    released.set()
    for thread in threading.enumerate():
        if thread.name == "bt-agent-model":
            thread.join()
    assert len(server.requests) <= 1


def test_spent_time_budget_or_earlier_stop_sends_no_request(server, plan_goal):
    with pytest.raises(ModelError, match="timed out"):
        generate_text(LlmClient("openai:m"), remaining_seconds=0)
    (cancelled := threading.Event()).set()
    with pytest.raises(PlanningCancelledError):
        plan_goal(cancelled=cancelled)
    assert server.requests == []


def test_request_to_closed_port_reports_the_url(plan_goal, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{unused.getsockname()[1]}"
        monkeypatch.setenv("OPENAI_BASE_URL", f"{address}/v1")
        with pytest.raises(ModelError, match=f"cannot connect to {address}"):
            plan_goal()


@pytest.mark.parametrize(
    ("model", "variable", "value"),
    [
        ("openai:m", "OPENAI_BASE_URL", "127.0.0.1:1/v1"),
        ("openai:m", "OPENAI_BASE_URL", "http://me:secret@127.0.0.1:port/v1"),
        ("openai:m", "OPENAI_API_KEY", "“secret”"),
        ("ollama:m", "OLLAMA_HOST", "http://[::1"),
    ],
)
def test_invalid_environment_variable_is_reported_without_its_value(
    server, plan_goal, monkeypatch, model, variable, value
):
    monkeypatch.setenv(variable, value)
    with pytest.raises(ModelError, match=variable) as error:
        plan_goal(model)
    assert "secret" not in str(error.value)


def test_api_key_with_trailing_newline_is_stripped(server, plan_goal, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"{API_KEY}\r\n")
    server.reply = build_completion(PLAN)
    assert plan_goal().status == "EXECUTE" and f"Bearer {API_KEY}\n" in server.request_headers[0]


def test_missing_api_key_raises_model_error(plan_goal):
    with pytest.raises(ModelError, match="OPENAI_API_KEY"):
        plan_goal()
