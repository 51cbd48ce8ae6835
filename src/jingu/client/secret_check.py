"""Keeps secrets out of the definitions that a function brings along, which its author may never read."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator

from jingu.client.errors import ClientError

_KNOWN_FORMS = re.compile(
    r"\b(sk|[sr]k_live|gh[pousr]|github_pat|glpat|xox[abp]|hf|tvly)[-_](?=[\w-]*[\dA-Z])[\w-]{20,}|\bAKIA[0-9A-Z]{16}\b"
    r"|\bAIza[\w-]{35}|\bBearer [\w.~+/-]{20,}|PRIVATE KEY-----\s+\w|://[^\s/:@{]+:[^\s/@{]+@"
)
_PASSWORD_NAME = re.compile(r"(password|passwd|secret)$", re.IGNORECASE)
_KEY_NAME = re.compile(r"(key|token|auth|authorization|credentials?)$", re.IGNORECASE)
_KEY_VALUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w.:~+/=-]{16,}", re.ASCII)
_VARIABLE_NAME = re.compile(r"[A-Z_]+[A-Z0-9_]*")


def refuse_secrets_in(name: str, definition: ast.AST) -> None:
    """Raises `ClientError`, without the value, if the definition of `name` holds text that looks like a secret."""
    variables = {value for value in os.environ.values() if len(value) >= 16}
    for label, text in _labelled_texts(definition):
        # `secret="RATES_KEY"` names a stored secret.
        is_password = _PASSWORD_NAME.search(label) and len(text) >= 6 and not _VARIABLE_NAME.fullmatch(text)
        if text in variables:
            what = "the value of an environment variable, which may be a secret"
        elif (
            is_password
            or _KNOWN_FORMS.search(text)
            or (_KEY_NAME.search(label) and _KEY_VALUE.fullmatch(text))
        ):
            what = "what looks like a secret"
        else:
            continue
        raise ClientError(
            f"{name} holds {what}, and a skill's source is stored and shown to models. Store it with "
            "`jingu secrets set NAME`, and read os.environ['NAME'] inside the function. "
            "If it is no secret, write it in the function itself."
        )


def _labelled_texts(tree: ast.AST) -> Iterator[tuple[str, str]]:
    """Yields each text literal with '', and again with the variable or key that it is the value of."""
    for node in ast.walk(tree):
        match node:
            case ast.Constant(str(text)):
                yield "", text
            case ast.Assign([label, *_], ast.Constant(str(text))) | ast.AnnAssign(
                label, _, ast.Constant(str(text))
            ):
                yield ast.unparse(label), text
            case ast.keyword(str(word), ast.Constant(str(text))) if word != "secret":
                yield word, text
            case ast.Dict(keys, values):
                for key, value in zip(keys, values, strict=True):
                    if isinstance(key, ast.Constant) and isinstance(value, ast.Constant):
                        yield from [(str(key.value), value.value)] if isinstance(value.value, str) else []
