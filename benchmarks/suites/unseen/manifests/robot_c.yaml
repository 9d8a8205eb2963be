description: A self-driving tennis ball machine. It feeds balls to a player across the net, collects them and films practice.

types:
  position:
    - {name: baseline, aliases: [back of the court]}
    - {name: service_line, aliases: [the T]}
    - net
    - deuce_corner
    - {name: ad_corner, aliases: [advantage corner]}
    - {name: bench, aliases: [sideline]}
    - {name: shed, aliases: [dock, charger]}
  target:
    - forehand
    - backhand
    - {name: middle, aliases: [centre, center]}
  area:
    - {name: near_half, aliases: [machine side]}
    - {name: far_half, aliases: [player side]}
    - fence

state:
  at: {type: position, initial: baseline}
  recording: {type: boolean, initial: false}
  ball_count: {type: integer, min: 0, max: 150, initial: 120, topic: /hopper/ball_count}
  battery: {type: number, units: "%", min: 0, max: 100, initial: 80, topic: /battery/percent}
  player_ready: {type: boolean, initial: true, topic: /vision/player_ready}

capabilities:
  - {id: ball_speed, description: Launch speed., type: number, units: km/h, min: 20, max: 130, max_delta: 30, initial: 60, topic: /launcher/speed, on_stop: keep}
  - {id: feed_interval, description: Time between balls., type: number, units: s, min: 1, max: 10, initial: 4, topic: /launcher/interval, on_stop: keep}
  - {id: spin, description: Spin on each ball., type: string, enum: [flat, topspin, slice], initial: flat, topic: /launcher/spin, on_stop: keep}

skills:
  - name: move_to
    description: Drive to a position on the machine's side of the court.
    input_schema: {position: position}
    interface: {type: action, name: /base/move_to}
    effects: {at: $position}
    resources: [base]
    timeout: 90
  - name: feed_balls
    description: Feed balls to the player with the current speed, spin and interval. Never aims at a person.
    input_schema:
      count: {type: integer, min: 1, max: 100}
      target: {type: target, default: middle}
    interface: {type: action, name: /launcher/feed}
    preconditions: [ball_count > 0, at != 'shed']
    resources: [base]
    timeout: 1100
  - name: feed_lobs
    description: Feed high balls for smash practice.
    input_schema: {count: {type: integer, min: 1, max: 30}}
    interface: {type: action, name: /launcher/lob}
    preconditions: [ball_count > 0, at != 'shed']
    resources: [base]
    timeout: 400
  - name: collect_balls
    description: Pick up the loose balls in an area, then return to the same position.
    input_schema: {area: area}
    interface: {type: action, name: /base/collect}
    resources: [base]
    timeout: 600
  - name: start_recording
    description: Start filming the player.
    interface: {type: service, name: /camera/start}
    effects: {recording: true}
    timeout: 5
  - name: stop_recording
    description: Stop filming and save the video.
    interface: {type: service, name: /camera/stop}
    effects: {recording: false}
    timeout: 15
  - name: announce
    description: Say something through the loudspeaker.
    input_schema: {text: string}
    interface: {type: service, name: /speaker/announce}
    timeout: 15
  - name: charge
    description: Charge the battery in the shed.
    interface: {type: action, name: /base/charge}
    preconditions: [at == 'shed']
    effects: {battery: 100}
    resources: [base]
    timeout: 7200

limits: {max_calls: 60}
