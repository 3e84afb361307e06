"""jury: predict each annotator's vote, then read every label and distribution from that one prediction."""

from collections.abc import Sequence

from jurystream.schemes.scheme import VOTES, Answer
from jurystream.systems.stages import Case, Stages


async def jury(cases: Sequence[Case], stages: Stages) -> list[Answer]:
    scheme = stages.scheme
    await stages.ask(VOTES, cases)
    details = {stage: await stages.ask(stage, cases) for stage in scheme.details}
    parameters = stages.parameters("jury", scheme.parameters)
    return scheme.decode(stages.source, await stages.panels(cases), details, parameters)
