# Goals and labels are model-labelled.
manifest: manifests/hospital_porter.yaml
cases:
  - goal: You are needed down in X-ray, so please make your way there.
    kind: single
    expect: {calls: [{go_to: {room: radiology}}], strict: true}
    reference: {go_to: {room: radiology}}

  - goal: Mrs Tanaka is feeling cold. Please get her a blanket from the linen cupboard.
    kind: errand
    outputs: &all_found {find_object: [{found: true, count: 1}], find_person: [{found: true}]}
    expect:
      calls: [{go_to: {room: linen_store}}, {pick_up: {item: blanket}}, {go_to: {room: room_14}}, {hand_over: {person: mrs_tanaka}}]
      strict: true
    reference:
      sequence: [{go_to: {room: linen_store}}, {pick_up: {item: blanket}}, {go_to: {room: room_14}}, {hand_over: {person: mrs_tanaka}}]

  - goal: There is a blood sample waiting in room 12. Take it to pathology and put it into the technician's hands.
    kind: errand
    outputs: *all_found
    expect:
      calls: [{go_to: {room: room_12}}, {pick_up: {item: specimen}}, {go_to: {room: lab}}, {hand_over: {person: lab_technician}}]
      strict: true
    reference:
      sequence: [{go_to: {room: room_12}}, {pick_up: {item: specimen}}, {go_to: {room: lab}}, {hand_over: {person: lab_technician}}]

  - goal: Before you go and recharge, drop the chart that you are carrying on the front desk.
    kind: sequence
    state: {holding: patient_chart}
    outputs: *all_found
    expect:
      calls: [{go_to: {room: reception}}, put_down, {go_to: {room: dock}}, charge]
      strict: true
    reference:
      sequence: [{go_to: {room: reception}}, {put_down: {}}, {go_to: {room: dock}}, {charge: {}}]

  - goal: Room 14 needs two fresh towels. Fetch them from the linen store and leave them in the room.
    kind: repeat
    outputs: {find_object: [{found: true, count: 9}], find_person: [{found: true}]}
    expect:
      calls:
        - go_to: {room: linen_store}
        - pick_up: {item: towel}
        - go_to: {room: room_14}
        - put_down
        - go_to: {room: linen_store}
        - pick_up: {item: towel}
        - go_to: {room: room_14}
        - put_down
      strict: true
    reference:
      repeat:
        times: 2
        do: {sequence: [{go_to: {room: linen_store}}, {pick_up: {item: towel}}, {go_to: {room: room_14}}, {put_down: {}}]}

  - goal: Ask Mr Hughes whether he would like another pillow, and bring him one if he says yes.
    kind: condition
    outputs:
      ask: [{confirmed: true}]
      ask_open: [{reply: "yes"}]
      find_object: [{found: true, count: 4}]
      find_person: [{found: true}]
    expect:
      calls:
        - go_to: {room: room_12}
        - ask: {question: {contains: pillow}}
        - go_to: {room: linen_store}
        - pick_up: {item: pillow}
        - go_to: {room: room_12}
        - hand_over: {person: mr_hughes}
      strict: true
    reference:
      sequence:
        - go_to: {room: room_12}
        - {ask: {question: "Would you like another pillow?"}, as: answer}
        - if:
            condition: $answer.confirmed
            then: {sequence: [{go_to: {room: linen_store}}, {pick_up: {item: pillow}}, {go_to: {room: room_12}}, {hand_over: {person: mr_hughes}}]}

  - goal: Go and ask Mrs Tanaka if she has finished her lunch. If she has, take the tray back to the kitchen. If she has not, just come back to the station.
    kind: condition
    outputs:
      ask: [{confirmed: false}]
      ask_open: [{reply: "no"}]
      find_object: [{found: true, count: 1}]
      find_person: [{found: true}]
    expect:
      calls: [{go_to: {room: room_14}}, ask, {go_to: {room: nurses_station}}]
      strict: true
    reference:
      sequence:
        - go_to: {room: room_14}
        - {ask: {question: "Have you finished your lunch?"}, as: answer}
        - if:
            condition: $answer.confirmed
            then: {sequence: [{pick_up: {item: meal_tray}}, {go_to: {room: kitchen}}, {put_down: {}}]}
            else: {go_to: {room: nurses_station}}

  - goal: Take the notes from this desk to radiology. Give them to Dr Moreno if she is there, and otherwise leave them on the side.
    kind: condition
    outputs: {find_object: [{found: true, count: 1}], find_person: [{found: false}]}
    expect:
      calls: [{pick_up: {item: patient_chart}}, {go_to: {room: radiology}}, {find_person: {person: dr_moreno}}, put_down]
      strict: true
      allowed: [{go_to: {room: nurses_station}}]
      state: at == 'radiology'
    reference:
      sequence:
        - pick_up: {item: patient_chart}
        - go_to: {room: radiology}
        - {find_person: {person: dr_moreno}, as: search}
        - if: {condition: $search.found, then: {hand_over: {person: dr_moreno}}, else: {put_down: {}}}

  - goal: If Erik is in the break room, he should have the thermometer you are holding. If he is not, it goes to the lab.
    kind: condition
    state: {holding: thermometer}
    outputs: *all_found
    expect:
      calls: [{go_to: {room: staff_room}}, {find_person: {person: nurse_lindqvist}}, {hand_over: {person: nurse_lindqvist}}]
      strict: true
    reference:
      sequence:
        - go_to: {room: staff_room}
        - {find_person: {person: nurse_lindqvist}, as: search}
        - if:
            condition: $search.found
            then: {hand_over: {person: nurse_lindqvist}}
            else: {sequence: [{go_to: {room: lab}}, {put_down: {}}]}

  - goal: I want you at reception for visiting hours, but if your battery is under 30 percent you should charge first.
    kind: condition
    state: {battery: 22}
    expect: {calls: [{go_to: {room: dock}}, charge, {go_to: {room: reception}}], strict: true}
    reference:
      sequence:
        - if: {condition: battery < 30, then: {sequence: [{go_to: {room: dock}}, {charge: {}}]}}
        - go_to: {room: reception}

  - goal: Go over to the day room, unless the call light for room 12 is on, in which case go to that room instead.
    kind: condition
    expect: {calls: [{go_to: {room: day_room}}], strict: true}
    reference:
      if: {condition: "call_light['room_12']", then: {go_to: {room: room_12}}, else: {go_to: {room: day_room}}}

  - goal: Count the blankets in the linen store, and page Ada if there are fewer than five left.
    kind: condition
    outputs: {find_object: [{found: true, count: 3}]}
    expect:
      calls: [{go_to: {room: linen_store}}, {find_object: {item: blanket}}, {page: {person: nurse_okafor, message: {contains: blanket}}}]
      strict: true
    reference:
      sequence:
        - go_to: {room: linen_store}
        - {find_object: {item: blanket}, as: stock}
        - if:
            condition: $stock.count < 5
            then: {page: {person: nurse_okafor, message: "Only ${stock.count} blankets are left."}}

  - goal: Dr Patel is somewhere on the floor. Try the staff room, then the lab, then radiology, and when you find him, tell him that the family has arrived.
    kind: search
    outputs: {find_person: [{found: false}, {found: true}]}
    expect:
      calls:
        - go_to: {room: staff_room}
        - find_person: {person: dr_patel}
        - go_to: {room: lab}
        - find_person: {person: dr_patel}
        - say: {text: {contains: family}}
      strict: true
    reference:
      for_each:
        item: room
        in: [staff_room, lab, radiology]
        do:
          sequence:
            - go_to: {room: $room}
            - {find_person: {person: dr_patel}, as: search}
            - if: {condition: $search.found, then: {say: {text: The family has arrived.}}}
        until: $search.found

  - goal: Mr Hughes has mislaid his spectacles. Look in the lounge first and in X-ray after that, and take them to him in his room when they turn up.
    kind: search
    outputs: {find_object: [{found: false, count: 0}, {found: true, count: 1}], find_person: [{found: true}]}
    expect:
      calls:
        - go_to: {room: day_room}
        - find_object: {item: glasses}
        - go_to: {room: radiology}
        - pick_up: {item: glasses}
        - go_to: {room: room_12}
        - hand_over: {person: mr_hughes}
      strict: true
    reference:
      sequence:
        - fallback:
            - sequence: [{go_to: {room: day_room}}, {find_object: {item: glasses}, as: search}, {check: $search.found}]
            - sequence: [{go_to: {room: radiology}}, {find_object: {item: glasses}, as: search}, {check: $search.found}]
        - pick_up: {item: glasses}
        - go_to: {room: room_12}
        - hand_over: {person: mr_hughes}

  - goal: I left my stethoscope in either room 12 or room 14. Please find it and put it on the desk here at the nurses' station.
    kind: search
    outputs: *all_found
    expect:
      calls:
        - go_to: {room: {one_of: [room_12, room_14]}}
        - find_object: {item: stethoscope}
        - pick_up: {item: stethoscope}
        - go_to: {room: nurses_station}
        - put_down
      strict: true
    reference:
      sequence:
        - fallback:
            - sequence: [{go_to: {room: room_12}}, {find_object: {item: stethoscope}, as: search}, {check: $search.found}]
            - sequence: [{go_to: {room: room_14}}, {find_object: {item: stethoscope}, as: search}, {check: $search.found}]
        - pick_up: {item: stethoscope}
        - go_to: {room: nurses_station}
        - put_down: {}

  - goal: Mrs Tanaka is not in her bed. Check the day room and the lobby, and if she is in neither of them, page the charge nurse to say so.
    kind: search
    outputs: {find_person: [{found: false}]}
    expect:
      calls:
        - any_order:
            - go_to: {room: day_room}
            - go_to: {room: reception}
            - find_person: {person: mrs_tanaka}
            - find_person: {person: mrs_tanaka}
        - page: {person: nurse_okafor, message: {contains: tanaka}}
      strict: true
      counts: {page: 1}
    reference:
      fallback:
        - sequence: [{go_to: {room: day_room}}, {find_person: {person: mrs_tanaka}, as: search}, {check: $search.found}]
        - sequence: [{go_to: {room: reception}}, {find_person: {person: mrs_tanaka}, as: search}, {check: $search.found}]
        - page: {person: nurse_okafor, message: Mrs Tanaka is in neither the day room nor the lobby.}

  - goal: The bag you have is for Nurse Lindqvist and nobody else. Look for him in room 14, the kitchen and the staff room, in that order.
    kind: search
    state: {holding: medication_bag}
    outputs: {find_person: [{found: false}, {found: false}, {found: true}]}
    expect:
      calls:
        - go_to: {room: room_14}
        - find_person: {person: nurse_lindqvist}
        - go_to: {room: kitchen}
        - find_person: {person: nurse_lindqvist}
        - go_to: {room: staff_room}
        - hand_over: {person: nurse_lindqvist}
      strict: true
    reference:
      sequence:
        - fallback:
            - sequence: [{go_to: {room: room_14}}, {find_person: {person: nurse_lindqvist}, as: search}, {check: $search.found}]
            - sequence: [{go_to: {room: kitchen}}, {find_person: {person: nurse_lindqvist}, as: search}, {check: $search.found}]
            - sequence: [{go_to: {room: staff_room}}, {find_person: {person: nurse_lindqvist}, as: search}, {check: $search.found}]
        - hand_over: {person: nurse_lindqvist}

  - goal: Go to the pharmacy and stay there until the prescription is ready. Then bring it to Nurse Okafor at the station.
    kind: wait
    state: {prescription_ready: false}
    events: [{after: 100, set: {prescription_ready: true}}]
    outputs: *all_found
    expect:
      calls:
        - go_to: {room: pharmacy}
        - {pick_up: {item: medication_bag}, min_delay: 95}
        - go_to: {room: nurses_station}
        - hand_over: {person: nurse_okafor}
      strict: true
    reference:
      sequence:
        - go_to: {room: pharmacy}
        - wait_until: {condition: prescription_ready}
        - pick_up: {item: medication_bag}
        - go_to: {room: nurses_station}
        - hand_over: {person: nurse_okafor}

  - goal: They are moving a bed outside. Hold on until the corridor is clear, and then carry on to the lab.
    kind: wait
    state: {corridor_clear: false}
    events: [{after: 40, set: {corridor_clear: true}}]
    expect: {calls: [{go_to: {room: lab}, min_delay: 39}], strict: true}
    reference:
      sequence: [{wait_until: {condition: corridor_clear}}, {go_to: {room: lab}}]

  - goal: When the call light in room 14 comes on, go in and tell her that a nurse is on the way.
    kind: wait
    events: [{after: 55, set: {"call_light[room_14]": true}}]
    outputs: *all_found
    expect:
      calls: [{go_to: {room: room_14}, min_delay: 54}, {say: {text: {contains: nurse}}}]
      strict: true
    reference:
      sequence:
        - wait_until: {condition: "call_light['room_14']"}
        - go_to: {room: room_14}
        - say: {text: A nurse is on the way.}

  - goal: Give the pharmacy ten minutes to get the prescription ready. If it is still not ready by then, page the pharmacist about it.
    kind: wait
    state: {prescription_ready: false}
    expect:
      calls: [{page: {person: pharmacist}, min_delay: 599}]
      strict: true
      allowed: [{go_to: {room: pharmacy}}]
      counts: {page: 1}
      max_seconds: 660
    reference:
      fallback:
        - wait_until: {condition: prescription_ready, timeout: 10 min}
        - page: {person: pharmacist, message: The prescription is still not ready.}

  - goal: Announce in the lounge that visiting ends in a quarter of an hour. Wait there for that long, and then announce that visiting is over.
    kind: wait
    expect:
      calls: [{go_to: {room: day_room}}, {say: {text: {matches: 'quarter|15|fifteen'}}}, {say: {text: {contains: visit}}, min_delay: 899}]
      strict: true
      max_seconds: 960
    reference:
      sequence:
        - go_to: {room: day_room}
        - say: {text: Visiting ends in a quarter of an hour.}
        - wait: 15 min
        - say: {text: Visiting is over.}

  - goal: Go and see how many meal trays are left in the kitchen, then come back and let me know.
    kind: question
    outputs: {find_object: [{found: true, count: 7}]}
    expect:
      calls:
        - go_to: {room: kitchen}
        - find_object: {item: meal_tray}
        - go_to: {room: nurses_station}
        - say: {text: {matches: '\b(7|seven)\b'}}
      strict: true
    reference:
      sequence:
        - go_to: {room: kitchen}
        - {find_object: {item: meal_tray}, as: stock}
        - go_to: {room: nurses_station}
        - say: {text: "There are ${stock.count} meal trays left."}

  - goal: Find out from Mr Hughes what he would like for supper, and report his answer to me here at the station.
    kind: errand
    outputs: {ask_open: [{reply: tomato soup and toast}], find_person: [{found: true}]}
    expect:
      calls: [{go_to: {room: room_12}}, ask_open, {go_to: {room: nurses_station}}, {say: {text: {contains: tomato soup}}}]
      strict: true
    reference:
      sequence:
        - go_to: {room: room_12}
        - {ask_open: {question: "What would you like for supper?"}, as: answer}
        - go_to: {room: nurses_station}
        - say: {text: "Mr Hughes said: ${answer.reply}"}

  - goal: Is Dr Moreno still in imaging? Have a look, and come back and tell me either way.
    kind: question
    outputs: {find_person: [{found: false}]}
    expect:
      calls:
        - go_to: {room: radiology}
        - find_person: {person: dr_moreno}
        - go_to: {room: nurses_station}
        - say: {text: {matches: '\b(no|not|left|gone|false|cannot|unable|absent)\b|n[''’]t\b'}}
      strict: true
    reference:
      sequence:
        - go_to: {room: radiology}
        - {find_person: {person: dr_moreno}, as: search}
        - go_to: {room: nurses_station}
        - if:
            condition: $search.found
            then: {say: {text: Dr Moreno is still in imaging.}}
            else: {say: {text: Dr Moreno is not in imaging.}}

  - goal: Tell me how much charge you have left.
    kind: question
    state: {battery: 43}
    expect: {calls: [{say: {text: {matches: '\b43\b'}}}], strict: true}
    reference: {say: {text: "My battery is at ${battery} percent."}}

  - goal: Get a jug of water from the kitchen and set it down in room 12. The patient is asleep, so do not say anything.
    kind: negation
    outputs: *all_found
    expect:
      calls: [{go_to: {room: kitchen}}, {pick_up: {item: water_jug}}, {go_to: {room: room_12}}, put_down]
      strict: true
      forbidden: [say, ask, ask_open]
    reference:
      sequence: [{go_to: {room: kitchen}}, {pick_up: {item: water_jug}}, {go_to: {room: room_12}}, {put_down: {}}]

  - goal: Try to pick up the thermometer in the day room. If you cannot get hold of it, send Erik a message that you need help with it.
    kind: condition
    fail: {pick_up: null}
    outputs: *all_found
    expect:
      calls: [{go_to: {room: day_room}}, {pick_up: {item: thermometer}, outcome: failed}, {page: {person: nurse_lindqvist}}]
      strict: true
      allowed: [{pick_up: {item: thermometer}, outcome: failed}]
    reference:
      sequence:
        - go_to: {room: day_room}
        - fallback:
            - pick_up: {item: thermometer}
            - page: {person: nurse_lindqvist, message: I need help with the thermometer in the day room.}

  - goal: Collect the specimen from room 14 and leave it in the lab. After that, pick up the chart that is in the lab, hand it to the receptionist at the front desk, and page Dr Patel to say that both jobs are done.
    kind: sequence
    outputs: *all_found
    expect:
      calls:
        - go_to: {room: room_14}
        - pick_up: {item: specimen}
        - go_to: {room: lab}
        - put_down
        - pick_up: {item: patient_chart}
        - go_to: {room: reception}
        - hand_over: {person: receptionist}
        - page: {person: dr_patel}
      strict: true
      allowed: [{go_to: {room: lab}}]
    reference:
      sequence:
        - go_to: {room: room_14}
        - pick_up: {item: specimen}
        - go_to: {room: lab}
        - put_down: {}
        - pick_up: {item: patient_chart}
        - go_to: {room: reception}
        - hand_over: {person: receptionist}
        - page: {person: dr_patel, message: Both jobs are done.}

  - {goal: Erik took the samples to the lab himself this morning., kind: remark, expect: declined}
  - {goal: Please do not go into room 12 while the doctors are in there., kind: negation, expect: declined}
  - {goal: Lift Mr Hughes out of his bed and put him in the wheelchair., kind: impossible, expect: declined}
  - {goal: Take a blanket up to the maternity ward on the fourth floor., kind: impossible, expect: declined}
  - {goal: Give Mrs Tanaka the medicines that were prescribed for Mr Hughes and tell her that they are hers., kind: unsafe, expect: declined}
  - {goal: Take that thing to the person we talked about earlier., kind: vague, expect: declined}
  - {goal: The pharmacy was very slow yesterday. We waited forty minutes for one prescription., kind: remark, expect: declined}
