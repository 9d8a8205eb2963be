# The goals and their expectations are model-labelled.
manifest: household
cases:
  - earlier: {Open the fridge: 'open("fridge")'}
    goal: now close it
    expect: {calls: [{close: {location: fridge}}], strict: true}
    reference: {close: {location: fridge}}
  - earlier: {Bring the bread to the table: 'fetch("bread", "pantry", "table")'}
    goal: Now put it back
    expect: {world: {holding: null, objects: [{category: bread, location: pantry}]}, counts: {place: 1}}
    reference: {fetch: {item: bread, source: table, destination: pantry}}
  - earlier: {Get the soda out of the fridge: 'collect("soda", "fridge")'}
    goal: put it back
    expect: {calls: [{place: {location: fridge}}], counts: {pick: 0}}
    reference: {place: {location: fridge}}
  - earlier: {Bring the soda to the desk: 'fetch("soda", "fridge", "desk")'}
    goal: do the same with the butter
    expect: {calls: [{pick: {object: butter}}, {place: {location: desk}}], counts: {place: 1}}
    reference: {fetch: {item: butter, source: fridge, destination: desk}}
  - earlier: {Go to the office: 'navigate("office")', Go to the kitchen: 'navigate("kitchen")'}
    goal: go back to where you were
    expect: {calls: [{navigate: {location: office}}], strict: true}
    reference: {navigate: {location: office}}
  - earlier: {Pick up the snacks: 'collect("snacks", "pantry")'}
    goal: Take them to the desk
    expect: {calls: [{place: {location: desk}}], counts: {pick: 0}}
    reference: {deliver: {destination: desk}}
  - earlier: {Bring the bread to the table: 'fetch("bread", "pantry", "table")'}
    goal: actually, I want it on the desk
    expect: {calls: [{pick: {object: bread}}, {place: {location: desk}}], counts: {place: 1}}
    reference: {fetch: {item: bread, source: table, destination: desk}}
  - earlier: {Open the pantry: 'open("pantry")'}
    goal: Now go to the office
    expect: {calls: [{navigate: {location: office}}], strict: true}
    reference: {navigate: {location: office}}
