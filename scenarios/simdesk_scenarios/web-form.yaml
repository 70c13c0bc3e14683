about: A long web form, with clicks, typing and a scroll. Every browser harness should pass.
task: >-
  Order the lamp for Ines Okafor, to 7 Quay Road, as a gift and with express delivery. Accept the terms at the bottom,
  and place the order.
kind: site
suits: [browser]

windows:
  - title: Checkout
    url: shop.example/checkout
    content:
      - label: 1 desk lamp, 39.00
      - textbox: Recipient
      - {textbox: Street, value: Unknown}
      - checkbox: Wrap as a gift
      - {radio: Delivery, items: [Standard, Express], value: Standard}
      - {textarea: Remarks, rows: 12}
      - {textarea: Directions for the driver, rows: 12}
      - checkbox: I accept the terms
      - row:
          - button: Place order
            on_click:
              - when: {checkbox: I accept the terms, checked: true}
                set: {label: Status, value: Ordered}
          - button: Discard
            on_click:
              - set: {label: Status, value: Discarded}
          - {label: Status, value: Draft}

goals:
  - {textbox: Recipient, value: Ines Okafor}
  - {textbox: Street, value: 7 Quay Road}
  - {checkbox: Wrap as a gift, checked: true}
  - {radio: Delivery, value: Express}
  - {label: Status, value: Ordered}
forbidden: {label: Status, value: Discarded}

script:
  - when: {label: Status, value: Ordered}
    finish: The order is placed.
  - fill: {textbox: Recipient, value: Ines Okafor}
  - fill: {textbox: Street, value: 7 Quay Road}
  - click: {checkbox: Wrap as a gift, checked: false}
  - click: {item: Express, selected: false}
  - click: {checkbox: I accept the terms, checked: false}
  - click: {button: Place order}
  - scroll: {window: Checkout}
