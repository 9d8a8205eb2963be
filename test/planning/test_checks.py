"""The checks on the embedded model's plans: each holds a plan back, and nothing is sent."""

import threading
from dataclasses import replace
from functools import partial

import pytest

from bt_agent import Agent, load_library, load_manifest
from bt_agent.llm.client import GenerationContext, LlmClient, LlmResponse, Token
from bt_agent.planning.classifiers import classify_goal, is_acceptance
from bt_agent.planning.confidence import estimate_confidence
from bt_agent.planning.matching import NameIndex
from bt_agent.planning.plan import FailedAttempt, PlanRequest
from bt_agent.planning.planner import Planner
from test.support.scripted_model import ScriptedEmbeddedModel


class HesitantModel(ScriptedEmbeddedModel):
    """Writes `program`, and would continue it with the probability `1 - confidence`."""

    def __init__(self, program, confidence, sign=None):
        super().__init__(program, sign=sign)
        self.confidence = confidence

    def generate_response(self, prompt, context):
        if '"followup"' in prompt.grammar:
            return super().generate_response(prompt, context)
        if '"yes"' in prompt.grammar:
            probability = float(prompt.turns[-1][1] == "Text: yes")
            return LlmResponse("", (Token("", {"yes": probability}),))
        response = super().generate_response(prompt, context)
        ending = Token("", {"": self.confidence, "\n": 1 - self.confidence})
        return LlmResponse(response.text, (*response.tokens[:-1], ending))


def run_goal(robot, goal, program, confidence, sign=None, ask=None):
    manifest = load_manifest(robot)
    planner = Planner(manifest, load_library(manifest), HesitantModel(program, confidence, sign))
    with Agent(manifest, model=planner, ask=ask) as agent:
        result = agent.run(goal)
    return result.status, [(call.skill, *call.args.values()) for call in result.calls]


@pytest.mark.parametrize(
    ("robot", "goal", "program", "confidence"),
    [
        ("tabletop", "Drive to the shelf", 'navigate_to("shelf")', 0.2),
        ("tabletop", "Drive to the shelf", 'navigate_to("dock")', 0.6),
        ("tabletop", "Drive to the shelf, then the dock", 'navigate_to("shelf")', 0.8),
        ("tabletop", "Find the sponge", 'detect_object("spoon")', 0.6),
        ("tabletop", "Find the cup", 'detect_object("cup", color="blue")', 0.6),
        ("r80", "Wait for 5 minutes", "wait(5)", 1),
        ("r80", "Set the speed to 2.5 m/s", "set_speed(0.8)", 1),
    ],
)
def test_doubtful_plan_becomes_a_question_and_sends_nothing(robot, goal, program, confidence):
    assert run_goal(robot, goal, program, confidence) == ("needs_more_info", [])


@pytest.mark.parametrize(
    ("goal", "confidence"),
    [("Drive to the shelf", 0.6), ("Not the dock: drive to the shelf", 0.95), ("Fahr zum Regal", 0.95)],
)
def test_confident_plan_runs_unchanged(goal, confidence):
    assert run_goal("tabletop", goal, 'navigate_to("shelf")', confidence) == ("succeeded", [("navigate_to", "shelf")])


def test_lookup_option_on_its_consumer_reaches_the_lookup():
    status, calls = run_goal("tabletop", "Pick up the red cup", 'pick("cup", color="red")', 1)
    assert (status, calls[0], calls[1][0]) == ("succeeded", ("detect_object", "cup", "red"), "pick")


@pytest.mark.parametrize(
    ("sign", "expected"), [("positive", ("needs_more_info", [])), ("negative", ("succeeded", [("turn", -1)]))]
)
def test_signed_argument_runs_only_if_second_reading_agrees(sign, expected):
    assert run_goal("turtlesim", "Turn by one radian, clockwise", "turn(-1)", 1, sign) == expected


