"""The endpoint path against llama.cpp's real server: `llama-server` if it is on PATH, or else xllamacpp's."""

import json
import shutil
import socket
import threading

import pytest
from jsonschema import validate

from bt_agent.llm.client import GenerationContext, LlmClient, Prompt
from bt_agent.llm.errors import ModelError, TruncatedResponseError
from bt_agent.llm.schema import build_strict_object
from bt_agent.llm.weights import resolve_weights_file
from bt_agent.planning.notation.answers import ANSWER_SCHEMA

pytestmark = pytest.mark.model

QUESTION = [("user", "What is the capital of France?")]
EXECUTE_PROGRAM = "import os, sys; os.execvp(sys.argv[1], sys.argv[1:])"
XLLAMACPP_SERVER = """
import pathlib, sys, time
from bt_agent.llm.worker import start_server
server = start_server(pathlib.Path(sys.argv[1]), "127.0.0.1")
print("listening on", server.listening_address, flush=True)
time.sleep(900)
"""


@pytest.fixture(autouse=True)
def llama_server(spawn, monkeypatch):
    weights = str(resolve_weights_file("HuggingFaceTB/SmolLM2-360M-Instruct"))
    if shutil.which("llama-server"):
        with socket.create_server(("127.0.0.1", 0)) as reserved:
            port = str(reserved.getsockname()[1])
        arguments = ["-m", weights, "-c", "8192", "-np", "1", "--host", "127.0.0.1", "--port", port]
        process = spawn("-c", EXECUTE_PROGRAM, "llama-server", *arguments, ready="listening on http")
    else:
        process = spawn("-c", XLLAMACPP_SERVER, weights, ready="listening on http")
    monkeypatch.setenv("OPENAI_BASE_URL", process.output.rpartition("listening on")[2].split()[0] + "/v1")


def generate_text(prompt, **options):
    context = GenerationContext(lambda kind, **fields: None, threading.Event(), 280)
    return LlmClient("openai:small", 280, options).generate_response(prompt, context).text


def test_server_enforces_schema_and_limits():
    schema = build_strict_object({"city": {"type": "string", "enum": ["Paris", "Rome"]}})
    assert json.loads(generate_text(Prompt(QUESTION, schema=schema))) == {"city": "Paris"}
    with pytest.raises(TruncatedResponseError, match="finish_reason=length"):
        generate_text(Prompt(QUESTION, schema=schema), max_tokens=2)
    with pytest.raises(ModelError, match=r"HTTP 400.*context size"):
        generate_text(Prompt([("user", "word " * 9000)], schema=schema))


def test_planner_prompt_gets_answer_in_schema_also_when_cached(plan_goal):
    records = []
    for _ in range(2):
        plan_goal("openai:small", timeout=140, records=records)
    answers = [record for record in records if "input_tokens" in record]
    assert len(answers) >= 2 and all(answer["input_tokens"] > 500 for answer in answers)
    validate(json.loads(answers[0]["text"]), ANSWER_SCHEMA)
