"""How a platform's own records become posts."""

from jurystream.settings.kinds import Group


class EventSettings(Group):
    pass
