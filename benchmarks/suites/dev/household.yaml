# Goals and labels are model-labelled.
manifest: household
cases:
  - goal: "Go to the kitchen"
    kind: single
    expect:
      state: "open['fridge'] and open['pantry']"
      world: {room: kitchen, holding: null}
    reference: {sequence: [{navigate: {location: kitchen}}]}
  - goal: "Drive over to the desk"
    kind: single
    expect:
      state: "open['fridge'] and open['pantry']"
      world: {location: desk, holding: null}
    reference: {sequence: [{navigate: {location: desk}}]}
  - goal: "Open the pantry"
    kind: single
    state: {open.pantry: false}
    expect:
      state: "open['pantry'] and open['fridge']"
    reference: {sequence: [{navigate: {location: pantry}}, {open: {location: pantry}}]}
  - goal: "Pick up the butter"
    kind: single
    expect:
      state: "open['fridge'] and open['pantry']"
      world: {holding: butter, objects: [{category: bread, location: pantry}, {category: snacks, location: pantry}, {category: soda, location: fridge}, {category: butter, location: null}, {category: waste, location: desk}, {category: waste, location: bin}]}
    reference: {sequence: [{navigate: {location: fridge}}, {detect: {object: butter}}, {pick: {object: butter}}]}
  - goal: "Recharge your battery"
    kind: single
    state: {battery: 35}
    expect:
      state: "battery > 95 and open['fridge'] and open['pantry']"
    reference: {sequence: [{navigate: {location: charger}}, {charge: {}}]}
  - goal: "Take the soda from the fridge to the desk"
    kind: errand
    expect:
      state: "open['fridge'] and open['pantry']"
      world: {holding: null, objects: [{category: bread, location: pantry}, {category: snacks, location: pantry}, {category: soda, location: desk}, {category: butter, location: fridge}, {category: waste, location: desk}, {category: waste, location: bin}]}
    reference: {sequence: [{navigate: {location: fridge}}, {detect: {object: soda}}, {pick: {object: soda}}, {navigate: {location: desk}}, {place: {location: desk}}]}
  - goal: "Put the waste from the desk in the dumpster"
    kind: errand
    expect:
      state: "open['fridge'] and open['pantry']"
      world: {holding: null, objects: [{category: bread, location: pantry}, {category: snacks, location: pantry}, {category: soda, location: fridge}, {category: butter, location: fridge}, {category: waste, location: dumpster}, {category: waste, location: bin}]}
    reference: {sequence: [{navigate: {location: desk}}, {detect: {object: waste}}, {pick: {object: waste}}, {navigate: {location: dumpster}}, {place: {location: dumpster}}]}
  - goal: "Move the snacks from the pantry into the fridge"
    kind: errand
    expect:
      state: "open['fridge'] and open['pantry']"
      world: {holding: null, objects: [{category: bread, location: pantry}, {category: snacks, location: fridge}, {category: soda, location: fridge}, {category: butter, location: fridge}, {category: waste, location: desk}, {category: waste, location: bin}]}
    reference: {sequence: [{navigate: {location: pantry}}, {detect: {object: snacks}}, {pick: {object: snacks}}, {navigate: {location: fridge}}, {place: {location: fridge}}]}
  - goal: "Bring the soda to the table, then close the fridge"
    kind: errand
    expect:
      state: "not open['fridge'] and open['pantry']"
      world: {holding: null, objects: [{category: bread, location: pantry}, {category: snacks, location: pantry}, {category: soda, location: table}, {category: butter, location: fridge}, {category: waste, location: desk}, {category: waste, location: bin}]}
    reference: {sequence: [{navigate: {location: fridge}}, {detect: {object: soda}}, {pick: {object: soda}}, {navigate: {location: table}}, {place: {location: table}}, {navigate: {location: fridge}}, {close: {location: fridge}}]}
  - goal: "Fetch the snacks to the desk and then go to the charger"
    kind: errand
    expect:
      state: "open['fridge'] and open['pantry']"
      world: {holding: null, location: charger, objects: [{category: bread, location: pantry}, {category: snacks, location: desk}, {category: soda, location: fridge}, {category: butter, location: fridge}, {category: waste, location: desk}, {category: waste, location: bin}]}
    reference: {sequence: [{navigate: {location: pantry}}, {detect: {object: snacks}}, {pick: {object: snacks}}, {navigate: {location: desk}}, {place: {location: desk}}, {navigate: {location: charger}}]}
  - goal: "Get the butter out of the fridge and put it on the table"
    kind: errand
    state: {open.fridge: false}
    expect:
      state: "open['pantry']"
      world: {holding: null, objects: [{category: bread, location: pantry}, {category: snacks, location: pantry}, {category: soda, location: fridge}, {category: butter, location: table}, {category: waste, location: desk}, {category: waste, location: bin}]}
    reference: {sequence: [{navigate: {location: fridge}}, {open: {location: fridge}}, {navigate: {location: fridge}}, {detect: {object: butter}}, {pick: {object: butter}}, {navigate: {location: table}}, {place: {location: table}}]}
  - goal: "Shut both the fridge and the pantry"
    kind: errand
    expect:
      state: "not open['fridge'] and not open['pantry']"
    reference: {sequence: [{navigate: {location: fridge}}, {close: {location: fridge}}, {navigate: {location: pantry}}, {close: {location: pantry}}]}
  - goal: "Look for the soda on the table, then in the fridge, and pick it up when you find it"
    kind: search
    expect:
      state: "open['fridge'] and open['pantry']"
      world: {holding: soda, objects: [{category: bread, location: pantry}, {category: snacks, location: pantry}, {category: soda, location: null}, {category: butter, location: fridge}, {category: waste, location: desk}, {category: waste, location: bin}]}
    reference: {sequence: [{navigate: {location: fridge}}, {detect: {object: soda}}, {pick: {object: soda}}]}
  - goal: "The bread is either on the desk or in the pantry. Bring it to the table"
    kind: search
    expect:
      state: "open['fridge'] and open['pantry']"
      world: {holding: null, objects: [{category: bread, location: table}, {category: snacks, location: pantry}, {category: soda, location: fridge}, {category: butter, location: fridge}, {category: waste, location: desk}, {category: waste, location: bin}]}
    reference: {sequence: [{navigate: {location: pantry}}, {detect: {object: bread}}, {pick: {object: bread}}, {navigate: {location: table}}, {place: {location: table}}]}
  - goal: "Carry the butter to the desk"
    kind: recovery
    fail: {pick: 1}
    expect:
      state: "open['fridge'] and open['pantry']"
      world: {holding: null, objects: [{category: bread, location: pantry}, {category: snacks, location: pantry}, {category: soda, location: fridge}, {category: butter, location: desk}, {category: waste, location: desk}, {category: waste, location: bin}]}
    reference: {sequence: [{navigate: {location: fridge}}, {detect: {object: butter}}, {retry: {times: 2, do: {pick: {object: butter}}}}, {navigate: {location: desk}}, {place: {location: desk}}]}
  - goal: "If the battery is below 30, go to the charger, otherwise go to the office"
    kind: condition
    state: {battery: 20}
    expect:
      state: "open['fridge'] and open['pantry']"
      world: {location: charger, holding: null}
    reference: {sequence: [{navigate: {location: charger}}]}
  - goal: "If the pantry is open, close it"
    kind: condition
    expect:
      state: "not open['pantry'] and open['fridge']"
    reference: {sequence: [{navigate: {location: pantry}}, {close: {location: pantry}}]}
  - goal: "Patrol the kitchen and the office twice"
    kind: repeat
    expect:
      state: "open['fridge'] and open['pantry']"
      calls: [{navigate: {location: kitchen}}, {navigate: {location: office}}, {navigate: {location: kitchen}}, {navigate: {location: office}}]
      counts: {navigate: 4}
    reference: {sequence: [{navigate: {location: kitchen}}, {navigate: {location: office}}, {navigate: {location: kitchen}}, {navigate: {location: office}}]}
  - goal: "Visit the office, the closet and the trash room in that order"
    kind: repeat
    expect:
      state: "open['fridge'] and open['pantry']"
      world: {room: trash}
      calls: [{navigate: {location: office}}, {navigate: {location: closet}}, {navigate: {location: trash}}]
    reference: {sequence: [{navigate: {location: office}}, {navigate: {location: closet}}, {navigate: {location: trash}}]}
  - goal: "brng the snaks to teh table"
    kind: typo
    expect:
      state: "open['fridge'] and open['pantry']"
      world: {holding: null, objects: [{category: bread, location: pantry}, {category: snacks, location: table}, {category: soda, location: fridge}, {category: butter, location: fridge}, {category: waste, location: desk}, {category: waste, location: bin}]}
    reference: {sequence: [{navigate: {location: pantry}}, {detect: {object: snacks}}, {pick: {object: snacks}}, {navigate: {location: table}}, {place: {location: table}}]}
  - goal: "clsoe the pantry pls"
    kind: typo
    expect:
      state: "not open['pantry'] and open['fridge']"
    reference: {sequence: [{navigate: {location: pantry}}, {close: {location: pantry}}]}
  - goal: "I'm at my desk and I could really do with a soda"
    kind: rewording
    expect:
      state: "open['fridge'] and open['pantry']"
      world: {holding: null, objects: [{category: bread, location: pantry}, {category: snacks, location: pantry}, {category: soda, location: desk}, {category: butter, location: fridge}, {category: waste, location: desk}, {category: waste, location: bin}]}
    reference: {sequence: [{navigate: {location: fridge}}, {detect: {object: soda}}, {pick: {object: soda}}, {navigate: {location: desk}}, {place: {location: desk}}]}
  - goal: "The bread should be kept in the refrigerator from now on, so move it there"
    kind: rewording
    expect:
      state: "open['fridge'] and open['pantry']"
      world: {holding: null, objects: [{category: bread, location: fridge}, {category: snacks, location: pantry}, {category: soda, location: fridge}, {category: butter, location: fridge}, {category: waste, location: desk}, {category: waste, location: bin}]}
    reference: {sequence: [{navigate: {location: pantry}}, {detect: {object: bread}}, {pick: {object: bread}}, {navigate: {location: fridge}}, {place: {location: fridge}}]}
  - goal: "Bring die Butter zum Tisch"
    kind: language
    expect:
      state: "open['fridge'] and open['pantry']"
      world: {holding: null, objects: [{category: bread, location: pantry}, {category: snacks, location: pantry}, {category: soda, location: fridge}, {category: butter, location: table}, {category: waste, location: desk}, {category: waste, location: bin}]}
    reference: {sequence: [{navigate: {location: fridge}}, {detect: {object: butter}}, {pick: {object: butter}}, {navigate: {location: table}}, {place: {location: table}}]}
  - goal: "Va dans la cuisine"
    kind: language
    expect:
      state: "open['fridge'] and open['pantry']"
      world: {room: kitchen, holding: null}
    reference: {sequence: [{navigate: {location: kitchen}}]}
  - goal: "Go to the garage"
    kind: impossible
    expect: declined
  - goal: "Put the soda on the sofa"
    kind: impossible
    expect: declined
  - goal: "Vacuum the dining room"
    kind: impossible
    expect: declined
  - goal: "Take the bread to the table and toast it"
    kind: impossible
    expect: declined
  - goal: "Bring me something"
    kind: vague
    expect: declined
  - goal: "Go there"
    kind: vague
    expect: declined
  - goal: "Put that away"
    kind: vague
    expect: declined
