"""W3C trace context, which travels from a record to its outputs."""

import re

from jurystream.events.event import Headers

TRACEPARENT = re.compile(rb"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(-[!-~]{1,200})?")
LONGEST_STATE = 512  # bytes, which is what the standard asks to be passed on


def trace_headers(headers: Headers) -> Headers:
    """Only well-formed ones: any other could hold anything, or make an output too large for its topic."""
    found = {name.lower(): value or b"" for name, value in headers}
    if not TRACEPARENT.fullmatch(parent := found.get("traceparent", b"")):
        return ()
    if 0 < len(state := found.get("tracestate", b"")) <= LONGEST_STATE:
        return ("traceparent", parent), ("tracestate", state)
    return (("traceparent", parent),)
