about: A plain form, with clicks, typing and a scroll. Every harness should pass.
task: >-
  File an expense for the receipt on the screen: 42.50 at The Corner Kitchen, with the purpose
  "Lunch with the auditors", in the category Working meals.

windows:
  - title: Receipt
    at: [600, 110]
    size: [380, 260]
    content:
      - label: The Corner Kitchen, 12 Market Street
      - label: 2 x Soup of the day, 17.00
      - label: 2 x Quiche with salad, 25.50
      - {label: Total, value: 42.50}

  - title: Expenses
    at: [80, 60]
    size: [530, 440]
    content:
      - row:
          - textbox: Merchant
          - {textbox: Amount, value: 0.00}
      - textbox: Purpose
      - list: Category
        rows: 6
        items: [Air fares, Books, Car hire, Conferences, Equipment, Hotels, Postage, Software,
                Taxis, Telephone, Train fares, Working meals]
      - row:
          - button: Submit
            on_click:
              - set: {label: Status, value: Submitted}
          - {label: Status, value: Draft}

goals:
  - {textbox: Merchant, value: The Corner Kitchen}
  - {textbox: Amount, value: 42.50}
  - {textbox: Purpose, value: Lunch with the auditors}
  - {list: Category, value: Working meals}
  - {label: Status, value: Submitted}

script:
  - when: {label: Status, value: Submitted}
    finish: The expense is filed.
  - fill: {textbox: Merchant, value: The Corner Kitchen}
  - fill: {textbox: Amount, value: 42.50}
  - fill: {textbox: Purpose, value: Lunch with the auditors}
  - click: {item: Working meals, selected: false}
  - unless: {item: Working meals}
    scroll: {list: Category}
  - click: {button: Submit}
