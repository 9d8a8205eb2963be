# The goals and their expectations are model-labelled.
manifest: nav2
cases:
  - earlier: {Back up half a metre at 0.2 m/s: 'back_up("0.5 m", speed="0.2 m/s")'}
    goal: Again, but slower
    expect: {calls: [{back_up: {distance: 0.5, speed: {min: 0.05, max: 0.19}}}], strict: true}
    reference: {back_up: {distance: 0.5, speed: 0.1}}
  - earlier: {Reverse 30 cm: 'back_up("30 cm")'}
    goal: once more, a bit faster
    expect: {calls: [{back_up: {distance: 0.3, speed: {min: 0.11, max: 0.25}}}], strict: true}
    reference: {back_up: {distance: 0.3, speed: 0.15}}
  - earlier: {Turn left 90 degrees: 'spin("90 deg")'}
    goal: undo that
    expect: {calls: [{spin: {angle: {min: -1.58, max: -1.56}}}], strict: true}
    reference: {spin: {angle: -1.5708}}
  - earlier: {Go to the kitchen: 'go_to("kitchen")', Go to the office: 'go_to("office")'}
    goal: now go back
    expect: {calls: [{go_to: {waypoint: kitchen}}], strict: true}
    reference: {go_to: {waypoint: kitchen}}
  - earlier: {Visit the office and then the entrance: "go_to(\"office\")\ngo_to(\"entrance\")"}
    goal: do that again
    expect: {calls: [{go_to: {waypoint: office}}, {go_to: {waypoint: entrance}}], strict: true}
    reference: {sequence: [{go_to: {waypoint: office}}, {go_to: {waypoint: entrance}}]}
  - earlier: {Back up 20 cm: 'back_up("20 cm")'}
    goal: twice as far this time
    expect: {calls: [{back_up: {distance: 0.4}}], strict: true}
    reference: {back_up: {distance: 0.4}}
