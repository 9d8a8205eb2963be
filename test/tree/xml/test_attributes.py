"""Every attribute and all text in XML is either applied or rejected."""

import pytest

from bt_agent.agent import Agent
from bt_agent.diagnostics import InvalidError
from bt_agent.safety.validator import validate
from bt_agent.tree.files import load_tree, save_tree
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.formats.serialiser import serialise_tree
from test.support.xml_text import parse_xml

SUBTREES = """<BehaviorTree ID="Say"><use text="{words}"/></BehaviorTree>
<TreeNodesModel><SubTree ID="Say"><input_port name="words" default="hello"/></SubTree></TreeNodesModel>"""


def build_xml(body):
    main = f'<BehaviorTree ID="Main">\n<Sequence>{body}</Sequence></BehaviorTree>'
    return f'<root BTCPP_format="4" main_tree_to_execute="Main">\n{main}\n{SUBTREES}</root>'


@pytest.mark.parametrize(
    ("body", "expected_calls"),
    [
        ('<a _onlyIf="ready"/><b _onlyIf="!ready"/><c/>', "a c"),
        ('<Fallback><a _onlyIf="!ready"/><b _onlyIf="ready"/><c/></Fallback>', "b"),
        ('<SubTree ID="Say" _onlyIf="!ready"/><c/>', "c"),
        ('<a _onlyIf="ready" _skipIf="ready"/><c/>', "c"),
        ('<Fallback><a _onlyIf="!ready" _successIf="ready"/><b/></Fallback><c/>', "c"),
        # Only `_while` is evaluated again.
        ('<Sequence _onlyIf="ready"><unready/><a/></Sequence><c/>', "unready a c"),
        ('<Script code="v:=1"/><use amount="{v}" _onStart="v:=2"/><use amount="{v}"/>', "use(2) use(2)"),
        ('<Script code="v:=1"/><a _skipIf="v==2" _onStart="v:=2"/><use amount="{v}"/>', "a use(2)"),
        ('<Script code="v:=1"/><a _onlyIf="!ready" _onStart="v:=2"/><use amount="{v}"/>', "use(1)"),
        ('<Script code="v:=1"/><a _successIf="ready" _onStart="v:=2"/><use amount="{v}"/>', "use(1)"),
        ('<Fallback><a _onlyIf="!ready" _onStart="v:=2"/><b/></Fallback>', "b"),
        ("""<SubTree ID="Say" words="{v}" _onStart="v:='hi'"/><use text="{v}"/>""", "use(hi) use(hi)"),
        (
            (
                '<Repeat num_cycles="2"><Sequence _onStart="v:=1"><use amount="{v}"/><Script code="v:=2"/></Sequence>'
                '</Repeat><use amount="{v}"/>'
            ),
            "use(1) use(1) use(2)",
        ),
        (
            (
                '<Script code="v:=1"/><Repeat num_cycles="2">'
                '<Sequence><a _onlyIf="v==1" _onStart="v:=2"/><b/></Sequence></Repeat>'
            ),
            "a b b",
        ),
        ('<Script code="v:=1"/><Sequence _while="v==1"><a/><Script code="v:=2"/><b/></Sequence><c/>', "a c"),
        (
            (
                '<Script code="v:=1"/><WhileDoElse><ScriptCondition code="v==1"/>'
                '<Sequence><a/><Script code="v:=2"/><b/></Sequence><c/></WhileDoElse>'
            ),
            "a c",
        ),
        ('<a _onlyIf="" _onStart=" " _uid="3" _fullpath="a::3"/>', "a"),
    ],
)
def test_precondition_scripts_select_expected_calls(manifest, simulate_tree, body, expected_calls):
    tree = parse_xml(build_xml(body), manifest=manifest)
    assert validate(tree, manifest).ok
    outcome = simulate_tree(tree)
    calls = [call.skill + "".join(f"({value})" for value in call.args.values()) for call in outcome.calls]
    assert (outcome.status, " ".join(calls)) == ("succeeded", expected_calls)


