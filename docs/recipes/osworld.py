import os
from urllib.parse import urlsplit

from desktop_env.controllers.python import PythonController

address = urlsplit(os.environ["SIMDESK_URL"])
controller = PythonController(address.hostname, address.port)
controller.execute_python_command("pyautogui.click(200, 140); pyautogui.write('The Corner Kitchen')")
assert controller.get_screenshot().startswith(b"\x89PNG")
assert ">The Corner Kitchen</entry>" in controller.get_accessibility_tree()
assert controller.run_bash_script("echo hello > note.txt")["returncode"] == 0
assert controller.get_file("/home/user/note.txt") == b"hello\n"
