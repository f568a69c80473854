"""System calls that bubblewrap's sandboxes may not make, as a classic BPF program. Docker brings its own."""

import errno
import platform
import struct

LOAD, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
NUMBER, ARCHITECTURE, FIRST_ARGUMENT = 0, 4, 16
ALLOW, FAIL_WITH = 0x7FFF0000, 0x00050000
CLONE_NEWUSER, X32_CALLS = 0x10000000, 0x40000000

MACHINES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
# A call's number on each of the machines above, and the error that it gets.
REFUSED = {
    "add_key": ((248, 217), errno.EPERM),
    "request_key": ((249, 218), errno.EPERM),
    "keyctl": ((250, 219), errno.EPERM),
    "bpf": ((321, 280), errno.EPERM),
    "perf_event_open": ((298, 241), errno.EPERM),
    "userfaultfd": ((323, 282), errno.EPERM),
    "syslog": ((103, 116), errno.EPERM),
    "io_uring_setup": ((425, 425), errno.ENOSYS),
    # A filter cannot read its flags. The C library falls back to clone.
    "clone3": ((435, 435), errno.ENOSYS),
    "sched_setaffinity": ((203, 122), 0),  # Does nothing, quietly: some numeric libraries abort on an error.
}
# In a user namespace of its own, a command would have capabilities again.
REFUSED_WITH_NEW_USER = {"clone": (56, 220), "unshare": (272, 97)}


def program() -> bytes | None:
    """None on a processor whose numbers are not listed."""
    machine = platform.machine()
    if machine not in MACHINES:
        return None
    column = list(MACHINES).index(machine)
    unknown = (RETURN, 0, 0, FAIL_WITH | errno.ENOSYS)
    steps = [(LOAD, 0, 0, ARCHITECTURE), (IF_EQUAL, 1, 0, MACHINES[machine]), unknown]
    steps += [(LOAD, 0, 0, NUMBER), (IF_AT_LEAST, 0, 1, X32_CALLS), unknown]
    for numbers, error in REFUSED.values():
        steps += [(IF_EQUAL, 0, 1, numbers[column]), (RETURN, 0, 0, FAIL_WITH | error)]
    for numbers in REFUSED_WITH_NEW_USER.values():
        steps += [(IF_EQUAL, 0, 4, numbers[column]), (LOAD, 0, 0, FIRST_ARGUMENT)]
        steps += [
            (IF_ANY_BIT, 0, 1, CLONE_NEWUSER),
            (RETURN, 0, 0, FAIL_WITH | errno.EPERM),
            (RETURN, 0, 0, ALLOW),
        ]
    return b"".join(struct.pack("HBBI", *step) for step in [*steps, (RETURN, 0, 0, ALLOW)])
