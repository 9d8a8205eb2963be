description: A mobile manipulator with one gripper and an onboard tote. It moves small parts between shelves and stations.

types:
  location:
    - {name: staging, aliases: [home], description: Parking area between jobs.}
    - {name: shelf_a1, aliases: [a1]}
    - {name: shelf_a2, aliases: [a2]}
    - {name: shelf_a3, aliases: [a3]}
    - {name: shelf_b1, aliases: [b1]}
    - {name: shelf_b2, aliases: [b2]}
    - {name: pack_1, aliases: [p1], description: Packing station 1.}
    - {name: pack_2, aliases: [p2], description: Packing station 2.}
    - {name: receiving, aliases: [inbound]}
    - {name: returns, aliases: [rma]}
    - {name: quality_control, aliases: [qc]}
    - {name: charger}
  product:
    - {name: bearing}
    - {name: fuse}
    - {name: air_filter, aliases: [filter]}
    - {name: drive_belt, aliases: [belt]}
    - {name: packing_tape, aliases: [tape]}
    - {name: work_gloves, aliases: [gloves]}
    - {name: power_supply, aliases: [psu]}

state:
  at: {type: location, initial: staging}
  holding: {type: boolean, initial: false}
  tote_loaded: {type: boolean, initial: false}
  battery: {type: number, units: "%", min: 0, max: 100, initial: 76, topic: /battery/percentage}
  conveyor_running: {type: boolean, initial: true, topic: /wms/pack_conveyor/running}

capabilities:
  - id: speed_limit
    description: Maximum travel speed.
    type: number
    units: m/s
    min: 0.2
    max: 1.5
    initial: 1.0
    on_stop: keep
    topic: /base/speed_limit

skills:
  - name: navigate_to
    description: Drive to a shelf or station. Fails if the route is blocked.
    input_schema: {location: location}
    interface: {type: action, name: /base/navigate_to}
    effects: {at: $location}
    resources: [base]
    timeout: 180
  - name: detect_product
    description: Look for a product at the current location. Returns the number of units in view and the id of the nearest.
    input_schema: {product: product}
    output_schema:
      found: boolean
      count: {type: integer, min: 0, max: 50}
      item_id: string
    interface: {type: service, name: /vision/detect_product}
    timeout: 5
  - name: list_items
    description: List every item at the current location, of any product.
    output_schema:
      item_ids: {type: list, items: string, max_items: 8}
      count: {type: integer, min: 0, max: 8}
    interface: {type: service, name: /vision/list_items}
    timeout: 5
  - name: query_inventory
    description: Get a product's storage location and recorded quantity from the warehouse database, without driving.
    input_schema: {product: product}
    output_schema:
      location: location
      quantity: {type: integer, min: 0, max: 10000}
    interface: {type: service, name: /wms/query_inventory}
    timeout: 5
  - name: pick_item
    description: Grasp a detected item at the current location.
    input_schema: {item_id: string}
    interface: {type: action, name: /arm/pick}
    preconditions: [not holding]
    effects: {holding: true}
    on_failure: {holding: false}
    resources: [arm, base]
    timeout: 40
  - name: place_item
    description: Put the held item down at the current location.
    interface: {type: action, name: /arm/place}
    preconditions: [holding]
    effects: {holding: false}
    on_failure: {holding: unchanged}
    resources: [arm, base]
    timeout: 40
  - name: stow_in_tote
    description: Put the held item in the onboard tote.
    interface: {type: action, name: /arm/stow}
    preconditions: [holding]
    effects: {holding: false, tote_loaded: true}
    on_failure: {holding: unchanged, tote_loaded: unchanged}
    resources: [arm]
    timeout: 20
  - name: unload_tote
    description: Empty the onboard tote at the current location.
    interface: {type: action, name: /tote/unload}
    effects: {tote_loaded: false}
    resources: [base]
    timeout: 30
  - name: weigh_item
    description: Weigh the held item with the wrist sensor.
    output_schema:
      weight: {type: number, units: kg, min: 0, max: 8}
    interface: {type: service, name: /arm/weigh}
    preconditions: [holding]
    timeout: 5
  - name: scan_barcode
    description: Read the barcode of the held item. Fails if the label is unreadable.
    output_schema: {barcode: string}
    interface: {type: service, name: /scanner/read}
    preconditions: [holding]
    timeout: 5
  - name: charge
    description: Charge until the battery is full.
    interface: {type: action, name: /base/charge}
    preconditions: [at == 'charger']
    resources: [base]
    timeout: 3600
  - name: notify_operator
    description: Send an answer or an alert to the operator's handheld.
    input_schema: {text: string}
    interface: {type: service, name: /hmi/notify}
    timeout: 5

limits: {max_calls: 200}
