description: Escort each visitor who presses the button, until none has for ten minutes.
phrase: escort each visitor who presses my button
root:
  state_machine:
    initial: returning
    max_transitions: 100
    states:
      returning:
        do: {go_to: {room: lobby}}
        on_success: waiting
      waiting:
        do: {wait_until: {condition: button, timeout: 10 min}}
        on_success: escorting
        on_failure: succeeded
      escorting:
        do:
          sequence:
            - {ask_destination: {}, as: answer}
            - go_to: {room: $answer.room}
        on_success: returning
        on_failure: apologising
      apologising:
        do: {say: {text: "Sorry, I cannot take you there."}}
        on_success: returning
