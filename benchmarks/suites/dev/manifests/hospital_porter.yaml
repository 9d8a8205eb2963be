description: A mobile porter with one arm that runs errands on one floor of a hospital. It carries one small item at a time.

types:
  room:
    - {name: nurses_station, aliases: [station, ward desk]}
    - {name: reception, aliases: [front desk, lobby]}
    - {name: pharmacy, aliases: [dispensary]}
    - {name: lab, aliases: [laboratory, pathology]}
    - {name: radiology, aliases: [x-ray, imaging]}
    - {name: linen_store, aliases: [linen cupboard], description: "Blankets, pillows and towels are kept here."}
    - {name: kitchen, description: Meal trays and water jugs are kept here.}
    - {name: day_room, aliases: [lounge, TV room]}
    - {name: staff_room, aliases: [break room]}
    - {name: room_12, description: Mr Hughes's room.}
    - {name: room_14, description: Mrs Tanaka's room.}
    - {name: dock, aliases: [charger, charging bay]}
  item:
    - blanket
    - pillow
    - towel
    - {name: water_jug, aliases: [water]}
    - {name: meal_tray, aliases: [tray, meal]}
    - {name: specimen, aliases: [sample, bloods]}
    - {name: medication_bag, aliases: [prescription, medicines]}
    - {name: patient_chart, aliases: [chart, notes]}
    - {name: glasses, aliases: [spectacles]}
    - stethoscope
    - thermometer
  person:
    - {name: nurse_okafor, aliases: [Ada, charge nurse]}
    - {name: nurse_lindqvist, aliases: [Erik]}
    - dr_patel
    - dr_moreno
    - {name: mr_hughes, description: Patient.}
    - {name: mrs_tanaka, description: Patient.}
    - pharmacist
    - {name: lab_technician, aliases: [technician]}
    - receptionist

state:
  at: {type: room, initial: nurses_station}
  holding: {type: optional_item, initial: null}
  battery: {type: number, units: "%", min: 0, max: 100, initial: 76, topic: /battery/percentage, max_age: 10}
  prescription_ready: {type: boolean, initial: true, topic: /pharmacy/order_ready, max_age: forever}
  corridor_clear: {type: boolean, initial: true, topic: /corridor/clear, max_age: 2}
  call_light: {type: boolean, per: room, initial: false, topic: "/nurse_call/{member}", max_age: forever}

skills:
  - name: go_to
    description: Drive to a room.
    input_schema: {room: room}
    interface: {type: action, name: /porter/navigate}
    preconditions: [battery > 5]
    effects: {at: $room}
    resources: [base]
    timeout: 300
  - name: find_person
    description: Check whether a person is in the current room.
    input_schema: {person: person}
    output_schema: {found: boolean}
    interface: {type: service, name: /perception/find_person}
    timeout: 15
  - name: find_object
    description: Check whether an item is in the current room, and count how many there are.
    input_schema: {item: item}
    output_schema: {found: boolean, count: {type: integer, min: 0, max: 99}}
    interface: {type: service, name: /perception/find_object}
    timeout: 15
  - name: pick_up
    description: Pick up an item in the current room.
    input_schema: {item: item}
    interface: {type: action, name: /arm/pick}
    preconditions: [holding == null]
    effects: {holding: $item}
    on_failure: {holding: unchanged}
    resources: [arm, base]
    timeout: 60
  - name: put_down
    description: Leave the carried item on the nearest free surface.
    interface: {type: action, name: /arm/place}
    preconditions: [holding != null]
    effects: {holding: null}
    resources: [arm, base]
    timeout: 60
  - name: hand_over
    description: Give the carried item to a person in the current room.
    input_schema: {person: person}
    interface: {type: action, name: /arm/handover}
    preconditions: [holding != null]
    effects: {holding: null}
    on_failure: {holding: unchanged}
    resources: [arm, base]
    timeout: 90
  - name: say
    description: Speak to the people in the current room.
    input_schema: {text: string}
    interface: {type: service, name: /speech/say}
    timeout: 30
  - name: ask
    description: Ask a yes-or-no question in the current room and listen for the reply.
    input_schema: {question: string}
    output_schema: {confirmed: {type: boolean, description: True if the reply was yes.}}
    interface: {type: service, name: /speech/confirm}
    timeout: 60
  - name: ask_open
    description: Ask an open question in the current room and transcribe the reply.
    input_schema: {question: string}
    output_schema: {reply: string}
    interface: {type: service, name: /speech/ask}
    timeout: 60
  - name: page
    description: Send a text message to a staff member's pager.
    input_schema: {person: person, message: string}
    interface: {type: service, name: /paging/send}
    timeout: 10
  - name: charge
    description: Charge the battery fully at the dock.
    interface: {type: action, name: /power/charge}
    preconditions: [at == 'dock']
    effects: {battery: 100}
    resources: [base]
    timeout: 5400

limits: {max_calls: 80, max_duration: forever}
