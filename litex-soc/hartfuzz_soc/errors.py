"""The two exceptions by which a build fails, each with the exit status that hartfuzz uses."""


class BuildError(Exception):
    """A tool failed."""

    status = 3


class InputError(BuildError):
    """The profile or the user's RTL asks for something impossible."""

    status = 2
