"""The planner of release 0.1.0, in a process of its own, so that today's simulator and oracle judge its plans."""

import json
import subprocess
import sys
from pathlib import Path

from bt_agent.llm.errors import ModelError
from bt_agent.planning.plan import Plan
from bt_agent.planning.planner import Planner
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.formats.serialiser import serialise_tree

# Runs in the release's checkout, and so uses its names. One JSON line answers each request.
WORKER = """
import json, sys, threading
from bt_agent import ModelError, load_library, load_manifest
from bt_agent.planning.plan import Attempt, Request
from bt_agent.planning.planner import Planner
from bt_agent.tree.parse import parse_tree
from bt_agent.tree.serialize import tree_data

manifest = load_manifest(sys.argv[1])
planner = Planner(manifest, load_library(manifest), sys.argv[2] or None, 3600)
for line in sys.stdin:
    if not (request := json.loads(line)):
        print(json.dumps(planner.load()), flush=True)
        continue
    attempts = tuple(Attempt(parse_tree(tree), *fields) for tree, *fields in request[2])
    try:
        plan = planner.plan(Request(*request[:2], (), attempts), lambda *_, **__: None, threading.Event())
        answer = [plan.status, plan.tree and tree_data(plan.tree), plan.spoken_response, plan.output_tokens]
    except ModelError as error:
        answer = str(error)
    print(json.dumps(answer), flush=True)
"""


class ReleasedPlanner(Planner):
    """`checkout` is a work tree of the release. If `model` is None, it uses that release's default."""

    def __init__(self, manifest, library, model, checkout):
        super().__init__(manifest, library, model)
        arguments = [Path(manifest.file).resolve(), model or ""]
        command = ["env", f"PYTHONPATH={checkout}", sys.executable, "-c", WORKER, *arguments]
        self.process = subprocess.Popen(command, cwd=checkout, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def load_model(self):
        self.send_request(None)

    def plan_goal(self, request, record, cancelled):
        attempts = [
            [serialise_tree(each.tree), each.succeeded_calls, each.failure, each.succeeded_step_count, each.advice]
            for each in request.attempts
        ]
        if isinstance(answer := self.send_request([request.goal, dict(request.state), attempts]), str):
            raise ModelError(answer)
        status, tree, spoken_response, output_tokens = answer
        return Plan(status, tree and parse_tree(tree), spoken_response, output_tokens=output_tokens)

    def send_request(self, request):
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())
