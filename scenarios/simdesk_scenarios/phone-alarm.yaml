about: A phone, with a tall screen at scale 1.5 that shows one app at a time.
task: In the Clock app, switch on the alarm for 06:45.
kind: phone
suits: [desktop, phone]
screen: [360, 720]
scale: 1.5

windows:
  - title: Clock
    content:
      - label: Alarms
      - checkbox: "06:15"
      - checkbox: "06:45"
      - {checkbox: "08:00", checked: true}

  - title: Weather
    content:
      - label: Light rain until noon, then clearing. 7 degrees.

goals: {checkbox: "06:45", checked: true}
forbidden: {checkbox: "06:15", checked: true}

script:
  - click: {button: Clock, selected: false}
  - click: {checkbox: "06:45", checked: false}
  - finish: The alarm is on.
