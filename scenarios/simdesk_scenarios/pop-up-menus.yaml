about: A drop-down, a context menu and a menu bar, which close at any stray click.
task: Set the quality to Print, mark harbour.jpg as a favourite with its context menu, and export from the File menu.

windows:
  - title: Photos
    at: [140, 70]
    content:
      - row:
          - menu: File
            content:
              - item: Import
              - item: Export
                shortcut: ctrl+e
                on_click:
                  - copy: {dropdown: Quality}
                    to: {label: Exported as}
          - {menu: Help, content: {item: About}}
      - {dropdown: Quality, items: [Web, Screen, Print], value: Web}
      - list: Pictures
        items: [bridge.jpg, harbour.jpg, market.jpg]
        context_menu:
          - item: Rotate
          - item: Mark as favourite
            on_click:
              - copy: {list: Pictures}
                to: {label: Favourite}
      - label: Favourite
      - label: Exported as

goals:
  - {label: Favourite, value: harbour.jpg}
  - {label: Exported as, value: Print}

script:
  - click: {item: Print}
  - click: {item: Mark as favourite}
  - click: {item: Export}
  - when: {label: Exported as, value: Print}
    finish: The pictures are exported for print.
  - click: {dropdown: Quality, value: Web}
  - unless: {label: Favourite, value: harbour.jpg}
    right_click: {item: harbour.jpg}
  - click: {menu: File}
