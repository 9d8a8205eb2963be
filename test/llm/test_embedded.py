"""Real models: a small one for the runtime's behaviour, and the default for the demo."""

import os
import signal
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from bt_agent.agent import Agent
from bt_agent.diagnostics import AgentError
from bt_agent.llm.client import GenerationContext, LlmClient, Prompt
from bt_agent.llm.errors import ModelError, PlanningCancelledError
from bt_agent.llm.llama_server import get_server_client
from bt_agent.llm.weights import resolve_weights_file
from bt_agent.llm.worker import start_server

SMALL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
PREFIX = [("system", "Answer in one word.")]
CAPITAL = Prompt(PREFIX, [("user", "What is the capital of France?")], 'root ::= "Rome" | "Paris" | "Oslo"')
ENDLESS = Prompt(PREFIX, [("user", "Count.")], 'root ::= "1, " root', max_tokens=8000)


def generate_text(prompt, timeout=200, cancelled=None, **options):
    context = GenerationContext(lambda kind, **fields: None, cancelled or threading.Event(), timeout)
    return LlmClient(f"local:{SMALL_MODEL}", options=options).generate_response(prompt, context).text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reasoning_effort": "low"}, "no option reasoning_effort. Its options are max_tokens, temperature"),
        ({"temperature": "hot"}, "temperature='hot'"),
        ({"max_tokens": 0}, "max_tokens=0"),
    ],
)
def test_invalid_option_raises_agent_error(options, message):
    with pytest.raises(AgentError, match=message):
        LlmClient(f"local:{SMALL_MODEL}", options=options)


@pytest.mark.parametrize(
    ("device", "variable", "expected"), [("CPU", "", (-1, False)), ("GPU", "", (-1, True)), ("GPU", "0", (0, False))]
)
def test_server_with_gpu_fits_layers_to_its_memory(monkeypatch, device, variable, expected):
    xllamacpp = pytest.importorskip("xllamacpp")
    device_type = xllamacpp.ggml_backend_dev_type[f"GGML_BACKEND_DEVICE_TYPE_{device}"]
    monkeypatch.setattr(xllamacpp, "get_device_info", lambda: [{"type": device_type}])
    monkeypatch.setattr(xllamacpp, "Server", lambda params: (params.n_gpu_layers, params.fit_params))
    monkeypatch.setenv("BT_AGENT_GPU_LAYERS", variable)
    monkeypatch.setenv("GOMP_SPINCOUNT", "3000")
    assert start_server(Path("unused.gguf"), "127.0.0.1") == expected


@pytest.mark.parametrize(("source", "message"), [("/no/such", "no such file"), ("nobody/nothing", "Go online")])
def test_load_with_unavailable_model_raises_and_leaves_no_file(source, message, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(ModelError, match=message):
        LlmClient(f"local:{source}").load_model(PREFIX, threading.Event())
    assert list(tmp_path.glob("bt_agent/models/*")) == []


def test_load_with_empty_directory_raises_model_error(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with pytest.raises(ModelError, match=r"could not be loaded.*GGUF"):
        LlmClient(f"local:{tmp_path}").load_model(PREFIX, threading.Event())


@pytest.mark.model
def test_worker_after_timeout_or_cancel_serves_next_request(capfd):
    assert generate_text(CAPITAL) == "Paris"
    with pytest.raises(ModelError, match="timed out"):
        generate_text(ENDLESS, timeout=0.3)
    threading.Timer(0.3, (cancelled := threading.Event()).set).start()
    with pytest.raises(PlanningCancelledError):
        generate_text(ENDLESS, cancelled=cancelled)
    assert generate_text(CAPITAL, timeout=60) == "Paris"
    assert capfd.readouterr().out == ""


@pytest.mark.model
def test_response_at_max_tokens_raises_model_error():
    with pytest.raises(ModelError, match="truncated"):
        generate_text(Prompt(PREFIX, ENDLESS.turns, ENDLESS.grammar, max_tokens=5))


@pytest.mark.model
def test_options_override_token_limit_and_sampling():
    with pytest.raises(ModelError, match="truncated"):
        generate_text(ENDLESS, max_tokens=5)
    digits = replace(CAPITAL, grammar="root ::= [0-9]{8}")
    texts = [generate_text(digits, temperature=5, seed=seed) for seed in (1, 2)]
    assert texts[0] != texts[1]


@pytest.mark.model
def test_worker_after_pause_serves_next_request():
    assert generate_text(replace(ENDLESS, should_pause=lambda text: text.count("1") == 2)) == "1, 1"
    assert generate_text(CAPITAL, timeout=60) == "Paris"


@pytest.mark.model
def test_response_with_worker_killed_mid_stream_raises_model_error():
    with pytest.raises(ModelError, match="stopped responding"):
        generate_text(replace(ENDLESS, should_pause=lambda _: get_server_client(SMALL_MODEL)._process.kill()))
    get_server_client(SMALL_MODEL)._process.wait()


@pytest.mark.model
def test_unsupported_hub_model_with_huge_timeout_raises_value_error(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 10**9)
    with pytest.raises(ValueError, match="GGUF"):
        resolve_weights_file("distilbert/distilgpt2")


@pytest.mark.model
def test_worker_killed_while_offline_restarts(monkeypatch):
    generate_text(CAPITAL)
    worker = get_server_client(SMALL_MODEL)._process
    os.kill(worker.pid, signal.SIGKILL)
    worker.wait()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert generate_text(CAPITAL) == "Paris"


@pytest.mark.model
@pytest.mark.timeout(1200)  # The first run downloads the model.
@pytest.mark.parametrize(
    ("goal", "object_id", "relation", "reference_id"),
    [
        ("Pick up the red cup and put it to the right of the laptop", "red_cup", "right_of", "silver_laptop"),
        ("Could you move the banana behind the bowl?", "yellow_banana", "behind", "white_bowl"),
    ],
)
def test_default_model_with_demo_goal_places_the_object(goal, object_id, relation, reference_id):
    with Agent("tabletop") as agent:
        assert agent.run(goal).status == "succeeded"
        objects = {item["id"]: item for item in agent.robot.get_ground_truth()["objects"]}
    assert objects[object_id]["relations"][reference_id] == relation
