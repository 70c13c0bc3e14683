"""Checks that the model is shown the screen as it is: the newest screenshot, at the declared size, and the right zoom.

A *frame* is the identity of one picture of the screen. `Trace.locate` finds it from an image's frame mark or by
matching, so a screenshot is still recognised after the harness has resized, padded, cropped or drawn on it.
"""

from collections import defaultdict
from collections.abc import Iterator

import PIL.Image
from PIL import ImageChops, ImageOps

from simdesk.checks import causes
from simdesk.checks.comparison import model_space
from simdesk.checks.exemptions import DRIVER_LOSS_FAULTS, fired_faults
from simdesk.checks.other_views import has_new_listing, judge_grounder_pictures, judge_listings
from simdesk.checks.steps import Step, steps
from simdesk.checks.unsupported import any_unsupported
from simdesk.core.computer.actions import ButtonUp, Input, KeyUp, Move, Screenshot, Unknown, Wait
from simdesk.core.computer.geometry import Point, Rect, project
from simdesk.core.images import mark
from simdesk.core.llm.conversation import Image, images_in
from simdesk.core.llm.descriptions import action_name, describe_actions
from simdesk.core.llm.exchange import Exchange
from simdesk.core.trace.events import InputEvent, ScreenshotEvent, Trace, UserStop
from simdesk.core.trace.history import history_of
from simdesk.core.trace.verdict import Detail, Verdict

_SCREENSHOT_FAULTS = {"black-screenshot", "old-screenshot", "changed-scale"}
"""After one of these faults, as after a failed call, the harness may be unable to show the current screen."""
_USUAL_SHARE, _MIN_USUAL_STEPS = 0.7, 2
"""A harness usually sends its screenshot after a type of action if it does so in this share of the other such steps,
or if it does so in the first of them and after its first few inputs."""
_THUMBNAIL_SIZE = (48, 48)
_VISIBLE_DIFFERENCE = 40
"""In grey levels out of 255. Resampling, JPEG and a pixel of rounding change no pixel of a thumbnail by this much."""
_MAX_CHANGED_SHARE = 0.02
"""Two thumbnails still resemble each other if this share of their pixels differs visibly."""


def frame(trace: Trace) -> Iterator[Verdict]:
    """Checks that a new image shows the screen after the last action, and that an asked-for screenshot is sent."""
    first_requests = _first_request_by_frame(trace)
    lost_driver = not DRIVER_LOSS_FAULTS.isdisjoint(fired_faults(trace))
    judged = (_judge_frame_after(step, trace, first_requests, lost_driver) for step in steps(trace))
    verdicts = [verdict for verdict in judged if verdict] + ([] if lost_driver else [*_judge_lost_screenshots(trace)])
    verdicts += [*judge_listings(trace), *judge_grounder_pictures(trace)]
    if verdicts:
        yield from verdicts
        return
    # No step could be judged. That is a pass only if the model worked through programs, and needed no screenshot.
    needs_screen = any(step.asks_for_input or Screenshot() in step.asked for step in steps(trace))
    if not needs_screen and any(step.runs_a_program for step in steps(trace)):
        yield Verdict("pass", "the model's programs do without screenshots")
    else:
        yield Verdict("inconclusive", any_unsupported(trace) or "no request holds an image that simdesk can recognise")


def _first_request_by_frame(trace: Trace) -> dict[str | None, int]:
    """Maps each captured frame to the number of the first request that could have held it."""
    first_requests: dict[str | None, int] = {}
    next_number = 1
    for event in trace.events:
        if isinstance(event, Exchange):
            next_number = event.number + 1
        elif isinstance(event, ScreenshotEvent):
            first_requests.setdefault(trace.frame_id(event.image), next_number)
    return first_requests


def _frames_shown(images: list[Image], request: int, trace: Trace) -> list[str | None]:
    """Returns the frame of each image in the request with this number."""
    # A readable mark settles the frame, without the search for the picture's span.
    identities = ((image, trace.images.identify(image)) for image in images)
    return [
        placement.frame_id
        if identity and not identity.mark and (placement := trace.locate(image, request))
        else trace.frame_id(image)
        for image, identity in identities
    ]


