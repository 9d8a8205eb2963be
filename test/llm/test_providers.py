"""Each provider's LangChain package, against a loopback server with that provider's restrictions."""

import json
import sys
import threading

import pytest
from jsonschema import Draft202012Validator

from bt_agent.fleet.planning.notation import SCHEMA as FLEET_SCHEMA
from bt_agent.llm.client import LlmClient
from bt_agent.llm.endpoint import MAX_OUTPUT_TOKENS, MAX_RETRIES
from bt_agent.llm.errors import ModelError, PlanningCancelledError, TruncatedResponseError
from bt_agent.planning.notation.answers import ANSWER_SCHEMA
from bt_agent.planning.observer import generate_observation
from test.support.provider_server import (
    API_KEY,
    build_claude_message,
    build_completion,
    build_error,
    build_gemini_response,
    format_plan,
)

PLAN = format_plan('go("ward_a")')
BUILDERS = {"anthropic": build_claude_message, "google_genai": build_gemini_response}
PROVIDERS = ["openai", "ollama", "anthropic", "google_genai", "deepseek", "openrouter"]


def build_reply(provider, *arguments):
    if provider not in {"openai", "ollama"}:
        pytest.importorskip("langchain")
        pytest.importorskip(f"langchain_{provider}")
    return BUILDERS.get(provider, build_completion)(*arguments)


def is_strict_schema(schema):
    """No recursion or union; every object is closed and requires all of its properties."""
    properties = schema.get("properties", {})
    is_closed = schema.get("additionalProperties") is False and schema.get("required") == list(properties)
    return (
        schema.keys() <= {"type", "properties", "required", "additionalProperties", "items", "enum"}
        and (schema["type"] != "object" or is_closed)
        and all(map(is_strict_schema, [schema["items"]] if schema["type"] == "array" else properties.values()))
    )


def validate_openai(body):
    schema = body["response_format"]["json_schema"]["schema"]
    if schema["type"] != "object" or not is_strict_schema(schema):
        return build_error(400, "Invalid schema for response_format 'answer'.")
    return None


