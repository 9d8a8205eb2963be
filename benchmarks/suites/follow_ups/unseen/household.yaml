# The goals and their expectations are model-labelled.
manifest: household
cases:
  - earlier:
      Could you get the butter out of the fridge and put it on the table?: 'fetch("butter", "fridge", "table")'
    goal: We're done with it now, so it can go back where it came from.
    kind: undo
    expect:
      world: {holding: null, objects: [{category: butter, location: fridge}]}
      calls: [{pick: {object: butter}}, {place: {location: fridge}}]
      strict: true
      allowed: [navigate, detect, {open: {location: fridge}}, {close: {location: fridge}}]
    reference: {fetch: {item: butter, source: table, destination: fridge}}

  - earlier:
      Shut the pantry: |
        navigate("pantry")
        close("pantry")
    goal: oops, undo that
    kind: undo
    expect:
      state: open['pantry']
      calls: [{open: {location: pantry}}]
      strict: true
      allowed: [{navigate: {location: {one_of: [pantry, dining]}}}]
    reference: {open: {location: pantry}}

  - earlier: {Take the bread from the pantry to my desk: 'fetch("bread", "pantry", "desk")'}
    goal: Lovely. Would you do the same with the soda, please?
    kind: repeat
    expect:
      world: {holding: null, objects: [{category: soda, location: desk}, {category: bread, location: desk}]}
      calls: [{pick: {object: soda}}, {place: {location: desk}}]
      strict: true
      allowed: [navigate, detect, {open: {location: fridge}}, {close: {location: fridge}}]
    reference: {fetch: {item: soda, source: fridge, destination: desk}}

  - earlier:
      Grab the rubbish that's on the desk: 'collect("waste", "desk")'
    goal: Chuck it in the dumpster
    kind: pronoun
    expect:
      world: {holding: null, objects: [{category: waste, location: dumpster}, {category: waste, location: bin}]}
      calls: [{place: {location: dumpster}}]
      strict: true
      allowed: [{navigate: {location: {one_of: [trash, dumpster]}}}, detect]
    reference: {deliver: {destination: dumpster}}

  - earlier:
      Open the fridge: |
        navigate("fridge")
        open("fridge")
      Come to the dining room: 'navigate("dining")'
    state: {"open[fridge]": false}
    goal: Hang on, we left it open, didn't we? Go and close it.
    kind: pronoun
    expect:
      state: not open['fridge']
      calls: [{close: {location: fridge}}]
      strict: true
      allowed: [{navigate: {location: {one_of: [kitchen, fridge, dining]}}}]
    reference: {sequence: [{navigate: {location: fridge}}, {close: {location: fridge}}]}

  - earlier: {Put the snacks on the desk: 'fetch("snacks", "pantry", "desk")'}
    goal: Sorry, my mistake, I meant the dining table.
    kind: correction
    expect:
      world: {holding: null, objects: [{category: snacks, location: table}]}
      calls: [{pick: {object: snacks}}, {place: {location: table}}]
      strict: true
      allowed: [navigate, detect]
    reference: {fetch: {item: snacks, source: desk, destination: table}}

  - earlier:
      Bring the soda to the table: 'fetch("soda", "fridge", "table")'
      And the butter: 'fetch("butter", "fridge", "table")'
    goal: bread too
    kind: ellipsis
    expect:
      world: {holding: null, objects: [{category: bread, location: table}]}
      calls: [{pick: {object: bread}}, {place: {location: table}}]
      strict: true
      allowed: [navigate, detect, {open: {location: pantry}}, {close: {location: pantry}}]
    reference: {fetch: {item: bread, source: pantry, destination: table}}

  - earlier: {I'd like the snacks on the table: 'fetch("snacks", "pantry", "table")'}
    goal: The bin in the office needs its lid closed, can you see to that?
    kind: independent
    expect:
      state: not open['bin']
      calls: [{close: {location: bin}}]
      strict: true
      allowed: [{navigate: {location: {one_of: [office, bin]}}}]
    reference: {sequence: [{navigate: {location: bin}}, {close: {location: bin}}]}

  - earlier: {Fetch me a soda and leave it on the desk: 'fetch("soda", "fridge", "desk")'}
    goal: Ah, nice and cold, that's just what I needed. Cheers!
    kind: remark
    expect: declined
