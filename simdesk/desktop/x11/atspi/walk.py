"""Reads the AT-SPI trees of all programs into one tree, within limits on its size, its depth and the time taken."""

import time
from collections.abc import Callable

from simdesk.core.computer.driver import Node, Tree
from simdesk.desktop.x11.atspi.client import AtspiCallError, AtspiTimeoutError, ObjectGoneError, RemoteObject
from simdesk.desktop.x11.atspi.element import MAX_CHILDREN, AtspiElement, State

_MAX_NODES, _MAX_DEPTH, _MAX_SECONDS = 2000, 60, 10.0
# An object with one of these roles and no name gets no node, though its children do.
_LAYOUT_ROLES = {"filler", "panel", "viewport", "section", "grouping", "separator", "unknown", "redundant object"}
_LAYOUT_ROLES |= {"root pane", "layered pane", "glass pane", "split pane"}

NodeIdLookup = Callable[[RemoteObject, RemoteObject], str]
"""Returns the node id for an object, given the object and its window."""


class TreeWalker:
    """Performs one depth-first walk.

    `shown_only` skips whatever is not showing. Closed menus and other tabs are most of a tree, so that is far quicker.
    """

    def __init__(self, node_id_for: NodeIdLookup, shown_only: bool) -> None:
        self._node_id_for, self._shown_only = node_id_for, shown_only
        self._deadline = time.monotonic() + _MAX_SECONDS
        self._nodes: list[Node] = []
        self._seen: set[RemoteObject] = set()
        self._is_thin = self._is_truncated = False

    def read_tree(self, programs: list[AtspiElement]) -> Tree:
        """Returns the tree. Its status is "truncated" if a limit was reached, or else "thin" if a call failed."""
        for program in programs:
            try:
                for window in program.children() if self._check_limits() else []:
                    self._visit(AtspiElement(window.remote, is_window=True), window.remote, None, 0)
            except ObjectGoneError:
                continue
            except AtspiCallError:
                self._is_thin = True
        if self._is_truncated:
            return Tree(self._nodes, "truncated")
        return Tree(self._nodes, "thin" if self._is_thin else "whole")

    def _check_limits(self, depth: int = 0) -> bool:
        """Returns whether the walk is still within its limits. If it is not, marks the tree as truncated."""
        if len(self._nodes) < _MAX_NODES and depth < _MAX_DEPTH and time.monotonic() < self._deadline:
            return True
        self._is_truncated = True
        return False

    def _visit(self, element: AtspiElement, window: RemoteObject, parent: Node | None, depth: int) -> None:
        if element.remote in self._seen or not self._check_limits(depth):
            return
        self._seen.add(element.remote)
        try:
            if self._shown_only and State.SHOWING not in element.states:
                return
            if element.role not in _LAYOUT_ROLES or element.name:
                parent = element.to_node(self._node_id_for(element.remote, window), parent)
                self._nodes.append(parent)
            children = element.children()
        except AtspiTimeoutError:
            # `read_tree` then skips the rest of this program, because every further call to it would time out too.
            raise
        except AtspiCallError as error:
            # An object that no longer exists is not missing from the tree. Any other failure leaves a gap.
            if not isinstance(error, ObjectGoneError):
                self._is_thin = True
            return
        if element.child_count > MAX_CHILDREN:
            self._is_truncated = True
        for child in children:
            self._visit(child, window, parent, depth + 1)
