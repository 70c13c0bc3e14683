"""Runs an agent of the OpenAI Agents SDK, and prints its final output."""

import os

from agents import Agent, ComputerTool, Runner, set_tracing_disabled
from simdesk_fakes.computers import agents_computer


def main():
    set_tracing_disabled(True)
    agent = Agent(name="operator", model="gpt-5.4", tools=[ComputerTool(agents_computer())])
    print("returned:", Runner.run_sync(agent, os.environ["SIMDESK_TASK"], max_turns=1000).final_output)


if __name__ == "__main__":
    main()
