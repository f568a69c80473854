"""Process 1 of every sandbox: gives up root, starts the command, and ends when it or the worker does.

The sandbox's own Python runs this file before every command, so it keeps to built-in modules and old syntax.
"""

# ruff: noqa: PTH102, PTH116, PTH120, PTH123, PTH208
import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import resource
import select
import sys
import time

HERE = os.path.dirname(__file__)
with open(HERE + "/plan", "rb") as file:
    PLAN = marshal.load(file)


def confine() -> None:
    with open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")  # If the machine runs short, the kernel ends the sandbox and not the worker.
    if PLAN["become"]:
        os.setgroups([])
        os.setgid(PLAN["become"])
        os.setuid(PLAN["become"])
    if PLAN["hide"]:
        import ctypes

        ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE: the command may not trace this process.
    for name, wanted in PLAN["rlimits"].items():
        kind = getattr(resource, name)
        hard = resource.getrlimit(kind)[1]
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(kind, (limit, limit))
    cpus = sorted(os.sched_getaffinity(0))  # Test runners size their pools by this.
    os.sched_setaffinity(0, (cpus * 2)[int(time.time() * 1000) % len(cpus) :][: PLAN["cpus"]])
    os.closerange(3, 65536)
    os.umask(0o022)
    os.mkdir(PLAN["home"])


def spawn(argv: "list[str]", cwd: str, env: "dict[str, str]") -> int:
    pid = os.fork()
    if pid:
        return pid
    try:
        os.setsid()
        _signal.pthread_sigmask(_signal.SIG_SETMASK, [])
        for ignored_by_python in (_signal.SIGPIPE, _signal.SIGXFSZ):
            _signal.signal(ignored_by_python, _signal.SIG_DFL)
        os.chdir(cwd)
        # The shell searches PATH, and reports a missing program in the usual words.
        os.execve("/bin/sh", ["sh", "-c", 'exec "$@"', "sh", *argv], env)
    except OSError as error:
        print(f"{error.filename}: {error.strerror}", flush=True)
    os._exit(127)


def report_ready(worker: _socket.socket) -> None:
    """Hands the gateway a socket that listens on the sandbox's loopback, so no process has to relay bytes."""
    if not PLAN["gateway_port"]:
        worker.send(b"R")
        return
    listener = _socket.socket()
    listener.bind(("127.0.0.1", PLAN["gateway_port"]))
    listener.listen(1024)
    descriptor = listener.fileno().to_bytes(4, sys.byteorder)
    worker.sendmsg([b"R"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)])
    listener.close()


def count_tasks() -> int:
    total = 0
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            total += os.stat(f"/proc/{pid}/task").st_nlink - 2
        except OSError:
            continue
    return total


def reap(wanted: int) -> "int | None":
    """Collects every process that has ended, and gives the exit code once `wanted` is among them."""
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return None
        if not pid:
            return None
        if pid == wanted:
            return os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)


def wait(pid: int, worker: _socket.socket, expiry: float) -> int:

    while time.monotonic() < expiry and not select.select([worker], [], [], 0)[0]:
        _signal.sigtimedwait([_signal.SIGCHLD], 0.1)
        if count_tasks() >= PLAN["processes"]:
            worker.send(b"P")
            break
        code = reap(pid)
        if code is not None:
            return code
    os._exit(137)


def main() -> None:
    expiry = time.monotonic() + PLAN["expiry"]
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)  # Process 1 gets only the signals that it handles.
    _signal.pthread_sigmask(_signal.SIG_BLOCK, [_signal.SIGCHLD])
    os.dup2(1, 2)  # Docker would deliver two streams out of order.
    confine()
    worker = _socket.socket(_socket.AF_UNIX)
    worker.connect(HERE + "/socket")
    if PLAN["services"]:
        starting = spawn(["sh", HERE + "/services.sh", *PLAN["services"]], "/tmp", PLAN["service_env"])
        if wait(starting, worker, expiry):
            os._exit(1)
    report_ready(worker)
    # Without a command, this only keeps the namespaces for one that runs in another container.
    command = spawn(PLAN["argv"], PLAN["cwd"], PLAN["env"]) if PLAN["argv"] else 0
    os._exit(wait(command, worker, expiry))


if __name__ == "__main__":
    main()
