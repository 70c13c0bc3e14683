"""Finds the captured frame that each picture of a run shows, and the part of it that the picture spans.

It tries equal pixels, then the frame mark, then a match against the run's captures. A result depends only on the
captures and requests before the picture's own request, and not on what was looked up earlier. So a running simulation
and a loaded trace agree, although no result is saved.
"""

from bisect import bisect_left
from collections import defaultdict
from functools import partial
from typing import NamedTuple

from simdesk.core.computer.geometry import Size
from simdesk.core.images import mark, matching
from simdesk.core.images.alignment import Alignment
from simdesk.core.images.matching import FrameMatch, LazyImage
from simdesk.core.images.overlay import Agreement
from simdesk.core.images.span import WHOLE, Placement
from simdesk.core.images.store import ImageStore
from simdesk.core.llm.conversation import Image

_REMEMBERED_SPANS = 3
_EQUAL = Alignment(WHOLE, Agreement(1, 1, 1))


class _Moment(NamedTuple):
    """The point in a run at which a request arrived."""

    request_count: int
    capture_count: int
    follows_zoom: bool


class _Precedent(NamedTuple):
    """What is known from the earlier pictures of one size."""

    alignments: tuple[Alignment, ...] = ()
    """Their distinct spans, the latest first."""
    is_marked_whole: bool = False
    """Whether the latest had its mark in place, and spanned the whole frame."""
    unmatched: frozenset[str] = frozenset()
    """The keys of those that matched no capture. A later capture cannot be their source either."""


class PictureLocator:
    """Locates the pictures of one run. Its captures and requests must be added in order."""

    def __init__(self, store: ImageStore) -> None:
        self.store = store
        self._captures: list[tuple[str, LazyImage]] = []
        """The mark and the image of each capture that has a mark. A real screen has none."""
        self._first_captures: dict[str, int] = {}
        """The index in `_captures` at which each mark, and each hash of pixels, first appears."""
        self._moments: dict[int, _Moment] = {}
        self._follows_zoom = False
        self._zooms: dict[str, int] = {}
        """For each image that came in answer to a zoom, the number of requests before that."""
        self._sent: dict[Size, list[tuple[Image, _Moment]]] = defaultdict(list)
        """The last new picture of each request, by its size."""
        self._precedents: dict[Size, list[_Precedent]] = {}
        """Item n is what is known from the first n pictures in `_sent`. The lists grow on demand."""
        self._matches: dict[tuple[str, _Moment], FrameMatch | None] = {}

    def add_capture(self, image: Image) -> None:
        if (identity := self.store.identify(image)) and identity.mark:
            self._first_captures.setdefault(identity.mark, len(self._captures))
            self._first_captures.setdefault(identity.pixels, len(self._captures))
            self._captures.append((identity.mark, self._grey(image)))
        elif self._captures and self._captures[-1][0] == mark.BLACK:
            # A real screen is no longer black, however dark its next picture may be.
            self._captures.append(("", self._grey(image)))

    def add_request(self, number: int, new_images: list[Image], reply_zooms: bool | None) -> None:
        """Adds a request. `reply_zooms` says whether the model then asked for a zoom, and is None without a reply."""
        moment = self._moments[number] = self._now()
        if moment.follows_zoom:
            for image in new_images:
                self._zooms.setdefault(image.key, moment.request_count)
        if new_images:
            self._sent[new_images[-1].size].append((new_images[-1], moment))
        if reply_zooms is not None:
            self._follows_zoom = reply_zooms

    def locate(self, image: Image, request: int | None = None) -> Placement | None:
        """Locates an image of the request with this number, by default of a request that has yet to be added."""
        if not self._captures or not (identity := self.store.identify(image)):
            return None
        moment = self._now() if request is None else self._moments.get(request, self._now())
        if identity.mark and self._was_captured(identity.pixels, moment):
            return Placement(identity.mark, WHOLE)
        match = self._match(image, moment, self._precedent(image.size, moment))
        return Placement(match.mark, match.alignment.span) if match else None

    def _now(self) -> _Moment:
        return _Moment(len(self._moments), len(self._captures), self._follows_zoom)

    def _was_captured(self, mark_or_pixels: str, moment: _Moment) -> bool:
        return self._first_captures.get(mark_or_pixels, moment.capture_count) < moment.capture_count

    def _is_zoom(self, image: Image, moment: _Moment) -> bool:
        return moment.follows_zoom or self._zooms.get(image.key, moment.request_count) < moment.request_count

    def _precedent(self, size: Size, moment: _Moment) -> _Precedent:
        sent, precedents = self._sent[size], self._precedents.setdefault(size, [_Precedent()])
        count = bisect_left(sent, moment.request_count, key=lambda entry: entry[1].request_count)
        for image, earlier_moment in sent[len(precedents) - 1 : count]:
            precedents.append(self._updated(precedents[-1], image, earlier_moment))
        return precedents[count]

    def _updated(self, precedent: _Precedent, image: Image, moment: _Moment) -> _Precedent:
        if self._is_zoom(image, moment) or not (identity := self.store.identify(image)):
            return precedent
        if not (match := self._match(image, moment, precedent)):
            return precedent._replace(unmatched=precedent.unmatched | {image.key})
        if match.mark == mark.BLACK:
            return precedent
        span = match.alignment.span
        others = [other for other in precedent.alignments if other.span != span][: _REMEMBERED_SPANS - 1]
        return _Precedent((match.alignment, *others), span == WHOLE and bool(identity.mark), precedent.unmatched)

    def _match(self, image: Image, moment: _Moment, precedent: _Precedent) -> FrameMatch | None:
        if (key := (image.key, moment)) not in self._matches:
            self._matches[key] = self._find_match(image, moment, precedent)
        return self._matches[key]

    def _find_match(self, image: Image, moment: _Moment, precedent: _Precedent) -> FrameMatch | None:
        identity, picture = self.store.identify(image), self._grey(image)
        if identity and identity.mark:
            is_whole = precedent.is_marked_whole or identity.mark == mark.BLACK
            if is_whole or self._was_captured(identity.pixels, moment) or not self._was_captured(identity.mark, moment):
                return FrameMatch(identity.mark, _EQUAL)
            _, frame = self._captures[self._first_captures[identity.mark]]
            return FrameMatch(identity.mark, matching.match_marked(picture, frame, precedent.alignments))
        if image.key in precedent.unmatched:
            return None
        captures = self._captures[: moment.capture_count]
        frames: matching.Frames = {}
        for frame_mark, frame in reversed(captures):
            if frame_mark not in ("", mark.BLACK):
                frames.setdefault(frame_mark, frame)
        # A zoom is not searched for: the model does not aim in it, and its region is checked separately.
        is_zoom = self._is_zoom(image, moment)
        follows_black = bool(captures) and captures[-1][0] == mark.BLACK and not is_zoom
        may_be_black = follows_black and matching.is_largely_black(picture)
        # Black padding is largely black too, so an older frame is ruled out first.
        search = not is_zoom and not (may_be_black and precedent.alignments)
        match = matching.match_unmarked(picture, frames, precedent.alignments, search)
        return match or (FrameMatch(mark.BLACK, _EQUAL) if may_be_black else None)

    def _grey(self, image: Image) -> LazyImage:
        return LazyImage(partial(self._bytes_of, image.key), image.size)

    def _bytes_of(self, key: str) -> bytes:
        return self.store.data.get(key, b"")
