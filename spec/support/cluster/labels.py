"""PD's label rules, which it serves over HTTP on its gRPC port."""

import json
import time

from coding import from_comparable

PATH = "/pd/api/v1/config/region-label/rule"


def check_rule(rule):
    (label,), (bounds,) = rule["labels"], rule["data"]
    start, end = (bytes.fromhex(bounds[name]) for name in ("start_key", "end_key"))
    for border in filter(None, (start, end)):
        from_comparable(border)
    if (label["key"], label["value"], rule["rule_type"]) != ("schedule", "deny", "key-range") or end and start >= end:
        raise ValueError("it does not pause one range")
    return int(label["ttl"].removesuffix("s")), (start, end)


def split_at_bounds(cluster, bounds):
    """PD keeps each region on one side of a rule's bounds."""
    for border in bounds:
        if cluster.regions.holding(border).start != border and border:
            cluster.calls["split by a rule"] += 1
            cluster.regions.split(border)


def answer(cluster, method, path, body):
    """Gives the HTTP status."""
    with cluster.changed:
        cluster.calls[f"{method} rule"] += 1
        if method == "DELETE" and path.startswith(PATH + "/"):
            return 200 if cluster.label_rules.pop(path.removeprefix(PATH + "/"), None) else 404
        if (method, path) != ("POST", PATH):
            return 404
        try:
            rule = json.loads(body)
            seconds, bounds = check_rule(rule)
            cluster.label_rules[rule["id"]] = time.monotonic() + seconds
            split_at_bounds(cluster, bounds)
            return 200
        except (KeyError, ValueError) as error:
            cluster.violation(f"the label rule {body} is wrong: {error!r}")
            return 400
