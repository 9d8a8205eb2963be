"""A loopback stand-in for model providers. It speaks the OpenAI, Anthropic and Gemini protocols."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

API_KEY = "sk-test-0123456789abcdef"


def format_plan(code):
    steps = [{"code": code, "why": "It was asked for."}]
    return json.dumps({"status": "EXECUTE", "steps": steps, "ignored": [], "spoken_response": "On my way."})


def build_error(status, message):
    return status, {"type": "error", "error": {"type": "invalid_request_error", "code": status, "message": message}}


def build_completion(content, finish_reason="stop", usage=None, **message_fields):
    message = {"role": "assistant", "content": content, **message_fields}
    usage = {"prompt_tokens": 9000, "completion_tokens": 7} | (usage or {})
    return 200, {
        "id": "1",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "system_fingerprint": "1",
        "choices": [{"index": 0, "finish_reason": finish_reason, "message": message}],
        "usage": {"total_tokens": usage["prompt_tokens"] + 7} | usage,
    }


def build_claude_message(text, stop_reason="end_turn"):
    """Most of the prompt is cached, which Anthropic counts apart from `input_tokens`."""
    content = [{"type": "thinking", "thinking": "Not refuse().", "signature": "c2ln"}, {"type": "text", "text": text}]
    usage = {"input_tokens": 130, "cache_read_input_tokens": 9000, "output_tokens": 7}
    message = {"id": "1", "type": "message", "role": "assistant", "model": "m"}
    return 200, message | {"content": content, "stop_reason": stop_reason, "usage": usage}


def build_gemini_response(text, finish_reason="STOP"):
    content = {"role": "model", "parts": [{"text": "Not refuse().", "thought": True}, {"text": text}]}
    usage = {"promptTokenCount": 9000, "candidatesTokenCount": 7, "totalTokenCount": 9007}
    return 200, {"candidates": [{"content": content, "finishReason": finish_reason}], "usageMetadata": usage}


class _RequestHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.server.request_headers.append(str(self.headers))
        status, reply = self.server.validate_request(body) or self.server.reply
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write((reply if isinstance(reply, str) else json.dumps(reply)).encode())

    def log_message(self, *_):
        pass


class ProviderServer(ThreadingHTTPServer):
    """Answers with the result of `validate_request(body)`, or with `reply` if that is None."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.request_headers, self.reply = [], [], None
        self.validate_request = lambda body: None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
