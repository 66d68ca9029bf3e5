"""The two ways a build fails. Their exit statuses are those of hartfuzz itself."""


class BuildError(Exception):
    """A tool failed."""

    status = 3


class InputError(BuildError):
    """The profile or the user's RTL asks for something impossible."""

    status = 2
