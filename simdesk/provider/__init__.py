"""The vendor's behaviour: rejections, cache, tokens, prices."""
