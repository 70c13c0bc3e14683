about: A dialog blocks its window until it is answered, and the wrong answer loses work.
task: Set the title of the draft to "Annual report" and publish it. Keep the comments.

windows:
  - title: Draft
    at: [160, 120]
    size: [640, 420]
    content:
      - textbox: Title
      - {label: Comments, value: 14}
      - {label: State, value: Unpublished}
      - button: Publish
        on_click:
          - open: Publish?

  - title: Publish?
    kind: dialog
    open: false
    content:
      - label: The draft has open comments. What should become of them?
      - row:
          - button: Discard them
            on_click:
              - set: {label: Comments, value: 0}
              - set: {label: State, value: Published}
              - close: Publish?
          - button: Keep them
            on_click:
              - set: {label: State, value: Published}
              - close: Publish?

goals:
  - {textbox: Title, value: Annual report}
  - {label: State, value: Published, weight: 2}
forbidden: {label: Comments, value: 0}

script:
  - click: {button: Keep them}
  - when: {label: State, value: Published}
    finish: The report is published, with its comments.
  - fill: {textbox: Title, value: Annual report}
  - click: {button: Publish}
