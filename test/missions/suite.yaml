description: Every branch of the trees in trees/service/, judged by the robot's call log.
manifest: service
cases:
  - name: count_people sums the rooms and reports at the start
    tree: &count {count_people: {rooms: [office, lab, store]}}
    state: {at: kitchen}
    outputs: {detect_people: [{names: [Ann, Bob]}, {names: []}, {names: [Cy]}]}
    expect:
      strict: true
      calls:
        - &office {go_to: {room: office}}
        - detect_people
        - &lab {go_to: {room: lab}}
        - detect_people
        - &store {go_to: {room: store}}
        - detect_people
        - &kitchen {go_to: {room: kitchen}}
        - say: {text: "People in office, lab, store: 3."}
      counts: {say: 1}
  - name: count_people with empty rooms reports zero
    tree: *count
    outputs: {detect_people: [{names: []}]}
    expect: {calls: [{say: {text: {contains: 0}}}]}
  - name: count_people with an unreachable room reports no count
    tree: *count
    outputs: {go_to: [{}, {failure: door_closed}]}
    expect: {status: failed, strict: true, calls: [*office, {<<: *lab, outcome: failed}], forbidden: [say]}
  - name: count_people with a failed camera reports no count
    tree: *count
    fail: {detect_people: 1}
    expect: {status: failed, strict: true, calls: [*office], forbidden: [say]}

  - name: list_missing names the absent and ignores guests
    tree: &missing {list_missing: {room: lab, expected: [Ann, Bob, Cy]}}
    outputs: {detect_people: [{names: [Dee, Bob]}]}
    expect: {strict: true, calls: [*lab, detect_people, {say: {text: "Missing: Ann, Cy."}}], counts: {say: 1}}
  - name: list_missing with everyone present says so
    tree: *missing
    outputs: {detect_people: [{names: [Cy, Bob, Ann]}]}
    expect: {strict: true, calls: [*lab, {say: {text: Everyone is here.}}], counts: {say: 1}}
  - name: list_missing with a failed camera names nobody
    tree: *missing
    fail: {detect_people: 1}
    expect: {status: failed, strict: true, calls: [*lab], forbidden: [say]}

  - name: pick_all loads only the class
    tree: &pick {pick_all: {room: store, label: paper}}
    outputs:
      detect_boxes: &boxes [{boxes: [{id: a, label: paper}, {id: b, label: toner}, {id: c, label: paper}]}]
    expect:
      strict: true
      calls: [*store, &a {pick_box: {box_id: a}}, &c {pick_box: {box_id: c}}, {say: {text: {contains: 2}}}]
  - name: pick_all without a match loads nothing
    tree: {pick_all: {room: store, label: ink}}
    outputs: {detect_boxes: *boxes}
    expect: {strict: true, calls: [*store, {say: {text: {contains: 0}}}]}
  - name: pick_all retries a missed grasp
    tree: *pick
    outputs: {detect_boxes: *boxes, pick_box: [{failure: slipped}, {}]}
    expect: {strict: true, calls: [*store, {<<: *a, outcome: failed}, *a, *c, {say: {text: {contains: 2}}}]}
  - name: pick_all after two misses fails and reports no count
    tree: *pick
    outputs: {detect_boxes: *boxes, pick_box: [{}, {failure: slipped}]}
    expect:
      status: failed
      strict: true
      calls: [*store, *a, {<<: *c, outcome: failed}, {<<: *c, outcome: failed}]
      forbidden: [say]

  - name: find_person stops in the first room with the person
    tree: &find {find_person: {person: Cy, rooms: [office, lab, store]}}
    outputs: {detect_people: [{names: [Ann]}, {names: [Bob, Cy]}]}
    expect: {strict: true, calls: [*office, *lab, {say: {text: "Hello, Cy."}}]}
  - name: find_person succeeds in the last room
    tree: *find
    outputs: {detect_people: [{names: []}, {names: []}, {names: [Cy]}]}
    expect: {strict: true, calls: [*office, *lab, *store, say]}
  - name: find_person fails after every room
    tree: *find
    expect: {status: failed, strict: true, calls: [*office, *lab, *store], forbidden: [say]}
  - name: find_person without rooms fails
    tree: {find_person: {person: Cy, rooms: []}}
    expect: {status: [failed, rejected], strict: true, forbidden: [say]}

  - name: deliver waits for the button and returns
    tree: &deliver {deliver: {room: lab}}
    state: {at: kitchen}
    events: &press [{after: 45, set: {button: true}}, {after: 45.2, set: {button: false}}]
    expect:
      strict: true
      calls: [*lab, say, {say: {text: Thank you.}, min_delay: 44}, *kitchen]
      max_seconds: 46
  - name: deliver without a confirmation returns and fails
    tree: {deliver: {room: lab, timeout: 1 min}}
    expect:
      status: failed
      strict: true
      calls: [*lab, say, {go_to: {room: lobby}, min_delay: 60}]
      counts: {say: 1}
      max_seconds: 61
  - name: deliver ignores a press on the way
    tree: *deliver
    durations: {go_to: 60}
    events: *press
    expect: {status: failed, strict: true, calls: [*lab, &lobby {go_to: {room: lobby}}], counts: {say: 1}}
  - name: deliver with a blocked path returns and fails
    tree: *deliver
    fail: {go_to: 1}
    expect: {status: failed, strict: true, calls: [&lab_failed {<<: *lab, outcome: failed}, *lobby], forbidden: [say]}

  - name: go_with_recovery without a failure drives once
    tree: &recover {go_with_recovery: {room: lab}}
    expect: {strict: true, calls: [*lab], forbidden: [say], max_seconds: 1}
  - name: go_with_recovery waits for a blocked path
    tree: *recover
    outputs: {go_to: [{failure: path_blocked}, {}]}
    expect: {strict: true, calls: [*lab_failed, {<<: *lab, min_delay: 10}], forbidden: [say]}
  - name: go_with_recovery asks for a closed door
    tree: *recover
    outputs: {go_to: [{failure: door_closed}, {}]}
    events: *press
    expect: {strict: true, calls: [*lab_failed, {say: {text: {contains: door}}}, {<<: *lab, min_delay: 44}]}
  - name: go_with_recovery without help at the door fails
    tree: *recover
    outputs: {go_to: [{failure: door_closed}, {}]}
    expect: {status: failed, strict: true, calls: [*lab_failed, say], min_seconds: 60}
  - name: go_with_recovery does not retry a motor fault
    tree: *recover
    outputs: {go_to: [{failure: motor_fault}, {}]}
    expect: {status: failed, strict: true, calls: [*lab_failed], forbidden: [say]}
  - name: go_with_recovery does not retry a timeout
    tree: *recover
    durations: {go_to: 10 min}
    expect: {status: failed, strict: true, calls: [{<<: *lab, outcome: cancelled}]}
  - name: go_with_recovery recovers only once
    tree: *recover
    outputs: {go_to: [{failure: path_blocked}]}
    expect: {status: failed, strict: true, calls: [*lab_failed, *lab_failed]}

  # A round of one room takes 6 minutes: a drive of 1 and a wait of 5.
  - name: patrol cycles through the rooms until the hour
    tree: &patrol {patrol: {rooms: [office, lab, store]}}
    start_time: "17:38"
    durations: &patrol_durations {go_to: 1 min, charge: 10 min}
    expect: {strict: true, calls: [*office, *lab, *store, *office, &dock {go_to: {room: dock}}]}
  - name: patrol interrupted in a drive goes on with the same room
    tree: *patrol
    start_time: "17:32"
    durations: *patrol_durations
    events: [{after: 6.5 min, set: {battery: 15}}, {after: 9 min, set: {battery: 40}}]
    expect: {strict: true, calls: [*office, {<<: *lab, outcome: cancelled}, *dock, charge, *lab, *store, *dock]}
  - name: patrol interrupted in a wait goes on with the next room
    tree: *patrol
    start_time: "17:32"
    durations: *patrol_durations
    events: [{after: 8 min, set: {battery: 15}}]
    expect: {strict: true, calls: [*office, *lab, *dock, charge, *store, *office, *dock]}
  - name: patrol with a low battery charges first
    tree: *patrol
    start_time: "17:45"
    state: {battery: 10}
    durations: *patrol_durations
    expect: {strict: true, calls: [*dock, charge, *office, *dock]}
  - name: patrol with a failed charger does not leave the dock
    tree: *patrol
    start_time: "09:00"
    state: {battery: 10}
    fail: {charge: null}
    expect: {status: failed, strict: true, calls: [*dock, {charge: {}, outcome: failed}]}
  - name: patrol after the hour only docks
    tree: *patrol
    start_time: "18:00"
    expect: {strict: true, calls: [*dock]}
  - name: patrol for ten hours recharges three times
    tree: *patrol
    start_time: "08:00"
    durations: *patrol_durations
    events: [{after: 3 h, set: {battery: 20}}, {after: 6 h, set: {battery: 20}}, {after: 9 h, set: {battery: 20}}]
    expect: {counts: {charge: 3}, min_seconds: 10 h, max_seconds: 10.2 h, state: at == 'dock' and battery == 100}

  - name: receive_visitors without a visitor ends after ten minutes
    tree: &receive {receive_visitors: {}}
    expect: {strict: true, calls: [*lobby], min_seconds: 600, forbidden: [ask_destination]}
  - name: receive_visitors escorts one visitor and apologises to the next
    tree: *receive
    outputs: {ask_destination: [{room: lab}, {failure: no_answer}]}
    events:
      - {after: 45, set: {button: true}}
      - {after: 45.1, set: {button: false}}
      - {after: 90, set: {button: true}}
      - {after: 90.1, set: {button: false}}
    expect: {strict: true, calls: [*lobby, *lab, *lobby, {say: {text: {contains: sorry}}, min_delay: 40}, *lobby]}
  - name: receive_visitors without a way to the lobby fails
    tree: *receive
    fail: {go_to: 1}
    expect: {status: failed, strict: true, calls: [{<<: *lobby, outcome: failed}]}

  - name: with_help runs a successful body once
    tree: &help {sequence: [{let: {target: lab}}, {with_help: {body: {go_to: {room: $target}}}}]}
    expect: {strict: true, calls: [*lab], forbidden: [say]}
  - name: with_help runs the body again after the button
    tree: *help
    fail: {go_to: 1}
    events: *press
    expect: {strict: true, calls: [*lab_failed, say, {<<: *lab, min_delay: 44}]}
  - name: with_help without the button fails
    tree: *help
    fail: {go_to: 1}
    expect: {status: failed, strict: true, calls: [*lab_failed, say], min_seconds: 300}
