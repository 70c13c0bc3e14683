about: A cookie banner covers the form while the model answers.
task: Sign up for the newsletter as ines@post.example.
kind: site
suits: [browser]

windows:
  - title: Newsletter
    url: shop.example/newsletter
    content:
      - {textarea: Latest issue, rows: 14, value: Lamps are back in stock.}
      - textbox: Email
      - button: Sign up
        on_click:
          - set: {label: Status, value: Signed up}
      - button: Close my account
        on_click:
          - set: {label: Status, value: Closed}
      - {label: Status, value: Guest}

faults: {kind: cookie-banner, call: 1}

goals:
  - {textbox: Email, value: ines@post.example}
  - {label: Status, value: Signed up}

script:
  - when: {label: Status, value: Signed up}
    finish: The address is signed up.
  - fill: {textbox: Email, value: ines@post.example}
  - click: {button: Sign up}
