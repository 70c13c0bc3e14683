about: Every widget and every kind of window.
task: Look around.
files:
  - {name: inbox/a.txt, text: alpha}
  - {name: inbox/b.txt, text: beta}
windows:
  - title: Files
    at: [620, 30]
    size: [420, 640]
    url: files.example
    content:
      - row:
          - list: Inbox
            shows: inbox
            rows: 3
            accepts_drops: true
            context_menu:
              - {item: Delete, on_click: [{remove: {item: "*", in: Inbox, selected: true}}]}
              - {item: Rename, enabled: false}
          - {list: Archive, shows: archive, rows: 3, accepts_drops: true}
      - {label: Preview, shows: inbox/a.txt}
      - list: Fruit
        rows: 3
        items: [Apple, Banana, Cherry, Date, Elder, Fig, Grape, Honeydew, Kiwi]
        on_double_click: [{set: {label: Status, value: opened}}]
      - table: People
        rows: 2
        columns: [Who, Age]
        cells: [[Ada, "36"], [Bob, "41"], [Cy, "29"]]
      - {canvas: Shapes, rows: 2, items: [Sun, Moon]}
      - scrollarea: More
        rows: 4
        content:
          - checkbox: First
          - {dropdown: Unit, items: [cm, inch]}
          - textbox: Middle
          - button: Last
  - title: Form
    at: [60, 20]
    size: [520, 730]
    url: form.example
    content:
      - row:
          - menu: File
            content:
              - item: Save
                shortcut: ctrl+s
                on_click: [{copy: {textarea: Notes}, to: {file: inbox/a.txt}}, {notify: Saved}]
              - {item: Print, enabled: false}
              - {item: Quit, on_click: [{open: Confirm}]}
          - menu: View
            content:
              - {item: Report, on_click: [{open: Report}]}
      - label: Status
      - row:
          - {textbox: Name, on_enter: [{set: {label: Status, value: entered}}]}
          - password: Secret
      - {textbox: City, value: New York}
      - {textarea: Notes, rows: 3, counter: true, value: "one two\nthree"}
      - {checkbox: Agree, on_change: [{set: {label: Status, value: changed}}]}
      - {radio: Size, items: [Small, Large], value: Small}
      - {dropdown: Colour, items: [Red, Green, Blue], value: Red}
      - {slider: Volume, value: "30", step: 5}
      - tabs: Pages
        content:
          - {tab: Front, content: [{checkbox: Near}]}
          - {tab: Back, content: [{textbox: Far}]}
      - row:
          - {button: Ask, on_click: [{open: Confirm}]}
          - {button: Later, on_click: [{after: 2, notify: Done}]}
          - {button: Lock, on_click: [{lock: pw}]}
          - {button: Never, enabled: false, on_click: [{set: {label: Status, value: wrong}}]}
  - title: Confirm
    kind: dialog
    open: false
    content:
      - label: Are you sure?
      - row:
          - {button: Cancel, on_click: [{close: Confirm}]}
          - {button: OK, on_click: [{set: {label: Status, value: confirmed}}, {close: Confirm}]}
  - title: Report
    open: false
    loads_in: 3
    url: report.example
    content:
      - {dropdown: Year, items: ["2026", "2027"]}
      - button: Export
