"""A function's inputs, results, errors and signature."""

import pytest

from bt_agent import Agent, AgentError, InvalidError, load_manifest
from bt_agent.manifest.loader import parse_manifest

COUNT = {"output_schema": {"count": "integer"}}
HOLDING = {"state": {"holding": {"type": "boolean", "initial": False}}}


@pytest.mark.parametrize("keyword", ["def", "async def"])
def test_function_gets_plain_inputs_and_binds_outputs(project, keyword):
    inputs = {
        "distance": {"type": "number", "units": "m"},
        "target": "pose",
        "room": "room",
        "label": "optional_string",
        "speed": "optional_number",
    }
    agent = project.write_files(
        f"""
        {keyword} move(distance: float, target: dict, room: str, label: str | None, speed: float = 0.5):
            log(repr(distance), target, room, label, speed)
            return {{"count": 3}}
        def show(count: int):
            log(repr(count))
        """,
        {"types": {"room": {"kitchen": {"aliases": ["galley"], "pose": {"x": 0, "y": 0}}}}},
        move={"input_schema": inputs} | COUNT,
        show={"input_schema": {"count": "integer"}},
    ).open_agent()
    move = {"move": {"distance": "200 cm", "target": {"x": 1, "y": 2, "frame": "odom"}, "room": "galley"}, "as": "r"}
    result = agent.run_tree({"sequence": [move, {"show": {"count": "$r.count"}}]})
    assert result.status == "succeeded", result.spoken_response
    assert project.read_log() == ["2.0 {'x': 1.0, 'y': 2.0, 'frame': 'odom'} kitchen None 0.5", "3"]


def test_gate_rejection_never_reaches_function(project):
    agent = project.write_files(
        """
        def read(): return {"count": 9}
        def move(count): log(count)
        """,
        read=COUNT,
        move={"input_schema": {"count": {"type": "integer", "max": 5}}},
    ).open_agent()
    result = agent.run_tree({"sequence": [{"read": {}, "as": "r"}, {"move": {"count": "$r.count"}}]})
    assert [diagnostic.code for diagnostic in result.diagnostics] == ["out_of_range"]
    assert project.read_log() == []


def test_coordinates_that_would_lose_their_frame_are_not_sent(project):
    agent = project.write_files(
        """
        def find(): return {"pose": {"x": 1, "y": 2, "frame": "camera"}}
        def move(x, y): log(x, y)
        """,
        find={"output_schema": {"pose": "pose"}},
        move={"input_schema": {"x": "number", "y": "number"}},
    ).open_agent()
    result = agent.run_tree({"sequence": [{"find": {}, "as": "r"}, {"move": {"x": "$r.pose.x", "y": "$r.pose.y"}}]})
    assert "a pose in camera" in result.calls[-1].failure.message
    assert project.read_log() == []


def test_result_determines_outcome(project):
    cases = [
        ("act", "return None", None),
        ("act", "return True", None),
        ("act", "return {'success': True}", None),
        ("act", "return False", "failed"),
        ("act", "return numpy.bool_(False)", "failed"),
        ("act", "return {'success': False}", "failed"),
        ("act", "return {'ok': 0, 'reason': 'jammed'}", "jammed"),
        ("act", "return 0", "bad_result"),
        ("act", "return 'error'", "bad_result"),
        ("act", "return (False, 'jammed')", "bad_result"),
        ("act", "return {'error': 'jammed'}", "bad_result"),
        ("act", "return ValueError()", "bad_result"),
        ("act", "raise SkillError('The gripper is jammed.', 'jammed')", "jammed"),
        ("act", "raise TimeoutError('no reply')", "TimeoutError"),
        ("act", "raise asyncio.CancelledError", "CancelledError"),
        ("act", "sys.exit(0)", "SystemExit"),
        ("act", "input()", "EOFError"),
        ("read", "return {'count': numpy.int64(2)}", None),
        ("read", "return types.MappingProxyType({'count': 2})", None),
        ("read", "return None", "bad_result"),
        ("read", "return True", "bad_result"),
        ("read", "return {'count': 'two'}", "bad_result"),
        ("read", "return {'count': float('nan')}", "bad_result"),
        ("read", "return {'count': 10**5000}", "bad_result"),
        ("read", "return {'count': object()}", "bad_result"),
        ("read", "return {'count': 'x' * 2_000_000}", "bad_result"),
    ]
    source = "import numpy, types\ndef act(index): return globals()[f'case_{index}']()\nread = act\n"
    source += "".join(f"def case_{index}(): {case[1]}\n" for index, case in enumerate(cases))
    keys = {"input_schema": {"index": "integer"}}
    agent = project.write_files(source, act=keys, read=keys | COUNT).open_agent()
    for index, (skill, statement, code) in enumerate(cases):
        [call] = agent.call(skill, {"index": index}).calls
        assert (call.outcome, call.failure and call.failure.code) == ("failed" if code else "succeeded", code), (
            statement
        )


@pytest.mark.parametrize("keyword", ["def", "async def"])
def test_exception_reports_message_line_and_stage(project, keyword):
    source = f"""
        {keyword} act(context):
            context.send_feedback("closing", 0.5)
            raise ValueError("too wide")
        """
    failure = project.write_files(source, act={}).open_agent().call("act").calls[0].failure
    assert (failure.message, failure.stage) == ("ValueError: too wide (skills.py:16)", "closing")


