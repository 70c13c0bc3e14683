import os

from agents import Agent, ComputerTool, Runner, set_tracing_disabled
from simdesk_fakes.computers import agents_computer

set_tracing_disabled(True)
agent = Agent(name="operator", model="gpt-5.4", tools=[ComputerTool(agents_computer())])
Runner.run_sync(agent, os.environ["SIMDESK_TASK"], max_turns=200)
