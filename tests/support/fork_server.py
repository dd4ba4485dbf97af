"""A script that imports kernelrank once, and then forks a process for each command that it is sent.

A request is four descriptors: a socket, and the command's stdin, stdout and stderr. The socket brings a line
of JSON, and takes back a line with the process's id and later a line with its exit status.
"""

import gc
import json
import os
import signal
import socket
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

# uvicorn imports these when a worker starts.
import uvicorn.lifespan.on
import uvicorn.loops.uvloop  # noqa: F401

import kernelrank.cli
from kernelrank.cli.main import main


def next_request(channel):
    """Returns only in a child, whose one job is that request. The server ends when the channel closes."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(channel, 1, 4)[1]:
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return descriptors
        for descriptor in descriptors:
            os.close(descriptor)
    os._exit(0)


def become_command(line, *streams):
    """Returns only in the command's process. Its parent stays behind to report its end."""
    with socket.socket(fileno=line) as caller, caller.makefile() as incoming:
        sys.argv, variables, folder = json.loads(incoming.readline())
        if command := os.fork():
            try:
                for descriptor in streams:
                    os.close(descriptor)
                caller.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(command, 0)[1]))
            finally:
                os._exit(0)
        os.setsid()
        caller.sendall(b"%d\n" % os.getpid())
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)


if __name__ == "__main__":
    # Otherwise a release could be compared with the checkout under its name, and would always agree.
    assert Path(kernelrank.__file__).parent.samefile(sys.argv[2])
    for module in iter_modules(kernelrank.cli.__path__, "kernelrank.cli."):
        import_module(module.name)
    gc.freeze()
    with socket.socket(fileno=int(sys.argv[1])) as channel:
        request = next_request(channel)
    become_command(*request)
    main()
