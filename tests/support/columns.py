"""The types of the dissector's columns."""

from typing import get_args, get_type_hints

from pqtap_model.observation import WIRE_COLUMNS, WireRecord

_HINTS = get_type_hints(WireRecord)
# Of `int | None`, int; of a choice of words, str.
EXTENDED_COLUMNS: dict[str, type] = {
    name: first if isinstance(first := get_args(_HINTS[name])[0], type) else str for name in WIRE_COLUMNS
}
