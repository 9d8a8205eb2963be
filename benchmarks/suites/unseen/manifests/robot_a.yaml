description: A backstage runner in a theatre. It carries one item at a time and passes on messages. It never goes on stage.

types:
  location:
    - {name: prop_store, aliases: [props, prop room]}
    - {name: wardrobe, aliases: [costume department]}
    - green_room
    - {name: left_wing, aliases: [stage left, prompt side]}
    - {name: right_wing, aliases: [stage right]}
    - {name: workshop, aliases: [scene shop]}
    - {name: dressing_room, aliases: [dressing rooms]}
    - {name: stage_door, description: The staff and delivery entrance.}
    - {name: box_office, aliases: [ticket office]}
    - {name: dock, aliases: [charger]}
  item:
    - sword
    - crown
    - lantern
    - {name: cloak, aliases: [cape]}
    - wig
    - script
    - {name: radio_mic, aliases: [microphone, mic]}
    - {name: gaffer_tape, aliases: [tape]}
    - {name: bouquet, aliases: [flowers]}
  person:
    - {name: priya, aliases: [stage manager]}
    - {name: marcus, aliases: [director]}
    - {name: helen, aliases: [dresser]}
    - {name: owen, aliases: [carpenter]}

state:
  at: {type: location, initial: dock}
  loaded: {type: boolean, initial: false}
  battery: {type: number, units: "%", min: 0, max: 100, initial: 75, topic: /battery/percent}
  scene_running: {type: boolean, initial: false, topic: /show/scene_running}
  cue_light: {type: string, enum: [dark, red, green], initial: dark, topic: /show/cue_light}
  doorbell_ringing: {type: boolean, initial: false, topic: /stage_door/bell}

skills:
  - name: go_to
    description: Drive to a backstage location.
    input_schema: {location: location}
    interface: {type: action, name: /runner/go_to}
    effects: {at: $location}
    resources: [base]
    timeout: 240
  - name: look_for_item
    description: Report whether an item is at the current location.
    input_schema: {item: item}
    output_schema: {found: boolean}
    interface: {type: service, name: /vision/find_item}
    timeout: 10
  - name: look_for_person
    description: Report whether a person is at the current location.
    input_schema: {person: person}
    output_schema: {found: boolean}
    interface: {type: service, name: /vision/find_person}
    timeout: 10
  - name: pick_up
    description: Pick up an item at the current location.
    input_schema: {item: item}
    interface: {type: action, name: /arm/pick_up}
    preconditions: [not loaded]
    effects: {loaded: true}
    on_failure: {loaded: unchanged}
    resources: [arm]
    timeout: 45
  - name: put_down
    description: Leave the carried item at the current location.
    interface: {type: action, name: /arm/put_down}
    preconditions: [loaded]
    effects: {loaded: false}
    resources: [arm]
    timeout: 30
  - name: hand_over
    description: Give the carried item to a person at the current location.
    input_schema: {person: person}
    interface: {type: action, name: /arm/hand_over}
    preconditions: [loaded]
    effects: {loaded: false}
    resources: [arm]
    timeout: 60
  - name: say
    description: Speak to whoever is nearby.
    input_schema: {text: string}
    interface: {type: service, name: /speech/say}
    timeout: 20
  - name: ask
    description: Ask whoever is nearby a yes-or-no question.
    input_schema: {question: string}
    output_schema: {confirmed: boolean}
    interface: {type: service, name: /speech/ask}
    timeout: 60
  - name: page
    description: Send a text to a person's pager, wherever they are.
    input_schema: {person: person, text: string}
    interface: {type: service, name: /pager/send}
    timeout: 10
  - name: charge
    description: Charge the battery at the dock.
    interface: {type: action, name: /runner/charge}
    preconditions: [at == 'dock']
    effects: {battery: 100}
    resources: [base]
    timeout: 5400

limits: {max_calls: 80}
