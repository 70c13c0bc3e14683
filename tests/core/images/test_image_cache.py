"""The caches that episodes share stay within their limits, and give an episode nothing that it has not sent itself."""

import base64

from simdesk.core.images.cache import SizedCache
from simdesk.core.images.store import ImageStore
from tests.provider.bodies import base64_image


def computed_keys(keys, value_bytes):
    cache, computed = SizedCache(25_000, size_of=len), []
    for key in keys:
        assert len(cache.get_or_compute(key, lambda key=key: computed.append(key) or bytes(value_bytes))) == value_bytes
    return "".join(computed)


def test_the_least_recently_used_value_is_evicted():
    assert computed_keys("abacab", 10_000) == "abcb"


def test_a_value_above_the_limit_is_returned_but_not_kept():
    assert computed_keys("aa", 30_000) == "aa"


def test_empty_values_are_limited_too():
    keys = [*map(chr, range(1000)), chr(0)]
    assert computed_keys(keys, 0) == "".join(keys)


def test_each_store_gets_the_bytes_of_an_image_that_another_has_decoded():
    text = base64_image()
    for media_type in ("image/png", "image/jpeg"):
        store = ImageStore()
        image = store.add_base64(text, media_type)
        assert image.media_type == media_type
        assert dict(store.data) == {image.key: base64.b64decode(text)}


def test_an_identity_comes_from_the_stores_own_bytes():
    first, missing, mislabelled = ImageStore(), ImageStore(), ImageStore()
    image = first.add_base64(base64_image(), "image/png")
    mislabelled.data[image.key] = base64.b64decode(base64_image((9, 9)))
    assert first.identify(image) not in (None, mislabelled.identify(image))
    assert missing.identify(image) is None
