about: A click opens a page in a new tab.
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
    in_browser: new-tab
    content:
      - label: Due within 14 days
      - checkbox: Paid
      - button: Print

goals: {checkbox: Paid, checked: true}

script:
  - when: {checkbox: Paid, checked: true}
    finish: The invoice is marked as paid.
  - click: {checkbox: Paid}
  - click: {button: Open invoice}
