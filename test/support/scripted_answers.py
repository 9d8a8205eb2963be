"""Scripted answers in an endpoint's schema, and a loopback chat-completions server that returns them."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace


def format_answer(*statements, ignored=()):
    steps = [{"code": statement, "why": "It was asked for."} for statement in statements]
    return json.dumps({"status": "EXECUTE", "steps": steps, "ignored": list(ignored), "spoken_response": "On it."})


@contextmanager
def serve_answers():
    """Yield an endpoint with `url`, `requests` and `answers`, by model name. A model with no answer gets HTTP 400.

    That error echoes the request's headers, as some servers do.
    """
    endpoint = SimpleNamespace(answers={}, requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            endpoint.requests.append(request | {"authorization": self.headers["Authorization"]})
            text = endpoint.answers.get(request["model"])
            choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
            error = {"message": f"Bad request: {self.headers['Authorization']} {self.headers['X-Api-Token']}"}
            body = json.dumps({"choices": [choice]} if text else {"error": error}).encode()
            self.send_response(200 if text else 400)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        endpoint.url = f"http://127.0.0.1:{server.server_port}/v1"
        try:
            yield endpoint
        finally:
            server.shutdown()
