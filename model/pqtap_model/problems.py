"""pydantic's errors, as sentences about the keys of a file."""

from typing import get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from pqtap_model.errors import nearest


def explain(error: ValidationError, model: type[BaseModel]) -> list[str]:
    """A sentence for each thing that kept `model` from being read."""
    return [_sentence(details, model) for details in error.errors()]


def _sentence(error: ErrorDetails, model: type[BaseModel]) -> str:
    path: list[str] = []
    owner = table = model
    for part in error["loc"]:  # which also has positions in lists, and the members of unions
        if isinstance(part, str) and (part in table.model_fields or error["type"] == "extra_forbidden"):
            path.append(part)
            field = table.model_fields.get(part)
            owner, table = table, (field and _model_in(field.annotation)) or table
    key = ".".join(path)
    prefix = f"{key}: " if key else ""
    match error["type"]:
        case "missing":
            return f"{key if table is owner else f'the table [{key}]'} is missing."
        case "extra_forbidden":
            return f"there is no key {key}. {nearest(path[-1], owner.model_fields)}"
        case "value_error":
            return f"{prefix}{error['ctx']['error']}."
        case "model_type" if key:
            return f"{key} must be a table: a line [{key}], with its keys below."
        case _ if key:
            return f"{prefix}{error['input']!r:.80} {error['msg'].replace('Input should be', 'is not')}."
        case _:
            return f"{error['msg']}."


def _model_in(annotation: object) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
