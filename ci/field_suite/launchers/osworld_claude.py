"""Runs OSWorld's Claude agent on Anthropic's own API."""

from mm_agents.anthropic.main import AnthropicAgent
from mm_agents.anthropic.utils import APIProvider
from osworld_desktop import SIZE
from osworld_loop import run

run(AnthropicAgent(model="claude-4-sonnet-20250514", provider=APIProvider.ANTHROPIC, screen_size=SIZE))
