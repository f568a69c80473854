class UserError(Exception):
    """Something that a person can put right. The message is one line: the cause, then the remedy."""


class Cancelled(Exception):
    """A person stopped the run, or its lease went to another worker."""
