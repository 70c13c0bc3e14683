about: A click leads to a page that takes seconds to load.
task: Open the invoice for the lamp, and mark it as paid.
kind: site
suits: [browser]

windows:
  - title: Orders
    url: shop.example/orders
    content:
      - label: 1 desk lamp, 39.00
      - {button: Open invoice, on_click: {open: Invoice}}
      - button: Order again

  - title: Invoice
    url: shop.example/invoice
    open: false
    loads_in: 5
    content:
      - label: Due within 14 days
      - checkbox: Paid
      - button: Print

goals: {checkbox: Paid, checked: true}

script:
  - when: {checkbox: Paid, checked: true}
    finish: The invoice is marked as paid.
  - click: {checkbox: Paid}
  - when: {label: Loading}
    wait: 3
  - click: {button: Open invoice}
