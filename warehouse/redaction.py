"""Taking passwords out of text that is about to be shown."""

import re

# Up to the last @, as a password may hold any character unescaped.
IN_URL = re.compile(r"(\b[a-z][\w+.-]*://[^\s:/@]*:)\S+(?=@)", re.IGNORECASE)
AS_PARAMETER = re.compile(r"((?:password|pwd|secret|token|signature)\w*=)(?:'[^']*'|[^\s&;]+)", re.IGNORECASE)


def redact(text: str) -> str:
    return AS_PARAMETER.sub(r"\1***", IN_URL.sub(r"\1***", text))
