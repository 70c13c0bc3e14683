"""Lists the published harnesses to mutate, and their functions that hold the loop, the actions and the history."""

import os
import sysconfig
from pathlib import Path
from typing import NamedTuple

THIRD_PARTY = Path(os.environ.get("SIMDESK_THIRD_PARTY", Path(__file__).parents[2] / ".tox"))
LAUNCHERS = Path(__file__).with_name("launchers")


class Subject(NamedTuple):
    launcher: str
    environment: str
    """Its name in `ci/third_party.py`."""
    functions: dict[str, str]
    """For each file of the installed package, the names of the functions to mutate, separated by spaces."""

    @property
    def python(self):
        return THIRD_PARTY / self.environment / "bin" / "python"

    def path_of(self, file):
        return Path(sysconfig.get_path("purelib", "venv", {"base": THIRD_PARTY / self.environment}), file)


SUBJECTS = [
    Subject(
        "cua",
        "cua",
        {
            "cua_agent/agent.py": "run _handle_item _is_retryable_error _predict_step_with_retry get_output_call_ids",
            "cua_agent/loops/anthropic.py": "predict_step _scale_coordinate _map_computer_tool_to_anthropic "
            "_convert_responses_items_to_completion_messages _convert_completion_to_responses_items",
            "cua_agent/responses.py": "replace_failed_computer_calls_with_function_calls make_failed_tool_call_items",
        },
    ),
    Subject(
        "osworld_claude",
        "osworld-agent",
        {
            "mm_agents/anthropic/main.py": "__init__ add_tool_result parse_actions_from_tool_call predict",
            "mm_agents/anthropic/utils.py": "_inject_prompt_caching _maybe_filter_to_n_most_recent_images "
            "_response_to_params",
        },
    ),
    Subject(
        "open_interpreter",
        "open-interpreter",
        {
            "interpreter/computer_use/loop.py": "sampling_loop _make_api_tool_result",
            "interpreter/computer_use/tools/collection.py": "run",
            "interpreter/computer_use/tools/computer.py": "smooth_move_to __call__ screenshot scale_coordinates",
        },
    ),
    Subject(
        "agents_sdk",
        "agents",
        {
            "agents/run_internal/tool_actions.py": "ComputerAction.execute _execute_action_and_capture _iter_actions "
            "_normalize_modifier_keys _filter_supported_kwargs _supported_keyword_arguments",
            "agents/run_internal/tool_execution.py": "execute_computer_actions",
        },
    ),
]