@pytest.mark.parametrize(("battery", "expected_skills"), [(0.9, ["stand_still"]), (0.1, ["stand_still", "back_up"])])
def test_only_if_on_subtree_follows_sensed_state(tmp_path, battery, expected_skills):
    (path := tmp_path / "tree.xml").write_text(
        """<root BTCPP_format="4" main_tree_to_execute="Main">
          <BehaviorTree ID="Main">
            <Sequence><stand_still seconds="1"/><SubTree ID="Reverse" _onlyIf="battery &lt; 0.2"/></Sequence>
          </BehaviorTree>
          <BehaviorTree ID="Reverse"><back_up distance="0.3"/></BehaviorTree>
        </root>"""
    )
    with Agent("nav2", state={"battery": battery}) as agent:
        result = agent.run_tree(path)
    assert (result.status, [call.skill for call in result.calls]) == ("succeeded", expected_skills)


@pytest.mark.parametrize(
    ("document", "line", "message"),
    [
        (build_xml('<a _onlyif="ready"/>'), 3, "unknown attribute _onlyif; did you mean _onlyIf?"),
        (build_xml('<SubTree ID="Say" _unless="ready"/>'), 3, "unknown attribute _unless"),
        (build_xml('<SubTree ID="library_tree" _unless="ready"/>'), 3, "unknown attribute _unless"),
        (build_xml('<SubTree ID="Say" _args="{}"/>'), 3, "unknown attribute _args"),
        (build_xml('<Sleep msec="1" _as="x"/>'), 3, "unknown attribute _as"),
        (build_xml('<a _autoremap="true"/>'), 3, "unknown attribute _autoremap"),
        (build_xml('<a _onStart="v +="/>'), 3, "but found the end"),
        (build_xml('<Inverter><a _onlyIf="ready"/></Inverter>'), 3, "may be skipped"),
        (build_xml('<Fallback><a _onlyIf="ready"/></Fallback>'), 3, "may be skipped"),
        (build_xml('<Repeat num_cycles="2"><RunOnce _onStart="v:=1"><a/></RunOnce></Repeat>'), 3, "have _onStart"),
        (build_xml('<use ID="cup"/>'), 3, "has the attribute ID, which is not a port"),
        (build_xml("<use>hello</use>"), 3, "'hello' inside <use>"),
        (build_xml('<a/> use amount="1"/>'), 3, "after <a>"),
        (build_xml('<SubTree ID="Say" word="bye"/>'), 3, "did you mean words?"),
        (build_xml('<SubTree ID="Say" words="bye" __shared_blackboard="1"/>'), 3, "remaps words, which has no effect"),
        (build_xml("<a/>").replace('ID="Main"', 'ID="Main" _onlyIf="ready"'), 2, "unknown attribute _onlyIf"),
        (build_xml("<a/>").replace("BTCPP_format", "BTCPP_Format"), 1, "did you mean BTCPP_format?"),
        ('<root><include path="other.xml"><BehaviorTree/></include></root>', 1, "cannot have children"),
    ],
    ids=lambda value: "" if str(value).startswith("<root") else None,
)
def test_unsupported_content_is_rejected_with_its_line(document, line, message):
    with pytest.raises(InvalidError) as error:
        parse_xml(document)
    (diagnostic,) = error.value.diagnostics
    assert (diagnostic.code, diagnostic.line) == ("syntax", line)
    assert message in diagnostic.message


@pytest.mark.parametrize(
    "node",
    [
        {"check": "known(mode) and not known(ready)"},
        {"if": {"condition": "known(mode)", "then": {"a": {}}, "else": {"b": {}}}},
        {"use": {"spot": {"x": 1, "y": -2.5, "z": 0.1, "roll": 3.14159, "pitch": -0.5, "yaw": 1e-9, "frame": "map"}}},
    ],
)
def test_known_and_full_orientation_round_trip_unchanged(manifest, tmp_path, node):
    save_tree(tree := parse_tree(node), path := tmp_path / "tree.xml")
    assert serialise_tree(load_tree(path)) == serialise_tree(load_tree(path, manifest)) == serialise_tree(tree)