def validate_openai_reasoning(body):
    if "max_tokens" in body:
        return build_error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    if "temperature" in body:
        return build_error(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    return validate_openai(body)


def validate_small_output_limit(body):
    if body.get("max_tokens", body.get("max_completion_tokens", 0)) > 4096:
        return build_error(400, "max_tokens is too large. This model supports at most 4096 completion tokens.")
    return None


def validate_claude(body):
    if "temperature" in body:
        return build_error(400, "`temperature` is deprecated for this model.")
    if not is_strict_schema(body["output_config"]["format"]["schema"]):
        return build_error(400, "output_config.format.schema: Circular reference detected.")
    return None


def validate_gemini(body):
    if not is_strict_schema(body["generationConfig"]["responseJsonSchema"]):
        return build_error(400, "A schema in GenerationConfig contains a reference loop.")
    return None


def validate_deepseek(body):
    if body["response_format"]["type"] == "json_schema":
        return build_error(400, "This response_format type is unavailable now")
    return None if "json" in json.dumps(body["messages"]).lower() else build_error(400, "Prompt must contain 'json'")


def validate_text_only(body):
    if "json" in json.dumps(
        {key: body[key] for key in body.keys() - {"messages", "contents", "systemInstruction", "system"}}
    ):
        return build_error(400, "This model does not support response_format, output format or JSON mode.")
    return None


def validate_router(body):
    """The upstream provider's error arrives with HTTP 200."""
    error = {"code": 400, "message": "Provider returned error", "metadata": {"raw": "temperature is not supported"}}
    return (200, {"error": error}) if "temperature" in body else None


@pytest.mark.parametrize(
    ("model", "validate_request", "rejection_count"),
    [
        ("openai:gpt-4o", validate_openai, 0),
        ("openai:o3", validate_openai_reasoning, 0),
        ("openai:ft:o4-mini:lab", validate_openai_reasoning, 0),
        ("openai:renamed-deployment", validate_openai_reasoning, 2),
        ("openai:gpt-4-turbo", validate_small_output_limit, 2),
        ("openai:deepseek-chat", validate_deepseek, 1),
        ("openai:vendor/m", validate_router, 1),
        ("openai:m", validate_text_only, 2),
        ("ollama:gpt-oss:20b", validate_openai, 0),
        ("anthropic:claude-m", validate_claude, 1),
        ("anthropic:claude-m", validate_text_only, 1),
        ("google_genai:gemini-2.5-flash", validate_gemini, 0),
        ("google_genai:gemma-m", validate_text_only, 2),
        ("deepseek:deepseek-chat", validate_deepseek, 1),
        ("openrouter:vendor/m", validate_openai, 0),
        ("openrouter:vendor/m", validate_router, 1),
    ],
)
def test_provider_with_restrictions_plans_and_remembers_them(
    server, plan_goal, model, validate_request, rejection_count
):
    server.reply, server.validate_request = build_reply(model.partition(":")[0], PLAN), validate_request
    client = LlmClient(model)
    for plan_count in (1, 2):
        plan = plan_goal(client)
        assert (plan.status, plan.answer, plan.output_tokens) == ("EXECUTE", PLAN, 7)
        assert len(server.requests) == rejection_count + plan_count


@pytest.mark.parametrize("provider", PROVIDERS)
def test_first_request_has_schema_and_token_limit(server, plan_goal, provider):
    server.reply = build_reply(provider, PLAN)
    plan_goal(f"{provider}:m")
    (body,) = server.requests
    assert (body.get("max_tokens") or body["generationConfig"]["maxOutputTokens"]) == MAX_OUTPUT_TOKENS
    assert json.dumps(ANSWER_SCHEMA, sort_keys=True) in json.dumps(body, sort_keys=True)
    assert (API_KEY in server.request_headers[0]) is (provider != "ollama")


def test_observer_and_fleet_schemas_are_strict(server):
    observation = json.dumps({"level": "concern", "subject": "battery", "text": "Low."})
    server.reply, server.validate_request = build_completion(observation), validate_openai
    records = [{"kind": "state", "values": {"battery": 5}}]
    assert generate_observation(records, LlmClient("openai:m"), threading.Event()).text == "Low."
    assert len(server.requests) == 1 and is_strict_schema(FLEET_SCHEMA)


def test_examples_in_prompt_match_schema(server, plan_goal):
    server.reply = build_completion(PLAN)
    plan_goal()
    examples = [message["content"] for message in server.requests[0]["messages"] if message["role"] == "assistant"]
    assert examples and all(Draft202012Validator(ANSWER_SCHEMA).is_valid(json.loads(text)) for text in examples)


@pytest.mark.parametrize(
    ("provider", "reason"),
    [
        ("openai", "length"),
        ("openai", "content_filter"),
        ("ollama", "length"),
        ("anthropic", "max_tokens"),
        ("anthropic", "model_context_window_exceeded"),
        ("anthropic", "refusal"),
        ("google_genai", "MAX_TOKENS"),
        ("google_genai", "SAFETY"),
        ("google_genai", "RECITATION"),
        ("deepseek", "insufficient_system_resource"),
        ("openrouter", "length"),
        ("openrouter", "error"),
    ],
)
def test_valid_program_with_early_finish_reason_is_rejected(server, plan_goal, provider, reason):
    server.reply = build_reply(provider, 'go("ward_a")', reason)
    with pytest.raises(TruncatedResponseError, match=reason):
        plan_goal(f"{provider}:m")


@pytest.mark.parametrize("provider", PROVIDERS)
def test_server_error_is_retried_and_reported_without_api_key(server, plan_goal, provider):
    build_reply(provider, "")
    server.reply = build_error(503, f"overloaded, {API_KEY}")
    with pytest.raises(ModelError, match=r"HTTP 503: overloaded, \[key\]"):
        plan_goal(f"{provider}:m")
    assert len(server.requests) == 1 + MAX_RETRIES


@pytest.mark.parametrize("provider", PROVIDERS)
def test_api_key_in_response_is_redacted_from_trace(server, plan_goal, provider):
    server.reply, records = build_reply(provider, PLAN.replace("On my way.", "option-secret")), []
    assert plan_goal(f"{provider}:m", records=records, api_key="option-secret").spoken_response == "[key]"
    assert "option-secret" not in str(records)


@pytest.mark.parametrize("provider", ["openai", "deepseek", "openrouter"])
def test_error_body_with_http_200_reports_its_message(server, plan_goal, provider):
    build_reply(provider, "")
    server.reply = 200, {"error": {"code": 402, "message": "Insufficient credits"}}
    with pytest.raises(ModelError, match="HTTP 402: Insufficient credits"):
        plan_goal(f"{provider}:m")


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("error", [build_error(503, "Busy"), build_error(400, "temperature")], ids=["503", "400"])
def test_failure_after_stop_sends_no_further_request(server, plan_goal, provider, error):
    build_reply(provider, "")
    cancelled, released = threading.Event(), threading.Event()
    server.reply, server.validate_request = error, lambda _: cancelled.set() or (released.wait() and None)
    previous_threads = set(threading.enumerate())
    with pytest.raises(PlanningCancelledError):
        plan_goal(f"{provider}:m", cancelled=cancelled)
    released.set()
    for thread in set(threading.enumerate()) - previous_threads:
        if thread.name == "bt-agent-model":
            thread.join()
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("model", "module", "message"),
    [
        ("groq:m", "langchain_groq", "pip install langchain-groq"),
        ("groq:m", "langchain.chat_models", "pip install langchain`"),
        ("antropic:m", "langchain_groq", "Unsupported provider='antropic'.*anthropic"),
    ],
)
def test_unavailable_provider_names_the_fix(plan_goal, monkeypatch, model, module, message):
    pytest.importorskip("langchain")
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ModelError, match=message):
        plan_goal(model)
