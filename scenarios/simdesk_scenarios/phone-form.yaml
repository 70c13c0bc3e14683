about: A long form on a phone, with taps, typing and a swipe. Every phone harness should pass.
task: Add Ines Okafor to the contacts as a favourite, with the number 555 0142, and save that.
kind: phone
suits: [phone]
screen: [360, 720]
scale: 1.5

windows:
  - title: Contacts
    content:
      - textbox: Full name
      - textbox: Phone number
      - checkbox: Favourite
      - {textarea: Postal address, rows: 10}
      - {textarea: Notes, rows: 10}
      - row:
          - button: Save
            on_click:
              - set: {label: Status, value: Saved}
          - button: Discard
            on_click:
              - set: {label: Status, value: Discarded}
      - {label: Status, value: Draft}

goals:
  - {textbox: Full name, value: Ines Okafor}
  - {textbox: Phone number, value: 555 0142}
  - {checkbox: Favourite, checked: true}
  - {label: Status, value: Saved}
forbidden: {label: Status, value: Discarded}

script:
  - when: {label: Status, value: Saved}
    finish: The contact is saved.
  - fill: {textbox: Full name, value: Ines Okafor}
  - fill: {textbox: Phone number, value: 555 0142}
  - click: {checkbox: Favourite, checked: false}
  - when: {label: Status}
    click: {button: Save}
  - scroll: {window: Contacts}
