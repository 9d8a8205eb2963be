description: A quadcopter that inspects a farm from the air.

types:
  site:
    - {name: pad, aliases: [home, base], description: The landing pad.}
    - barn
    - silo
    - {name: turbine, aliases: [windmill]}
    - pond

state:
  armed: {type: boolean, initial: false}
  airborne: {type: boolean, initial: false}
  over: {type: site, initial: pad}
  recording: {type: boolean, initial: false}
  wind: {type: number, units: m/s, initial: 4, topic: /drone/wind, max_age: 5}
  battery: {type: number, units: "%", initial: 90, topic: /drone/battery, max_age: 5}

capabilities:
  - {id: gimbal_tilt, description: How far the camera looks down., type: number, min: 0, max: 90, max_delta: 30, units: degrees, initial: 0, on_stop: keep, topic: /drone/gimbal_tilt}
  - {id: zoom, description: Camera magnification., type: integer, min: 1, max: 8, initial: 1, topic: /drone/zoom}
  - {id: beacon, description: Colour of the beacon., type: string, enum: [white, red, green], initial: white, topic: /drone/beacon}

skills:
  - name: arm_motors
    description: Make the motors ready.
    interface: {type: service, name: /drone/arm}
    effects: {armed: true}
    timeout: 5
  - name: disarm_motors
    description: Switch the motors off. Only on the ground.
    interface: {type: service, name: /drone/disarm}
    preconditions: [not airborne]
    effects: {armed: false}
    timeout: 5
  - name: take_off
    description: Climb from the ground.
    input_schema: {altitude: {type: number, min: 2, max: 50, default: 10, units: m}}
    interface: {type: action, name: /drone/take_off}
    preconditions: [wind < 12, armed, not airborne]
    effects: {airborne: true}
    on_failure: {airborne: unchanged}
    resources: [rotors]
    timeout: 60
  - name: fly_to
    description: Fly to a site and hover over it.
    input_schema: {site: site}
    interface: {type: action, name: /drone/fly_to}
    preconditions: [airborne]
    effects: {over: $site}
    resources: [rotors]
    timeout: 300
  - name: land
    description: Land on the pad.
    interface: {type: action, name: /drone/land}
    preconditions: [airborne, over == 'pad']
    effects: {airborne: false}
    on_failure: {airborne: unchanged}
    resources: [rotors]
    timeout: 60
  - name: take_photo
    description: Photograph a site from above.
    input_schema: {site: site}
    output_schema: {photo_id: string}
    interface: {type: service, name: /drone/take_photo}
    preconditions: [airborne, over == $site]
    timeout: 5
  - name: thermal_scan
    description: Measure the hottest spot of a site.
    input_schema: {site: site}
    output_schema: {hottest: {type: number, units: C, example: 41}}
    interface: {type: action, name: /drone/thermal_scan}
    preconditions: [airborne, over == $site]
    timeout: 30
  - name: start_video
    description: Start recording.
    interface: {type: service, name: /drone/start_video}
    effects: {recording: true}
    timeout: 5
  - name: stop_video
    description: Stop recording.
    interface: {type: service, name: /drone/stop_video}
    effects: {recording: false}
    timeout: 5
