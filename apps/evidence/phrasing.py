"""The few words that tell one kind of empty text from another. They count only once it is known to hold no content."""

import re

# Content speaks of its subject, and an excuse of its writer.
FIRST_PERSON = re.compile(r"\bI\b(?![./])|\b(?i:my|me|ich|mir|mich|meine?[mnrs]?|je|j['’]\w+|yo|puedo|io|posso|ik)\b")
QUESTION = re.compile(r"[?？]\W*$")
ELSEWHERE = re.compile(
    r"(?i)\b(above|below|attached|oben|obige\w*|anbei|anhang|siehe|ci-dessus|ci-joint\w*|arriba|adjunt\w+)\b"
)
# "No changes." is an answer, though it may be a wrong one.
NOTHING = re.compile(
    r"(?i)\b(no|none|nothing|not found|kein\w*|nichts|nicht gefunden|aucun\w*|rien|pas de|sin|nada|ning\w+|geen)\b"
)
NEGATION = re.compile(rf"{NOTHING.pattern}|n['’]t|\b(not|non|nicht|pas)\b")
