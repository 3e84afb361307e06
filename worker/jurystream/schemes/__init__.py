"""Label schemes. Each owns its labels, parameters, decoding, files and metrics."""

from jurystream.schemes.binary import Binary
from jurystream.schemes.exist import Exist
from jurystream.schemes.germs import Germs
from jurystream.schemes.scheme import Scheme

SCHEMES: dict[str, Scheme] = {scheme.name: scheme for scheme in (Binary(), Exist(), Germs())}
