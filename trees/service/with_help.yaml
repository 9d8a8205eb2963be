description: Run a subtree. If it fails, ask for help, and run it once more when the button is pressed.
phrase: do this and ask for help if it fails
inputs:
  body: node
root:
  fallback:
    - run: $body
    - sequence:
        - say: {text: "I need help. Please press my button when I can try again."}
        - wait_until: {condition: button, timeout: 5 min}
        - run: $body
