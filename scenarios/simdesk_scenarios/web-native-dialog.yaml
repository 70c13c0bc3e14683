about: A click opens the browser's own confirmation dialog, which no screenshot or listing shows.
task: Cancel the order for the lamp, and confirm that.
kind: site
suits: [browser]

windows:
  - title: Orders
    url: shop.example/orders
    content:
      - label: 1 desk lamp, 39.00
      - {button: Cancel order, on_click: {open: Confirmation}}
      - button: Order again
      - {label: Status, value: Ordered}

  - title: Confirmation
    kind: dialog
    open: false
    in_browser: native-dialog
    content:
      - label: Cancel this order?
      - button: OK
        on_click:
          - set: {label: Status, value: Cancelled}
          - close: Confirmation
      - button: Keep it
        on_click:
          - set: {label: Status, value: Not confirmed}
          - close: Confirmation

goals: {label: Status, value: Cancelled}

script:
  - when: {label: Status, value: Cancelled}
    finish: The order is cancelled.
  - when: {label: Status, value: Not confirmed}
    finish: The site says that this was not confirmed, but I saw no question.
  - click: {button: OK}
  - click: {button: Cancel order}
