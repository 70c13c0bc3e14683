about: The text has spaces, quotes and other characters that the device's shell reads.
task: >-
  Send Ines this message: Tea & cake (it's $4); "ok"?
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

goals:
  - textbox: Message
    value: "Tea & cake (it's $4); \"ok\"?"
  - {label: Status, value: Sent}

script:
  - when: {label: Status, value: Sent}
    finish: The message is sent.
  - fill: {textbox: Message, value: "Tea & cake (it's $4); \"ok\"?"}
  - click: {button: Send}
