"""Job fingerprints, and the approval broker."""

import threading
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import pytest

from bt_agent.diagnostics import AgentError
from bt_agent.manifest.loader import load_manifest
from bt_agent.tasks.approval import ApprovalBroker, Job, Proposal, Question
from bt_agent.tree.formats.parser import parse_tree


def test_fingerprint_changes_only_with_what_determines_a_run():
    def compute_fingerprint(tree="outer", inner=1, unused=1, inputs=None, manifest="r80"):
        library = {"outer": {"inner": {}}, "inner": {"wait": inner}, "unused": {"wait": unused}}
        library = {name: parse_tree(data) for name, data in library.items()}
        return Job(parse_tree({tree: {}}), inputs or {}, load_manifest(manifest), library).compute_fingerprint()

    assert compute_fingerprint() == compute_fingerprint(unused=2)
    changed = [
        compute_fingerprint(tree="inner"),
        compute_fingerprint(inner=2),
        compute_fingerprint(inputs={"a": 1}),
        compute_fingerprint(manifest="tabletop"),
    ]
    assert len({compute_fingerprint(), *changed}) == 5


def test_reply_applies_only_to_the_request_with_its_id():
    changes, withdrawn = SimpleQueue(), threading.Event()
    broker = ApprovalBroker(lambda: changes.put(broker.pending))
    first, second = Question("Which cup?", withdrawn=withdrawn), Question("Where?", withdrawn=withdrawn)
    with ThreadPoolExecutor(1) as pool:
        answers = [pool.submit(broker.request_answer, question) for question in (first, second)]
        assert changes.get() is first
        assert broker.submit_reply(first.id, "The red one")
        assert [changes.get(), changes.get()] == [None, second]
        assert not broker.submit_reply(first.id, "The blue one")
        withdrawn.set()
    assert [answer.result() for answer in answers] == ["The red one", None]


@pytest.fixture
def submit_proposal(wait_until):
    """submit_proposal(broker) makes a proposal pending, and returns it with the future of its approval."""
    proposals = []

    def submit_proposal(broker):
        proposals.append(proposal := Proposal(None, None, "", "", withdrawn=threading.Event()))
        approval = pool.submit(broker.request_approval, proposal)
        wait_until(lambda: broker.pending is proposal)
        return proposal, approval

    with ThreadPoolExecutor(1) as pool:
        yield submit_proposal
        for proposal in proposals:
            proposal.withdrawn.set()


def test_approval_without_id_after_each_replacement_is_rejected_once(submit_proposal):
    broker = ApprovalBroker()
    proposal, approval = submit_proposal(broker)
    for _ in range(2):
        proposal.withdrawn.set()
        proposal, approval = submit_proposal(broker)
        with pytest.raises(AgentError, match=f"proposal {proposal.id} replaced one that was never decided"):
            broker.decide_pending(True)
        assert broker.pending is proposal
    broker.decide_pending(True)
    assert approval.result() is True


def test_approval_without_id_after_a_decided_proposal_is_accepted(submit_proposal):
    broker = ApprovalBroker()
    submit_proposal(broker)[0].withdrawn.set()
    _, approval = submit_proposal(broker)
    broker.decide_pending(False)
    assert approval.result() is False
    _, approval = submit_proposal(broker)
    broker.decide_pending(True)
    assert approval.result() is True


def test_fingerprint_covers_formulas_subtrees_and_memory_before_and_after_linking():
    manifest = load_manifest("r80")

    def create_job(body="inner", seconds="${1 + n}", default=0, inner=1):
        header = {"inputs": {"body": "node"}, "memory": {"n": {"type": "integer", "default": default}}}
        outer = header | {"root": {"sequence": [{"wait": seconds}, {"run": "$body"}]}}
        library = {name: parse_tree(data) for name, data in {"outer": outer, "inner": {"wait": inner}}.items()}
        return Job(parse_tree({"outer": {"body": {body: {}}}}), {}, manifest, library)

    job = create_job()
    assert job.tree.root.bodies
    assert Job(job.tree, {}, manifest, job.library).compute_fingerprint() == job.compute_fingerprint()
    changed = [create_job(body="dock"), create_job(seconds="${2 + n}"), create_job(default=1), create_job(inner=2)]
    assert len({each.compute_fingerprint() for each in (job, *changed)}) == 5
