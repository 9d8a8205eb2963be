# Model-labelled. Written after the fleet's prompt and checks were final, and never tuned on.
#
# `events` are the expected [robot, call] pairs; a capital letter is any robot, and different letters are different robots.
# `*` is any robot. `order` pairs the indices of events that must run in turn. A mission with no events must be declined.
robots: [juno, milo, rex]
manifest: household

missions:
  - goal: Could milo head over to the office? And I'd like rex in the kitchen.
    events: [[milo, navigate office], [rex, navigate kitchen]]
  - goal: juno shuts the pantry and only then does rex drive to the closet
    events: [[juno, close pantry], [rex, navigate closet]]
    order: [[0, 1]]
  - goal: Get the butter and the snacks onto the desk.
    events: [["*", pick butter], ["*", place desk], ["*", pick snacks], ["*", place desk]]
  - goal: ok everybody into the office
    events: [[juno, navigate office], [milo, navigate office], [rex, navigate office]]
  - goal: rex is to grab the soda, but not until juno has reached the closet.
    events: [[rex, pick soda], [juno, navigate closet]]
    order: [[1, 0]]
  - goal: Apart from milo, the whole team should move to the kitchen.
    events: [[juno, navigate kitchen], [rex, navigate kitchen]]
  - goal: Whoever is free, close the refrigerator. Thanks!
    events: [["*", close fridge]]
  - goal: I want a pair of robots in the trash room
    events: [[A, navigate trash], [B, navigate trash]]
  - goal: milo fährt zum charger, danach fährt juno ins office.
    events: [[milo, navigate charger], [juno, navigate office]]
    order: [[0, 1]]
  - goal: Send otto to the kitchen.
  - goal: juno goes to the office and milo vacuums the carpet.
  - goal: I think rex left the fridge open this morning.

# Each record is `{state: VALUES}`, `{feedback: [SKILL, STAGE, PROGRESS]}` or `{result: [SKILL, OUTCOME, FAILURE]}`.
# `count` repeats it.
situations:
  - level: normal
    records: [{feedback: [navigate, driving, 0.1]}, {feedback: [navigate, driving, 0.7]}, {state: {battery: 96}}, {state: {battery: 93}}]
  - level: concern
    records: [{state: {battery: 24}}, {feedback: [navigate, driving, 0.3]}, {state: {battery: 11}}, {state: {battery: 4}}]
  - level: normal
    records: [{result: [detect, succeeded]}, {result: [pick, succeeded]}, {state: {holding: soda}}]
  - level: concern
    records: [{result: [pick, failed, The object slipped.], count: 3}, {result: [detect, succeeded]}]
  - level: normal
    records: [{feedback: [charge, charging, 0.2]}, {state: {battery: 18}}, {state: {battery: 47}}, {state: {battery: 81}}]
  - level: concern
    records: [{feedback: [navigate, driving, 0.2]}, {feedback: [navigate, driving, 0.52], count: 25}]
  - level: normal
    records: [{state: {set_speed: 0.3}}, {state: {set_speed: 0.6}}, {state: {set_mode: normal}}]
  - level: concern
    records: [{state: {motor_temperature: 48}}, {state: {motor_temperature: 77}}, {state: {motor_temperature: 104}}]
  - level: normal
    records: [{result: [navigate, succeeded], count: 3}, {state: {at: kitchen}}, {state: {at: office}}, {state: {at: closet}}]
  - level: concern
    records: [{state: {camera_ready: true}}, {state: {camera_ready: false}}, {result: [detect_object, timed_out]}]
  - level: normal
    records: [{feedback: [move_to, approaching, 0.4]}, {result: [move_to, succeeded]}, {state: {holding_object: false}}]
  - level: concern
    records: [{result: [close, succeeded]}, {result: [navigate, failed, No path to the office.]}]
