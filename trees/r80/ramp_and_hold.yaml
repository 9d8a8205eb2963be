name: ramp_and_hold
description: Reach a speed, keep it for some seconds, then come to rest.
phrase: drive at {speed} for {seconds} and come to rest
inputs:
  speed: {type: number, min: 0, max: 0.8, units: m/s}
  seconds: {type: number, min: 0, max: 3600, units: s}
root:
  sequence:
    - achieve: set_speed == $speed
    - wait: $seconds
    - achieve: set_speed == 0