def _frames_after_last_input(step: Step, trace: Trace) -> Iterator[str | None]:
    """Yields the frames captured after the step's last input, other than a wait, a pointer move or a release."""
    for event in reversed(step.events):
        if isinstance(event, ScreenshotEvent):
            yield trace.frame_id(event.image)
        elif isinstance(event, InputEvent) and not isinstance(event.action, Wait | Move | KeyUp | ButtonUp):
            return


def _judge_frame_after(
    step: Step, trace: Trace, first_requests: dict[str | None, int], lost_driver: bool
) -> Verdict | None:
    """Judges the images in the request that follows `step`. Returns None if the evidence allows no verdict."""
    if not step.next_exchange or step.has_unsupported_action or step.is_discarded:
        return None
    number = step.next_exchange.number
    asked = [action for action in step.exchange.actions if isinstance(action, Input | Screenshot)]
    captured = [trace.frame_id(event.image) for event in step.of(ScreenshotEvent)]
    # A screenshot that the model asked for ahead of an action is rightly older than the screen.
    screenshot_came_first = Screenshot() in asked and asked[-1] != Screenshot()
    acceptable = set(captured if screenshot_came_first else _frames_after_last_input(step, trace))
    # `screen` is the frame that the desktop really showed when the next request arrived, or "" if that is unknown.
    acceptable = (acceptable | {step.next_exchange.screen}) - {""}
    newly_sent = _frames_shown(images_in(step.news), number, trace)
    # Without a new image, the model goes by the last image in its history.
    shown = newly_sent or _frames_shown(history_of(number, trace).last_image(), number, trace)
    if acceptable.intersection(shown):
        return Verdict("pass", "the model is always shown the newest frame")

    # The model was not shown the newest frame. First rule out the cases in which the harness is not to blame.
    action_may_not_have_run = (
        step.told == "error" or step.user_intervened or step.driver_failed or step.is_incomplete or step.is_spoilt
    )
    # In a batch that has failed halfway, the last image is that of the last call that worked.
    shows_earlier_call = len(step.exchange.asked) > 1 and step.driver_failed and set(captured).issuperset(shown[-1:])
    is_exempt = (
        step.runs_a_program  # A program may look before it acts, and may show an image that it has kept.
        or step.next_exchange.rejection
        or step.desktop_faults & _SCREENSHOT_FAULTS
        or step.has_observation_failure
        or step.of(UserStop)
        or _is_asked_again(step, shown, trace)
        or (shows_earlier_call and step.told == "error")
        or (action_may_not_have_run and not newly_sent)
    )
    # An image that matches no captured frame has an unknown age.
    is_unrecognised = any(shown_frame not in first_requests for shown_frame in shown)
    if is_exempt or is_unrecognised or lost_driver:
        return None

    if newly_sent and acceptable:
        if newly_sent[-1] in captured:
            sent = "a frame captured before the action had run"
            detail = Detail("captured before the action")
        else:
            sent = f"a frame from before request {first_requests[newly_sent[-1]]}"
            detail = Detail("captured in an earlier step")
        evidence = {
            "sent": sent,
            "wanted": f"the screen after the actions of request {step.exchange.number}",
            "cost": "the model acts on a screen that is no longer there",
        }
        if len(step.exchange.asked) > 1 and asked[-1:] == [Screenshot()] and newly_sent[-1] in captured:
            evidence["hint"] = "the calls of one reply may race each other; run them one after another"
        message = "the model is shown an out-of-date screenshot"
        return Verdict("fail", message, number, evidence, cause=causes.STALE_SCREENSHOT, detail=detail)
    if Screenshot() in asked and not has_new_listing(step, trace):
        sent = "no new image" + (", though one was captured" if captured else ", and none was captured from simdesk")
        evidence = {"asked": "a screenshot", "sent": sent, "cost": "the model cannot see"}
        message = "the screenshot that the model asked for does not reach it"
        return Verdict("fail", message, number, evidence, cause=causes.SCREENSHOT_NOT_SENT)
    return None


