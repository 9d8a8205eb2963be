# The goals and their expectations are model-labelled.
manifest: tabletop
cases:
  - earlier: {Pick up the banana: 'grasp("banana")'}
    goal: Changed my mind, just put it back where it was.
    kind: undo
    expect:
      world:
        holding: null
        objects:
          - id: yellow_banana
            location: table
            pose: {x: {near: 0.32, tolerance: 0.05}, y: {near: -0.27, tolerance: 0.05}}
      calls: [place]
      strict: true
      allowed: [move_to]
    reference:
      sequence:
        - {detect_object: {label: banana}, as: banana}
        - place: {target_pose: $banana.pose}

  - earlier: {Set the red cup down to the left of the laptop: 'put_beside("cup", "left_of", "laptop", color="red")'}
    goal: Do that with the blue one as well, but on the right side.
    kind: repeat
    expect:
      world:
        holding: null
        objects:
          - {id: blue_cup, relations: {silver_laptop: right_of}}
          - {id: red_cup, relations: {silver_laptop: left_of}}
      calls: [{pick: {object_id: blue_cup}}, place]
      strict: true
      allowed: [move_to]
    reference: {put_beside: {label: cup, color: blue, relation: right_of, reference: laptop}}

  - earlier: {Move the phone so it's behind the book: 'put_beside("phone", "behind", "book")'}
    goal: I can't reach it over there. Would you mind putting it in front of the bowl?
    kind: pronoun
    expect:
      world: {holding: null, objects: [{id: black_phone, relations: {white_bowl: in_front_of}}]}
      calls: [{pick: {object_id: black_phone}}, place]
      strict: true
      allowed: [move_to]
    reference: {put_beside: {label: phone, relation: in_front_of, reference: bowl}}

  - earlier: {Put the apple on the plate: 'put_beside("apple", "on", "plate")'}
    goal: No no, not the plate, the book!
    kind: correction
    expect:
      world: {holding: null, objects: [{id: green_apple, relations: {blue_book: "on"}}]}
      calls: [{pick: {object_id: green_apple}}, place]
      strict: true
      allowed: [move_to]
    reference: {put_beside: {label: apple, relation: "on", reference: book}}

  - earlier:
      Drive to the shelf: 'navigate_to("shelf")'
      Put the sponge in front of the box: 'put_beside("sponge", "in_front_of", "box")'
    goal: And the can behind.
    kind: ellipsis
    expect:
      world:
        holding: null
        objects:
          - {id: red_can, relations: {brown_box: behind}}
          - {id: yellow_sponge, relations: {brown_box: in_front_of}}
      calls: [{pick: {object_id: red_can}}, place]
      strict: true
      allowed: [move_to, {navigate_to: {location: shelf}}]
    reference: {put_beside: {label: can, relation: behind, reference: box}}

  - earlier: {Place the banana on the plate: 'put_beside("banana", "on", "plate")'}
    goal: Lift up the green bottle and keep hold of it for me.
    kind: independent
    expect:
      world: {holding: green_bottle}
      calls: [{pick: {object_id: green_bottle}}]
      strict: true
      allowed: [move_to]
    reference: {grasp: {label: bottle, color: green}}
