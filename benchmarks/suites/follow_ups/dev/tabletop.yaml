# The goals and their expectations are model-labelled.
manifest: tabletop
cases:
  - earlier: {Pick up the banana: 'grasp("banana")'}
    goal: Now put it back
    expect: {calls: [{place: {target_pose: {x: {near: 0.32, tolerance: 0.03}, y: {near: -0.27, tolerance: 0.03}}}}], counts: {pick: 0}}
    reference: {place: {target_pose: {x: 0.32, y: -0.27}}}
  - earlier: {Pick up the red cup and put it to the right of the laptop: 'put_beside("cup", "right_of", "laptop", color="red")'}
    goal: now put it back
    expect: {calls: [pick, {place: {target_pose: {x: {near: 0.32, tolerance: 0.03}, y: {near: 0.27, tolerance: 0.03}}}}], counts: {place: 1}}
    reference: {sequence: [{grasp: {label: cup, color: red}}, {place: {target_pose: {x: 0.32, y: 0.27}}}]}
  - earlier: {"Move the gripper to x 0.5, y 0.1 at 0.4 m/s": 'move_to({"x": 0.5, "y": 0.1}, speed="0.4 m/s")'}
    goal: again, but slower
    expect: {calls: [{move_to: {target_pose: {x: 0.5, y: 0.1}, speed: {min: 0.01, max: 0.39}}}], strict: true}
    reference: {move_to: {target_pose: {x: 0.5, y: 0.1}, speed: 0.2}}
  - earlier: {Pick up the phone: 'grasp("phone")'}
    goal: put it left of the book
    expect: {calls: [{place: {relation: left_of}}], counts: {pick: 0}}
    reference: {sequence: [{detect_object: {label: book}, as: book}, {place: {reference_object_id: $book.object_id, relation: left_of}}]}
  - earlier: {Drive to the shelf: 'navigate_to("shelf")'}
    goal: and now the dock
    expect: {calls: [{navigate_to: {location: dock}}], strict: true}
    reference: {navigate_to: {location: dock}}
