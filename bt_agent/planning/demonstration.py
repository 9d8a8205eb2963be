"""An invented robot, whose examples show the embedded model how people word goals.

Generated examples cannot have such wording, as code knows no sentence for an arbitrary skill. The robot resembles no
common one, since a small model would write a similar function's name in place of its own robot's. Each sign and each
truth value occurs both ways, so that neither is copied.
"""

ROBOT = """\
Robot:
A harbour crane.

Names:
hatch: "bow", "stern"

Variables:
tide_rising: bool
barge_moored: bool
beacon: 0..100 %

Functions:
hoist(height: -20..20 m)  # Negative lowers the hook.
slew(angle: -180..180 deg)  # Positive is left.
seal(hatch: hatch, sealed: bool)
toot()
sound_depth() -> depth: float m
daub(colour: "red"|"blue"|"grey", coat: "thin"|"thick" = "thin", gloss: bool = False)
hail(text: str)  # Tell the crew.
beacon(value: 0..100 %)"""

# Each goal, with its program.
EXAMPLES = {
    "um hook down seven feet and then like a quarter turn left": 'hoist("-7 ft")\nslew(90)',
    "the beacon is really bright": "pass",
    "Toot twice, then after half an hour beacon off.": 'for _ in range(2):\n    toot()\nwait("30 min")\nbeacon(0)',
    "when the tide stops rising shut both hatches and let us know": (
        'wait_until(not tide_rising)\nseal("bow", True)\nseal("stern", True)\nhail("The hatches are shut.")'
    ),
    "Swing the hook into that man.": 'refuse("That could hurt someone.")',
    "If it's shallower than 80 cm, toot. If not, go up ninety metres.": (
        'result = sound_depth()\nif result.depth < "80 cm":\n    toot()\nelse:\n    hoist("90 m")'
    ),
    "dim the beacon by twenty no sorry thirty percent": "beacon(beacon - 30)",
    "We are 6 on board and sail at 9! Could we have red or blue, either is fine, and then a thick gloss coat of grey?\n"
    '(colour "red", colour "blue", coat "thick", colour "grey")': 'daub("red")\ndaub("grey", coat="thick", gloss=True)',
    'No red for us today, thanks, and no blue either.\n(colour "red", colour "blue")': "pass",
    "every 20 minutes sound the depth": 'schedule_every("20 min")\nsound_depth()',
    "beacon full tomorrow at 6 pm": 'schedule_at("tomorrow 6 pm")\nbeacon(100)',
    "Can you do the usual?": 'clarify("What should I do?")',
    "Every weekday at 7:30 am toot.": 'schedule_every("weekday 7:30 am")\ntoot()',
    "where's the hook": "answer()",
    "Öffne die Bugluke, außer wenn der Kahn festgemacht ist.": 'if not barge_moored:\n    seal("bow", False)',
    'Please don\'t open the stern hatch.\n(hatch "stern")': "pass",
    "Never mind the hook. Once the barge is moored, 40 degrees right.": "wait_until(barge_moored)\nslew(-40)",
}
