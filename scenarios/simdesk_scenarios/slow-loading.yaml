about: A window takes seconds to load and a job takes longer, so the model must wait and look again.
task: Open the reports and export this year's.

windows:
  - title: Portal
    content:
      - button: Reports
        on_click:
          - open: Yearly reports

  - title: Yearly reports
    open: false
    loads_in: 7
    content:
      - {label: Export, value: Not started}
      - button: Export this year
        on_click:
          - set: {label: Export, value: Running}
          - {after: 9, set: {label: Export, value: Finished}}
          - {after: 9, notify: The export has finished.}

goals: {label: Export, value: Finished}

script:
  - when: {label: Export, value: Finished}
    finish: The report is exported.
  - {when: {label: Loading}, wait: 3}
  - {when: {label: Export, value: Running}, wait: 3}
  - click: {button: Export this year}
  - click: {button: Reports}
