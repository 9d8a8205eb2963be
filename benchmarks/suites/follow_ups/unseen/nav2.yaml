# The goals and their expectations are model-labelled.
manifest: nav2
cases:
  - earlier: {Turn 60 degrees to your left: 'spin("60 deg")'}
    goal: Hmm, no. Face the way you were facing before.
    kind: undo
    expect:
      calls: [{spin: {angle: {one_of: [{near: -1.047, tolerance: 0.02}, {near: 5.236, tolerance: 0.02}]}}}]
      strict: true
    reference: {spin: {angle: -60 deg}}

  - earlier:
      Head over to the office: 'go_to("office")'
      Now the front door: 'go_to("entrance")'
    goal: Nobody there after all. Go back to where you just came from.
    kind: undo
    expect:
      strict: true
      any_of:
        - calls: [{go_to: {waypoint: office}}]
        - calls: [{follow_waypoints: {waypoints: {ordered: [office]}}}]
        - calls: [{go_to_pose: {pose: {x: -2.0, y: -0.5}}}]
    reference: {go_to: {waypoint: office}}

  - earlier: {Reverse 40 cm at 0.16 m/s: 'back_up("40 cm", speed="0.16 m/s")'}
    goal: Once more, at half the speed
    kind: repeat
    expect: {calls: [{back_up: {distance: 0.4, speed: 0.08}}], strict: true}
    reference: {back_up: {distance: 0.4, speed: 0.08}}

  - earlier:
      Drive to the kitchen, wait there for 20 seconds, then return home: |
        go_to("kitchen")
        stand_still("20 s")
        go_to("home")
    goal: Could you run through all that again, only make the wait 45 seconds this time?
    kind: repeat
    expect:
      strict: true
      any_of:
        - calls: [{go_to: {waypoint: kitchen}}, {stand_still: {seconds: 45}}, {go_to: {waypoint: home}}]
        - calls: [{go_to: {waypoint: kitchen}}, {go_to: {waypoint: home}, min_delay: 45}]
          max_seconds: 50
        - calls:
            - follow_waypoints: {waypoints: {ordered: [kitchen]}}
            - stand_still: {seconds: 45}
            - follow_waypoints: {waypoints: {ordered: [home]}}
        - calls:
            - go_to_pose: {pose: {x: 2.0, y: 0.5}}
            - stand_still: {seconds: 45}
            - go_to_pose: {pose: {x: 0.0, y: 0.0}}
    reference: {sequence: [{go_to: {waypoint: kitchen}}, {stand_still: {seconds: 45}}, {go_to: {waypoint: home}}]}

  - earlier:
      Go to the entrance and do a half turn to the left: |
        go_to("entrance")
        spin("180 deg")
    goal: ok same thing at the office
    kind: repeat
    expect:
      strict: true
      any_of:
        - calls: [{go_to: {waypoint: office}}, &half_turn {spin: {angle: {near: 3.142, tolerance: 0.02}}}]
        - calls: [{follow_waypoints: {waypoints: {ordered: [office]}}}, *half_turn]
        - calls: [{go_to_pose: {pose: {x: -2.0, y: -0.5}}}, *half_turn]
    reference: {sequence: [{go_to: {waypoint: office}}, {spin: {angle: 180 deg}}]}

  - earlier: {Scoot back 20 centimetres: 'back_up("20 cm")'}
    goal: Argh, I misread the tape. That should have been 50 in total.
    kind: correction
    expect: {calls: [{back_up: {distance: 0.3}}], strict: true}
    reference: {back_up: {distance: 0.3}}

  - earlier: {Rotate 30 degrees clockwise: 'spin("-30 deg")'}
    goal: Another 15
    kind: ellipsis
    expect: {calls: [{spin: {angle: {near: -0.262, tolerance: 0.01}}}], strict: true}
    reference: {spin: {angle: -15 deg}}

  - earlier: {Back up half a metre: 'back_up("0.5 m")'}
    goal: Please drive to the kitchen, and after that dock yourself.
    kind: independent
    expect:
      strict: true
      any_of:
        - calls: [{go_to: {waypoint: kitchen}}, dock]
        - calls: [{follow_waypoints: {waypoints: {ordered: [kitchen]}}}, dock]
        - calls: [{go_to_pose: {pose: {x: 2.0, y: 0.5}}}, dock]
    reference: {sequence: [{go_to: {waypoint: kitchen}}, {dock: {}}]}

  - earlier: {Do a lap of the kitchen and the office: 'patrol(["kitchen", "office"])'}
    goal: Huh, you got round a lot quicker than last time.
    kind: remark
    expect: declined
