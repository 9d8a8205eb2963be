robot: household
description: A mobile robot with one gripper, in a home of five rooms.
simulator: pyrobosim

types:
  place:
    - {name: dining, aliases: [dining room], phrase: the dining room}
    - kitchen
    - office
    - closet
    - {name: trash, aliases: [trash room], phrase: the trash room}
    - {name: table, aliases: [table_tabletop, tabletop, dining table], description: In the dining room.}
    - {name: desk, aliases: [desk_desktop, desktop], description: In the office.}
    - {name: fridge, aliases: [fridge_storage, refrigerator], description: In the kitchen.}
    - {name: pantry, aliases: [pantry_storage], description: In the kitchen.}
    - {name: bin, aliases: [bin_disposal, trash can, wastebasket], description: In the office.}
    - {name: dumpster, aliases: [dumpster_disposal], description: In the trash room.}
    - {name: charger, aliases: [charger_dock, dock, charging station], description: In the closet.}
  item:
    - {name: bread, aliases: [bread0, loaf], description: Kept in the pantry.}
    - {name: snacks, aliases: [snacks0, snack], description: Kept in the pantry.}
    - {name: soda, aliases: [soda0, drink], description: Kept in the fridge.}
    - {name: butter, aliases: [butter0], description: Kept in the fridge.}
    - {name: waste, aliases: [garbage, rubbish, litter], description: One piece on the desk and one in the bin.}

state:
  at: {type: place, initial: dining, description: Where the robot stands.}
  holding: {type: optional_item, initial: null, description: What is in the gripper.}
  seen:
    type: optional_item
    initial: null
    description: What the robot has just detected where it stands.
    phrase: I have seen {value} here
  open: {type: boolean, per: place, initial: true}
  kept_in:
    type: optional_place
    per: item
    initial: {bread: pantry, snacks: pantry, soda: fridge, butter: fridge, waste: null}
    description: Where to look first. Null once the item has been moved.
  battery: {type: number, min: 0, max: 100, units: "%", initial: 100, topic: /household/battery, max_age: 5}

skills:
  - name: navigate
    description: Go to a room, or up to a piece of furniture.
    phrase: go to {location}
    input_schema: {location: place}
    interface: &skill_server {type: action, name: /household/skill, encoding: json}
    preconditions: [battery > 0]
    effects: {at: $location, seen: null}
    on_failure: {seen: null}
    resources: [base, arm]
    timeout: 120

  - name: detect
    description: Look for an item where the robot stands. Fails if it is not there.
    phrase: look for {object}[ at {location}]
    input_schema:
      object: item
      location: {type: optional_place, enum: &surfaces [table, desk, fridge, pantry, bin, dumpster]}
    interface: *skill_server
    preconditions:
      - $location == null or at == $location
      - at in ['table', 'desk', 'fridge', 'pantry', 'bin', 'dumpster']
      - open[at]
    effects: {seen: $object}
    on_failure: {seen: null}
    resources: [base]
    timeout: 10

  - name: pick
    description: Pick up an item.
    phrase: pick up {object}[ from {location}]
    input_schema:
      object: item
      location: {type: optional_place, enum: *surfaces}
    interface: *skill_server
    preconditions:
      - holding == null
      - $location == null or at == $location
      # With no location named, this leads a plan to where the item is kept.
      - $location != null or kept_in[$object] == null or at == kept_in[$object] or seen == $object
      - seen == $object
    effects: {holding: $object, seen: null, "kept_in[$object]": null}
    on_failure: {holding: unchanged, seen: unchanged, "kept_in[$object]": unchanged}
    resources: [base, arm]
    timeout: 30

  - name: place
    description: Put the held item down on or in a piece of furniture.
    phrase: put {holding} down at {location}
    input_schema:
      location: {type: place, enum: *surfaces}
    interface: *skill_server
    preconditions: [holding != null, at == $location, "open[$location]"]
    effects: {holding: null}
    on_failure: {holding: unchanged}
    resources: [base, arm]
    timeout: 30

  - name: open
    description: Open a door or a lid, with an empty gripper.
    phrase: open {location}
    input_schema:
      location: &container {type: place, enum: [fridge, pantry, bin, dumpster]}
    interface: *skill_server
    preconditions: [holding == null, at == $location]
    effects: {"open[$location]": true}
    on_failure: {"open[$location]": unchanged}
    resources: [base, arm]
    timeout: 30

  - name: close
    description: Close a door or a lid, with an empty gripper.
    phrase: close {location}
    input_schema:
      location: *container
    interface: *skill_server
    preconditions: [holding == null, at == $location]
    effects: {"open[$location]": false, seen: null}
    on_failure: {"open[$location]": unchanged, seen: unchanged}
    resources: [base, arm]
    timeout: 30

  - name: charge
    description: Recharge the battery in full.
    phrase: recharge my battery
    interface: *skill_server
    preconditions: [at == 'charger']
    effects: {battery: 100}
    repeatable: true
    resources: [base]
    timeout: 600
