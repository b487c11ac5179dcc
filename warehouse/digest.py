"""Short, stable names for settings and inputs."""

import hashlib
import json


def digest(*parts: object) -> str:
    return hashlib.blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=8).hexdigest()