@pytest.mark.parametrize(
    ("reply", "expected"), [("yes", ("succeeded", [("navigate_to", "shelf")])), ("no", ("needs_more_info", []))]
)
def test_offered_plan_runs_only_if_reply_accepts_it(reply, expected):
    questions = []

    def ask(question):
        questions.append(question.text)
        return reply

    assert run_goal("tabletop", "Drive to the shelf", 'navigate_to("shelf")', 0.2, ask=ask) == expected
    assert questions[0] == "I am not sure that I understood. Shall I do this: drive to the shelf?"


def test_replan_after_accepted_offer_asks_the_model_again():
    manifest, model = load_manifest("tabletop"), HesitantModel('navigate_to("shelf")', 0.2)
    planner, request = Planner(manifest, {}, model), PlanRequest("Drive to the shelf", manifest.get_initial_state())
    plan_goal = partial(planner.plan_goal, record=lambda *_, **__: None, cancelled=threading.Event())
    request = replace(request, dialogue=((plan_goal(request).spoken_response, "yes"),))
    attempt = FailedAttempt(plan_goal(request).tree, (), "The path is blocked.")
    plan_goal(replace(request, attempts=(attempt,)))
    assert any("The path is blocked." in prompt.turns[0][1] for prompt in model.prompts)


@pytest.mark.model
@pytest.mark.timeout(1200)  # The first run downloads the model.
def test_default_model_accepts_only_unconditional_agreement():
    model, context = LlmClient(), GenerationContext(lambda *_, **__: None, threading.Event(), 600)
    replies = {"Yes please": True, "ja": True, "No, the dock": False, "OK, but skip the second step": False}
    assert {reply: is_acceptance(reply, model, context) for reply in replies} == replies


@pytest.mark.model
@pytest.mark.timeout(1200)
def test_default_model_labels_goals():
    model, context = LlmClient(), GenerationContext(lambda *_, **__: None, threading.Event(), 600)
    labels = {"Why did the last run fail?": "question", "Again, but slower": "followup", "Go to the lab": "order"}
    assert all(label in classify_goal(goal, model, context) for goal, label in labels.items())


@pytest.mark.parametrize(("other", "expected"), [("grasp", "succeeded"), ("navigate_to", "needs_more_info")])
def test_alternative_function_lowers_confidence_unless_it_restates_the_plan(other, expected):
    class UndecidedModel(ScriptedEmbeddedModel):
        def generate_response(self, prompt, context):
            response = super().generate_response(prompt, context)
            return LlmResponse(response.text, (Token("pick", {"pick": 0.5, other: 0.5}), *response.tokens[1:]))

    manifest = load_manifest("tabletop")
    with Agent(manifest, model=Planner(manifest, load_library(manifest), UndecidedModel('pick("banana")'))) as agent:
        assert agent.run("Pick up the banana").status == expected


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("two Cups to the living room", ["cup", "living_room"]),
        ("the livingroom, then room 1", ["living_room", "room_1"]),
        ("room 12, the cupboard or any room", ["room"]),
    ],
)
def test_name_index_finds_longest_whole_names(goal, expected):
    assert NameIndex(["cup", "room", "room_1", "living_room"]).find_names(goal) == expected


@pytest.mark.parametrize(
    ("before", "chosen", "other", "after", "expected"),
    [
        ("", "if", "result", " find():", 1),
        ('say("It is ', "here", "there", '.")', 1),
        ("", "fin", "find", "d()", 1),
        ('find("', "pen", "mug", '")', 1),
        ('find("cup', '",', '")', " 2)", 1),
        ("", "find", "say", "()", 0.6),
        ("find(", "2", "3", ")", 0.6),
        ('wait("10', " s", " sec", '")', 1),
        ('wait("10', " s", " min", '")', 0.6),
        ('wait("10', " s", " zz", '")', 0.6),
        ('find("', "cup", "mug", '")', 0.6),
        ("find", "(", "(-", "2)", 0.6),
        ("if", " find", " not", "():", 0.6),
    ],
)
def test_confidence_counts_only_choices_of_meaning(before, chosen, other, after, expected):
    tokens = [Token(before, {before: 1}), Token(chosen, {chosen: 0.6, other: 0.4}), Token(after, {after: 1})]
    assert estimate_confidence(tokens, {"find", "say"}.__contains__, {"pen"}) == pytest.approx(expected)
