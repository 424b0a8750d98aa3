import pytest

from apps.fleets.spec import Destination
from apps.outbox.queueing import enqueue


@pytest.fixture
def post(db):
    def post(text="Pro costs **59** now.", *, subject="Briefing", purpose="alert", key="key", link="", thread="", **to):
        return enqueue(
            None, Destination(**to), subject=subject, text=text, purpose=purpose, key=key, link=link, thread=thread
        )

    return post
