"""Runs stand-in clusters for cluster.lua, and clients of real ones. It reads a call a line, as a Python literal, and
answers with a Lua one."""

import ast
import inspect
import itertools
import os
import sys
import traceback

import checker
import maker
import server
from cluster import Cluster
from control import Control
from real.control import RealControl

WITHOUT_CLUSTER = {"inspect": checker.inspect, "edit": maker.edit, "send": server.send}
LUA_BYTES = [chr(byte) if chr(byte).isalnum() and byte < 128 else "\\%03d" % byte for byte in range(256)]


def to_lua(value):
    if isinstance(value, dict):
        return "{%s}" % ",".join(f"[{to_lua(key)}]={to_lua(item)}" for key, item in value.items())
    if isinstance(value, (list, tuple)):
        return "{%s}" % ",".join(map(to_lua, value))
    if isinstance(value, (str, bytes)):
        return '"%s"' % "".join(LUA_BYTES[byte] for byte in (value.encode() if isinstance(value, str) else value))
    if value is None or isinstance(value, bool):
        return {None: "nil", True: "true", False: "false"}[value]
    return hex(value)


def invoke(function, options):
    """Lua's strings arrive as bytes, and become text for the parameters that are annotated `str`."""
    parameters = inspect.signature(function).parameters
    options = {name.decode(): value for name, value in options.items()}
    return function(**{name: value.decode() if parameters[name].annotation is str else value
                       for name, value in options.items()})


class Session:
    def __init__(self):
        self.server, self.port = server.start()
        self.controls, self.numbers = {}, itertools.count(1)

    def add(self, control):
        number = next(self.numbers)
        self.controls[number] = control
        return number

    def perform(self, number, name, options):
        if name == "start":
            return self.add(Control(invoke(Cluster, options | {b"grpc_port": self.port})))
        if name == "attach":
            return self.add(invoke(RealControl, options))
        if not number:
            return invoke(WITHOUT_CLUSTER[name], options)
        control = self.controls.pop(number) if name == "close" else self.controls[number]
        if isinstance(control, RealControl):
            return invoke(getattr(control, name), options)
        with control.cluster.changed:
            result = invoke(getattr(control, name, None) or getattr(control.tidb, name), options)
            control.cluster.changed.notify_all()
            return result


def main():
    session = Session()
    for line in sys.stdin:
        number, name, options = ast.literal_eval(line)
        try:
            print("true,", to_lua(session.perform(number, name.decode(), options)), flush=True)
        except Exception:
            print("false,", to_lua(traceback.format_exc()), flush=True)
    os._exit(0)  # Calls that were told to stall would keep their threads, and so the process, alive.


main()
