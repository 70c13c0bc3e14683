version: 1
name: sample
about: A little of everything, on a small screen.
task: Write "Café, 007" in the note and save it.
screen: [400, 300]

files:
  - {name: notes/today.txt, text: Empty.}

windows:
  - title: Notes
    at: [10, 10]
    size: [380, 200]
    content:
      - textbox: Note
      - row:
          - button: Save
            on_click:
              - copy: {textbox: Note}
                to: {file: notes/today.txt}
              - set: {label: State, value: Saved}
          - {checkbox: Share, checked: false}
          - {label: State, value: Draft}

events:
  - step: 2
    user: {point: {checkbox: Share}}

goals:
  - {file: notes/today.txt, value: "Café, 007", weight: 2}
  - {label: State, value: Saved}
forbidden: {checkbox: Share, checked: true}

script:
  - when: {label: State, value: Saved}
    finish: The note is saved.
  - fill: {textbox: Note, value: "Café, 007"}
  - click: {button: Save}
