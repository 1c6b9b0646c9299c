"""Parse R's serialisation with rdata, also past the kinds of object that rdata does not know.

A workspace is one stream, so a single `glm` or package function in it would hide its data frames.
The layouts are those of ReadItem in R's serialize.c.
"""

import re
from types import ModuleType
from typing import Any

_WEAK_REFERENCE, _RAW, _PERSISTENT, _PACKAGE, _BASE_NAMESPACE, _UNBOUND = 23, 24, 247, 248, 250, 252
_SKIPPED = (_WEAK_REFERENCE, _RAW, _PERSISTENT, _PACKAGE, _BASE_NAMESPACE, _UNBOUND)
_BYTECODE_PARTS = (2, 6, 21, 239, 240, 243, 244)  # constants that are stored without flags
_NULL, _HAS_ATTRIBUTES = 254, 1 << 9


def parse_r(rdata: ModuleType, data: bytes) -> Any:
    """rdata's tree of objects, with R's compact vectors left as they are stored."""
    extension = ".rda" if data.startswith(b"RD") else ".rds"
    try:
        return rdata.parser.parse_data(data, expand_altrep=False, extension=extension)
    except (NotImplementedError, ValueError):
        # This takes a private class of rdata's, so no other file is made to depend on it.
        base = getattr(getattr(rdata.parser, "_xdr", None), "ParserXDR", None)
        if base is None or not (magic := re.match(rb"(RDX[23]\n)?X\n", data)):
            raise
    parser = type("Parser", (_Skipping, base), {})
    return parser(data[magic.end() :], expand_altrep=False, altrep_constructor_dict={}).parse_all()


class _Skipping:
    """Gives NULL for each object that rdata's parser would stop at."""

    def parse_R_object(
        self: Any, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: Any = None
    ) -> Any:
        from rdata.parser import RObject, RObjectInfo, RObjectType

        references = [] if reference_list is None else reference_list
        flags = self.parse_int()
        if info_int in _BYTECODE_PARTS or (kind := flags & 0xFF) not in _SKIPPED:
            self.file.seek(-4, 1)
            return super().parse_R_object(references, bytecode_rep_list, info_int)  # type: ignore[misc]
        null = RObject(RObjectInfo(RObjectType(_NULL), False, False, False, 0, 0), None, None)
        if kind == _RAW:
            self.parse_string(self.parse_int())
        if kind in (_PERSISTENT, _PACKAGE):  # a zero, and then its names
            self.parse_int()
            for _ in range(self.parse_int()):
                self.parse_R_object(references)
        if kind in (_PERSISTENT, _PACKAGE, _WEAK_REFERENCE):
            references.append(null)
        if flags & _HAS_ATTRIBUTES:
            self.parse_R_object(references)
        return null
