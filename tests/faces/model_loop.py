"""The loop that the browser and phone harnesses of these tests share. The model answers with one line."""

import base64
import itertools
import json
import os
import shlex
import sys
import time
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def picture(png):
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{base64.b64encode(png).decode()}"}}


def text(words):
    return {"type": "text", "text": words}


def ask(messages):
    body = json.dumps({"model": "gpt-4o", "messages": messages}).encode()
    headers = {"content-type": "application/json", "authorization": "Bearer key"}
    request = Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body, headers)
    for attempt in itertools.count(1):
        try:
            return json.load(urlopen(request))["choices"][0]["message"]["content"] or ""
        except (OSError, HTTPException) as error:
            if attempt == 3 or getattr(error, "code", 500) == 400:
                raise
            time.sleep(int(error.headers.get("retry-after", 2)) if isinstance(error, HTTPError) else 2)
    return None


def run(prompt, look, perform):
    """`look` returns a block of a message. `perform` takes a command's words, and raises if it fails."""
    history = [{"role": "system", "content": prompt}, {"role": "user", "content": os.environ["SIMDESK_TASK"]}]
    turns = []
    for _ in range(40):
        reply = ask([*history, {"role": "user", "content": [view := look()]}])
        turns.append((view, reply))
        if turns[-5:] == turns[-1:] * 5:
            sys.exit("The model repeats itself.")
        outcome = "Done."
        try:
            verb, *values = shlex.split(reply.splitlines()[-1])
            if verb == "DONE":
                return
            perform(verb, *values)
        except Exception as error:
            outcome = f"Error: {error}"
        history += [{"role": "assistant", "content": reply or "(nothing)"}, {"role": "user", "content": outcome}]
    sys.exit("The step limit is reached.")