def test_bad_result_makes_effects_unknown(project):
    keys = {"effects": {"holding": True}, "on_failure": {"holding": "unchanged"}}
    agent = project.write_files("def grasp(): return 'done'", HOLDING, grasp=keys).open_agent()
    result = agent.call("grasp")
    assert result.calls[0].failure.message == "skills:grasp returned 'done'. Return None, or raise an exception."
    assert "holding" not in agent.state()


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("def move(distanse): ...", "no keyword parameter for the input distance; did you mean distanse?"),
        ("def move(distance, speed): ...", "Its parameter speed is required. Add it to input_schema"),
        ("def move(distance, /): ...", "Its parameter distance is positional-only"),
        ("def move(distance: int): ...", "Its parameter distance is annotated int, but the input is float."),
        ("def move(distance) -> None: ...", "annotated to return None, but must return a mapping with count."),
        ("def move(distance): yield", "Its type is generator; expected a function or a py_trees behaviour."),
        ("move = 3", "Its type is int"),
        ("def moves(): ...", "has no attribute move; did you mean moves?"),
        ("import absent_driver", "ModuleNotFoundError: No module named 'absent_driver' (skills.py:13)"),
        ("def move(:", "SyntaxError: invalid syntax (skills.py:13)"),
        ("sys.exit('no device')", "SystemExit: no device"),
        ("os._exit(3)", "The process of the Python skills exited with code 3."),
    ],
)
def test_unusable_skill_fails_run_before_any_call(project, source, expected):
    drive = {"interface": {"type": "action", "name": "/drive"}}
    agent = project.write_files(source, drive=drive, move={"input_schema": {"distance": "number"}} | COUNT).open_agent()
    result = agent.run_tree({"sequence": [{"drive": {}}, {"move": {"distance": 1}}]})
    assert (result.status, list(result.calls)) == ("failed", [])
    assert expected in result.spoken_response


def test_annotations_are_checked_against_input_types(project):
    names = {"type": "list", "items": "string"}
    side = {"type": "string", "enum": ["left", "right"]}
    cases = [
        ("float", "integer", True),
        ("Annotated[float, 'm']", "number", True),
        ("'float'", "number", True),
        ("'Undefined'", "number", True),
        ("'a distance in m'", "number", True),
        ("Any", "pose", True),
        ("Pose", "pose", True),
        ("Mapping[str, float]", "pose", True),
        ("Sequence[str]", names, True),
        ("Literal['left', 'right']", side, True),
        ("Optional[str]", "optional_string", True),
        ("str", "optional_string", False),
        ("'str'", "number", False),
        ("list[int]", names, False),
        ("Literal['left']", side, False),
        ("pathlib.Path", "string", False),
    ]
    source = "from typing import *\nclass Pose(TypedDict): x: float\n"
    source += "".join(f"def case_{index}(value: {case[0]}): ...\n" for index, case in enumerate(cases))
    skills = {f"case_{index}": {"input_schema": {"value": case[1]}} for index, case in enumerate(cases)}
    agent = project.write_files(source, **skills).open_agent()
    values = {"integer": 1, "number": 1, "pose": {"x": 0, "y": 0}, str(names): ["a"]}
    for name, (annotation, declared, is_valid) in zip(skills, cases, strict=True):
        result = agent.call(name, {"value": values.get(str(declared), "left")})
        assert (result.ok, "is annotated" in result.spoken_response) == (is_valid, not is_valid), annotation


def test_failed_import_is_retried_by_next_run(project):
    agent = project.write_files("from driver import act", act={}).open_agent()
    assert not agent.call("act").ok
    (project.directory / "driver.py").write_text("def act(): ...")
    assert agent.call("act").ok


def test_same_named_modules_of_two_manifests_stay_apart(create_project, monkeypatch):
    manifests = []
    for count in (1, 2):
        project = create_project(str(count)).write_files(f"def read(): return {{'count': {count}}}", read=COUNT)
        monkeypatch.chdir(project.directory)
        monkeypatch.syspath_prepend(project.directory)
        manifests.append(load_manifest("robot.yaml"))
    with Agent(manifests[0]) as first, Agent(manifests[1]) as second:
        assert [agent.call("read").calls[0].outputs["count"] for agent in (first, second, first)] == [1, 2, 1]


def test_skills_share_module_state_and_event_loop(project):
    source = """
        import signal
        signal.signal(signal.SIGUSR1, print)  # Raises outside the main thread.
        loops = []
        async def store(): loops.append(asyncio.get_running_loop())
        async def read(): return {"count": loops.count(asyncio.get_running_loop())}
        """
    agent = project.write_files(source, store={}, read=COUNT).open_agent()
    assert agent.call("store").ok and agent.call("store").ok
    assert agent.call("read").calls[0].outputs == {"count": 2}


@pytest.mark.parametrize(
    ("interface", "expected"),
    [
        ({"name": "skills.move"}, "expected package.module:attribute"),
        ({"name": "../skills.py:move"}, "expected package.module:attribute"),
        ({"name": "__main__:move"}, "Move move to a module"),
        ({"name": "skills:move", "success": "done"}, "success applies only to a ROS interface"),
    ],
)
def test_invalid_python_interface_is_rejected_with_line(project, interface, expected):
    project.write_files("", move={"interface": {"type": "python"} | interface})
    with pytest.raises(InvalidError) as raised:
        load_manifest(project.manifest)
    [diagnostic] = raised.value.diagnostics
    assert expected in diagnostic.message and diagnostic.line == 5


def test_manifest_without_file_cannot_open_agent(project):
    document = load_manifest(project.write_files("", act={}).manifest).document
    with pytest.raises(AgentError, match="must be loaded from a file"):
        Agent(parse_manifest(document))
