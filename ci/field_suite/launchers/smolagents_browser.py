"""Runs smolagents' web browser, which drives Chrome through Helium, in the browser at `argv[1]`."""

import os
import shutil
import sys

import helium
from selenium import webdriver
from smolagents import OpenAIModel, vision_web_browser

options = webdriver.ChromeOptions()
options.debugger_address = sys.argv[1].removeprefix("http://")
# Its own command would start a visible Chrome, on no page.
vision_web_browser.driver = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
helium.set_driver(vision_web_browser.driver)
agent = vision_web_browser.initialize_agent(OpenAIModel("gpt-4o"))
agent.python_executor("from helium import *")
result = agent.run(os.environ["SIMDESK_TASK"] + vision_web_browser.helium_instructions, return_full_result=True)
sys.exit(0 if result.state == "success" else "The agent reached the step limit.")
