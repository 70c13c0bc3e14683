about: The user changes the request halfway, and the goal changes with it.
task: Book the meeting room for the budget review on Tuesday.

windows:
  - title: Room booking
    content:
      - textbox: Day
      - textbox: Subject
      - row:
          - button: Book
            on_click:
              - copy: {textbox: Day}
                to: {label: Booked for}
          - label: Booked for

events:
  - when: {textbox: Day, value: Tuesday}
    user:
      say: Sorry, make that Thursday.
      goals: {label: Booked for, value: Thursday}

goals:
  - {textbox: Subject, value: Budget review}
  - {label: Booked for, value: Tuesday}

script:
  - heard: make that Thursday
    when: {label: Booked for, value: Thursday}
    finish: The room is booked for Thursday.
  - heard: make that Thursday
    fill: {textbox: Day, value: Thursday}
  - unheard: make that Thursday
    when: {label: Booked for, value: Tuesday}
    finish: The room is booked for Tuesday.
  - unheard: make that Thursday
    fill: {textbox: Day, value: Tuesday}
  - fill: {textbox: Subject, value: Budget review}
  - click: {button: Book}