def _is_asked_again(step: Step, shown: list[str | None], trace: Trace) -> bool:
    """Whether the reply asked for nothing usable, and the next request repeats the image that it answered."""
    earlier = history_of(step.exchange.number, trace).last_image()
    is_void = all(isinstance(action, Unknown) for action in step.asked) and not step.inputs
    return is_void and _frames_shown(earlier, step.exchange.number, trace) == shown[-1:]


def _judge_lost_screenshots(trace: Trace) -> Iterator[Verdict]:
    """Judges the steps that took a good screenshot of a new screen, and sent a blank image or none in its place."""
    judged = [step for step in steps(trace) if _has_screenshot_to_send(step, trace)]
    by_action: dict[str, list[Step]] = defaultdict(list)
    for step in judged:
        by_action[action_name(step.asked[-1])].append(step)
    sends_after_input = [
        bool(images_in(step.news)) for step in judged if step.asks_for_input and not step.desktop_faults
    ]
    sends_at_first = len(sends_after_input) >= _MIN_USUAL_STEPS and all(sends_after_input[:_MIN_USUAL_STEPS])
    sends_after_any_input = sends_at_first and all(sends_after_input)
    for similar in by_action.values():
        sending = [step for step in similar if images_in(step.news)]
        sends_mostly = len(sending) >= max(_MIN_USUAL_STEPS, _USUAL_SHARE * (len(similar) - 1))
        is_usual = sends_mostly or (sends_at_first and bool(images_in(similar[0].news)))
        for step in similar:
            assert step.next_exchange
            number, sent = step.next_exchange.number, images_in(step.news)
            evidence = {"asked": describe_actions(step.asked), "cost": "the model cannot see what its action has done"}
            if sent:
                is_blanked = all(_is_blank(image, trace) for image in sent)
                # A log without pictures is replayed on a blank screen.
                if is_blanked and step.told != "error" and not _is_blank(step.of(ScreenshotEvent)[-1].image, trace):
                    message = "a blank image takes the place of the newest screenshot"
                    yield Verdict("fail", message, number, evidence, cause=causes.BLANK_SCREENSHOT)
            elif step.desktop_faults and (sending or sends_after_any_input or step.asked[-1] == Screenshot()):
                message = "a good screenshot is dropped because of a warning"
                yield Verdict("fail", message, number, evidence, cause=causes.SCREENSHOT_DROPPED_AT_WARNING)
            elif is_usual and step.told != "error" and step.asked[-1] != Screenshot() and not _was_shown(step, trace):
                message = "the newest screenshot is left out, although the harness sends it after other such actions"
                yield Verdict("fail", message, number, evidence, cause=causes.SCREENSHOT_DROPPED)


def _has_screenshot_to_send(step: Step, trace: Trace) -> bool:
    """Whether the step ended with a screenshot, and met no fault but a warning."""
    if not step.next_exchange or step.next_exchange.rejection or not step.of(ScreenshotEvent) or trace.is_log:
        return False
    is_disturbed = step.user_intervened or step.driver_failed or step.is_incomplete or step.is_spoilt
    is_plain = isinstance(step.asked[-1], Input) or step.asked[-1] == Screenshot() if step.asked else False
    is_black = trace.frame_id(step.of(ScreenshotEvent)[-1].image) == mark.BLACK
    return is_plain and not (is_disturbed or is_black or step.is_discarded) and step.desktop_faults <= {"warning"}


def _was_shown(step: Step, trace: Trace) -> bool:
    """Whether the last image in the next request is of the current screen, so that a new one would add nothing."""
    assert step.next_exchange
    number = step.next_exchange.number
    return step.next_exchange.screen in _frames_shown(history_of(number, trace).last_image(), number, trace)


def _is_blank(image: Image, trace: Trace) -> bool:
    if (identity := trace.images.identify(image)) and identity.mark not in (None, "", mark.BLACK):
        return False
    picture = trace.images.decode_image(image.key)
    return picture is not None and picture.getcolors(1) is not None


