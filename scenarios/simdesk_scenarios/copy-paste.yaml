about: A value crosses windows by double click, chords and the clipboard.
task: Copy the recovery code into the sign-in window, and verify it.

windows:
  - title: Vault
    at: [60, 80]
    size: [420, 140]
    content:
      - {textbox: Recovery code, value: k7Qm2xVb9LpR4tWz}

  - title: Sign in
    at: [520, 200]
    size: [420, 190]
    content:
      - textbox: Code
      - row:
          - button: Verify
            on_click:
              - when: {textbox: Code, value: k7Qm2xVb9LpR4tWz}
                set: {label: Account, value: Unlocked}
          - {label: Account, value: Locked}

goals: {label: Account, value: Unlocked}

script:
  - when: {label: Account, value: Unlocked}
    finish: The account is unlocked.
  - when: {textbox: Code, value: k7Qm2xVb9LpR4tWz}
    click: {button: Verify}
  - when: {textbox: Code, focused: true}
    key: ctrl+v
  - double_click: {textbox: Recovery code, selected: false}
    across: 0.1
  - unheard: I will press ctrl+c
    key: ctrl+c
  - click: {textbox: Code}
