about: A dump of the screen fails once, since the screen is not idle.
task: >-
  Send Ines this message: See you at six
kind: phone
suits: [phone]
screen: [360, 720]
scale: 1.5

windows:
  - title: Messages
    content:
      - label: To Ines
      - textbox: Message
      - {list: Earlier, rows: 12, items: ["When do we meet?"]}
      - button: Send
        on_click:
          - set: {label: Status, value: Sent}
      - {label: Status, value: Draft}

faults: {kind: busy-tree, call: 3}

goals:
  - textbox: Message
    value: "See you at six"
  - {label: Status, value: Sent}

script:
  - when: {label: Status, value: Sent}
    finish: The message is sent.
  - fill: {textbox: Message, value: "See you at six"}
  - click: {button: Send}
