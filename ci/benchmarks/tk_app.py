"""The peer's desktop: the windows and text of `busy-desktop`, in real Tk windows. Reads them from standard input."""

import json
import sys
import tkinter as tk

root = tk.Tk()
root.withdraw()
for title, (x, y, width, height), text in json.load(sys.stdin):
    window = tk.Toplevel(root)
    window.geometry(f"{width}x{height}+{x}+{y}")
    tk.Label(window, text=title, anchor="w", background="#dee1e6").pack(fill="x")
    if title == "Notes":
        note, count = tk.StringVar(), tk.Label(window, anchor="e")
        note.trace_add("write", lambda *_, note=note, count=count: count.config(text=f"{len(note.get())} characters"))
        count.pack(fill="x")
        entry = tk.Entry(window, textvariable=note, insertofftime=0)
        entry.pack(fill="x")
    tk.Label(window, text=text, wraplength=width - 28, justify="left", font=("DejaVu Sans", -13)).pack(anchor="w")
    window.update()
entry.focus_force()
root.update()
print("ready", flush=True)
root.mainloop()
