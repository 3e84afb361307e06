"""The HTTP API."""

from jurystream.settings.kinds import Group


class ApiSettings(Group):
    pass
