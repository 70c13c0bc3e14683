"""Tests how a listing of elements is read, in the layouts that browser and phone agents use."""

import pytest
from msgspec.structs import replace

from simdesk.core.computer.driver import Node
from simdesk.core.computer.geometry import Rect
from simdesk.core.llm.conversation import Message, Text
from simdesk.core.llm.listing import listed_ids, listed_tree


def tree(*nodes):
    return [Node(str(index), role, name, Rect(0, 0, 9, 9)) for index, (role, name) in enumerate(nodes)]


FORM = tree(("textbox", "Full name"), ("checkbox", "Save"), ("button", "Save"), ("button", "Save as"))


@pytest.mark.parametrize(
    "listing",
    [
        "Full name\n[7]<input id=n1 aria-label=Full name />\n[8]<input id=n2 type=checkbox aria-label=Save />\n"
        "[10]<button />\n\tSave as\n[9]<button />\n\tSave",
        '- generic [ref=1]: Full name\n- textbox "Full name" [ref=7]\n- checkbox "Save" [ref=8]\n'
        '- button "Save as" [ref=10]\n- button "Save" [ref=9]',
        '7. EditText: "app:id/full_name", "Ines"\n8. CheckBox: "Save"\n9. Button: "Save"\n10. Button: "Save as"',
    ],
)
def test_each_node_gets_its_own_id(listing):
    assert listed_ids(FORM, listing.splitlines()) == {"0": "7", "1": "8", "2": "9", "3": "10"}


def test_elements_of_one_name_are_told_apart_by_order_or_not_at_all():
    nodes = tree(("button", "Delete"), ("button", "Delete"))
    assert listed_ids(nodes, ["[4] button Delete", "[6] button Delete"]) == {"0": "4", "1": "6"}
    assert listed_ids(nodes, ["[4] button Delete"]) == {}


def index_of(names, *trees, **options):
    return listed_tree([Message("user", (Text("\n".join(names)),))], trees, **options)


def test_a_listing_without_a_new_value_is_of_the_earlier_tree():
    before = [replace(FORM[0], value="Old"), *FORM[1:]]
    after = [replace(FORM[0], value='"New" & so on'), *FORM[1:]]
    assert index_of(["Full name: Old", "Save", "Save as"], before, after) == 0
    assert index_of(["Full name: &quot;New&quot; &amp; so on", "Save", "Save as"], before, after) == 1


def test_a_history_beside_the_listing_may_name_what_is_gone():
    with_dialog = [*FORM, replace(FORM[2], id="9", name="Not now")]
    lines = ["Clicked Not now.", "", "[1] textbox Full name", "[2] button Save", "[3] button Save as"]
    assert index_of(lines, with_dialog, FORM) == 1


def test_a_listing_may_reach_beyond_the_viewport_and_may_overlook_a_part():
    page = tree(*(("button", name) for name in "ABCDE"))
    scrolled = [replace(node, visible=node.name > "B") for node in page]
    assert index_of("ABCDE", page, scrolled) == 1
    assert (index_of("ABC", page[:3], page), index_of("ABC", page[:3], page, may_omit=True)) == (0, 1)
    assert index_of("ABCDE", page, page[:3], may_omit=True) == 0