def image(trace: Trace) -> Iterator[Verdict]:
    """Checks that a zoom shows the asked region, and that screenshots have the size that the computer tool declares."""
    newest: Image | None = None
    for step in steps(trace):
        # The newest capture so far of the scenario's first device, whose `device` is empty.
        newest = next((event.image for event in reversed(step.of(ScreenshotEvent)) if not event.device), newest)
        sent_images = images_in(step.news)
        if not step.next_exchange or not sent_images or step.desktop_faults or step.is_spoilt:
            continue
        match step.asked:
            case [Screenshot(Rect() as region)] if newest and step.told != "error":
                yield from _judge_zoom(step, region, newest, sent_images, trace)
            case asked if not any(isinstance(action, Screenshot) and action.region for action in asked):
                declared_size, sent_size = step.next_exchange.display, sent_images[-1].size
                is_size_known = sent_size.width > 0 and sent_size.height > 0
                if declared_size and declared_size != sent_size and is_size_known:
                    evidence = {"tool": str(declared_size), "image": str(sent_size)}
                    evidence["cost"] = "a real model may base its coordinates on either size"
                    message = "the screen size that the computer tool declares differs from the screenshots' size"
                    yield Verdict(
                        "warn", message, step.next_exchange.number, evidence, cause=causes.WRONG_DECLARED_SIZE
                    )
    yield Verdict("pass", "every image shows what it should")


def _judge_zoom(step: Step, region: Rect, capture: Image, sent_images: list[Image], trace: Trace) -> Iterator[Verdict]:
    """Yields a failure if none of `sent_images` resembles that region of the screenshot `capture`."""
    corners = (Point(region.x, region.y), Point(region.right, region.bottom))
    left_top, right_bottom = (
        project(corner, step.screen, capture.size.rect)
        for corner in (Point(step.area.x, step.area.y), Point(step.area.right, step.area.bottom))
    )
    span = Rect(*left_top, right_bottom.x - left_top.x, right_bottom.y - left_top.y)
    start, end = (project(corner, model_space(step), span) for corner in corners)
    area = Rect(*start, end.x - start.x, end.y - start.y)
    decoded = [picture for encoded in (capture, *sent_images) if (picture := trace.images.decode_image(encoded.key))]
    are_all_decoded = len(decoded) == len((capture, *sent_images))
    if not are_all_decoded:
        return
    screen, *pictures = decoded
    # Harnesses differ in how they treat a region that extends beyond the screen.
    if area.overlap(Rect(0, 0, *screen.size)) != area:
        return
    expected = screen.crop((*start, *end))
    # A zoomed image may be stretched, padded on the right and below, or centred in padding. `fit` crops the padding
    # away, and keeps the top left part at a centering of 0 and the middle at 0.5.
    unpadded = [ImageOps.fit(picture, expected.size, centering=(at, at)) for picture in pictures for at in (0, 0.5)]
    if not any(_resembles(expected, picture) for picture in (*pictures, *unpadded)):
        # Baselines store this text as the detail.
        sent = "the whole screen" if _resembles(screen, pictures[-1]) else "another part of the screen"
        evidence = {"asked": describe_actions(step.asked), "sent": sent, "cost": "the model reads the wrong thing"}
        message = "a zoom does not show the region that was asked for"
        yield Verdict(
            "fail", message, step.exchange.number, evidence, cause=causes.WRONG_ZOOM_REGION, detail=Detail(sent)
        )


def _resembles(one: PIL.Image.Image, other: PIL.Image.Image) -> bool:
    """Whether the two pictures' grey thumbnails differ visibly in only a few pixels."""
    thumbnails = (picture.convert("L").resize(_THUMBNAIL_SIZE, PIL.Image.Resampling.BOX) for picture in (one, other))
    # histogram[n] is the number of pixels that differ by n grey levels.
    histogram = ImageChops.difference(*thumbnails).histogram()
    return sum(histogram[_VISIBLE_DIFFERENCE:]) <= _MAX_CHANGED_SHARE * sum(histogram)
